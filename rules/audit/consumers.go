package audit

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// judgeConsumers reports the consumers that fail a test, as "it has 2 consumers <problem>: <their connections>".
// It judges only queues that promise to acknowledge after the work.
func (a *auditor) judgeConsumers(q *queue, problem, fix string, fails func(*model.Consumer) model.Maybe[bool]) {
	if q.Contract.Ack != model.AckAfterWork || !q.isConsumed() {
		return
	}
	consumers := a.clients.consumers[q.ID]
	// A consumer that the sweep counts may be newer than the list.
	if !a.clients.seen || len(consumers) == 0 && q.stats.Consumers.Value > 0 {
		a.markUnknown()
	}
	var names []string
	for _, c := range consumers {
		if failed := fails(c); !failed.Known {
			a.markUnknown()
		} else if failed.Value {
			names = append(names, cmp.Or(c.Channel, c.Tag))
		}
	}
	if count := int64(len(names)); count > 0 {
		slices.Sort(names)
		channels := display.Channels(a.Topology.Clients, names, maxChannelsListed)
		f := a.breach(q, "it has "+display.Plural(count, "consumer")+" "+problem+": "+channels, fix)
		f.Value, f.Unit = float64(count), model.Consumers
		f.Connection = model.ConnectionOrNone(names[0])
	}
}

// isConsumed reports whether consumers remove messages from the queue to process them.
// A stream keeps what is read, and the messages in a DLQ have already failed.
func (q *queue) isConsumed() bool {
	return q.Type != model.Stream && (q.Role == model.WorkRole || q.Role == model.RetryRole)
}

func (q *queue) mustKeepFailures() bool {
	return q.Contract.Failures == model.FailuresDeadLetter && q.isConsumed()
}
