package hooks

import "time"

// Any handler can be descheduled between its ack and its return. So a short time after
// the ack counts as work only if several deliveries in a row show it.
const (
	shortWorkAfterAck = 5 * time.Millisecond
	minShortInARow    = 3
	longWorkAfterAck  = 250 * time.Millisecond
)

// checkEarlyAck is called when a handler that acked has ended. It counts an early ack if the
// handler did most of its work after the ack, or failed without republishing the message.
func (q *queueSeries) checkEarlyAck(d *delivery, ended time.Duration, failed bool) {
	before, after := d.settledAt-d.started, ended-d.settledAt
	workedAfter := after > before

	switch {
	// A handler that republishes for a retry, then acks, then returns its error, loses nothing.
	case failed && (!d.publishedFirst || workedAfter && after >= shortWorkAfterAck):
		q.earlyAcks.Inc()
	case workedAfter && after >= longWorkAfterAck:
		q.earlyAcks.Inc()
	case workedAfter && after >= shortWorkAfterAck:
		n := q.shortInARow.Add(1)
		if n == minShortInARow {
			q.earlyAcks.Add(minShortInARow)
		} else if n > minShortInARow {
			q.earlyAcks.Inc()
		}
	case q.shortInARow.Load() != 0:
		q.shortInARow.Store(0)
	}
}
