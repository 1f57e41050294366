package truth

import (
	"cmp"
	"fmt"

	"github.com/thumper/thumper/model"
)

// describe names a queue's behaviour and what limits the data about it. Failures are grouped by this text.
func (s *scenario) describe(q *subject) string {
	text := q.current.kind
	switch {
	case s.ratesOff:
		text += ", rates off"
	case q.uncountedConsumer || q.uncountedPublisher:
		text += ", AMQP 1.0"
	case s.statsInterval > defaultStatsInterval:
		text += ", slow statistics"
	}
	if s.plugin {
		text += ", plugin"
	}
	return text
}

// logState adds each queue's true state, the broker's report and Thumper's findings to the timeline.
func (s *scenario) logState() {
	report := s.thumper.loop.Report()
	for _, q := range s.subjects {
		text := fmt.Sprintf("true: %d ready, %d unacked, %d consumers, wait %ds, stuck %ds",
			q.ready(), q.unacked.count, q.consumers(),
			max(q.fresh.age(s.now), q.requeued.age(s.now)), max(s.now-q.facts.stuckSince, 0))
		if state := report.Queue(q.id()); state != nil && report.Up {
			d, c := q.seen.depths, q.seen.counters.counters
			text += fmt.Sprintf(" | read: %d, %d, %d, published %d, delivered %d, completed %d | wait %.0fs, unknown %v",
				d.ready, d.unacked, d.consumers, c.Published, c.Delivered, c.Completed(),
				state.Wait.Value.Seconds(), state.Unknown.Names())
			if losses := state.Account.Losses; losses != nil || len(q.lost) > 0 || q.deadLettered > 0 {
				text += fmt.Sprintf(" | lost %v, dead-lettered %d; counted %v and %d", q.lost, q.deadLettered,
					cmp.Or(losses, &model.Losses{}).Totals, state.Account.DeadLettered)
			}
		}
		for _, f := range report.Findings {
			if f.QueueID() == q.id() || f.Subject.Name == clusterName {
				text += fmt.Sprintf(" | %s %s", f.Rule, f.State)
				if f.Clearing {
					text += ", clearing"
				}
			}
		}
		s.log("  %s %s", q.name, text)
	}
}
