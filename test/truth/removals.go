package truth

import (
	"github.com/thumper/thumper/model"
)

// removals are the settings by which the broker removes messages from a queue, and what it has removed.
type removals struct {
	// ttl and maxLength are 0 if the queue has none.
	ttl                      seconds
	maxLength                int64
	rejectPublish, transient bool
	dlq                      *queue
	// lost and deadLettered are never reset. totals are the node's, which all its queues share.
	lost         map[model.LossCause]int64
	deadLettered int64
	firstRemoval seconds
	// removedAfterRequeue counts the removals of messages that had been delivered, which can look like rejects.
	removedAfterRequeue int64
	totals              model.NodeTotals
	// completedUnseen counts what a consumer completed that came in the last seconds before a restart.
	completedUnseen int64
}

func (q *queue) takeReady(n int64) int64 {
	again := q.requeued.take(n, nil)
	q.removedAfterRequeue += again
	return again + q.fresh.take(n-again, nil)
}

// remove records where n messages went that were taken from the queue.
func (q *queue) remove(n int64, cause model.LossCause) {
	if n == 0 {
		return
	}
	q.changes, q.firstRemoval = q.changes+1, min(q.firstRemoval, q.now)
	byBroker := cause != model.LostByPurge && cause != model.LostByRestart
	if byBroker {
		q.totals[model.NodeCounter{Type: model.Classic, Cause: cause, DeadLettered: q.dlq != nil}] += n
	}
	if byBroker && q.dlq != nil {
		q.deadLettered += n
		q.dlq.publish(batch{published: q.now, count: n})
	} else {
		q.lost[cause] += n
	}
}

func (q *queue) enforceLength(published int64) {
	excess := q.ready() - q.maxLength
	switch {
	case q.maxLength == 0 || excess <= 0:
	case q.rejectPublish: // the publisher keeps them
		q.fresh.take(min(excess, published), nil)
	default:
		q.remove(q.takeReady(excess), model.LostByOverflow)
	}
}

func (q *queue) expire() {
	for _, m := range []*messages{&q.requeued, &q.fresh} {
		for q.ttl > 0 && m.age(q.now) >= q.ttl {
			n := m.take(m.batches[0].count, nil)
			if m == &q.requeued {
				q.removedAfterRequeue += n
			}
			q.remove(n, model.LostByExpiry)
		}
	}
}

func (q *queue) purge() { q.remove(q.takeReady(q.ready()), model.LostByPurge) }
