package hooks

import "time"

// Any handler can lose the processor between its ack and its return, so a short
// tail is evidence only when several deliveries in a row show it.
const (
	suspectTail = 5 * time.Millisecond
	suspectRun  = 3
	certainTail = 250 * time.Millisecond
)

// judgeAck counts an early ack if a handler that acked, and has now ended, did
// most of its work after the ack or failed without passing the message on.
func (q *queueSeries) judgeAck(d *delivery, ended time.Duration, failed bool) {
	before, tail := d.settledAt-d.started, ended-d.settledAt
	workedAfter := tail > before

	switch {
	// Fail, republish for a retry, ack, report the error: that order loses nothing.
	case failed && (!d.publishedFirst || workedAfter && tail >= suspectTail):
		q.earlyAcks.Inc()
	case workedAfter && tail >= certainTail:
		q.earlyAcks.Inc()
	case workedAfter && tail >= suspectTail:
		if run := q.suspects.Add(1); run == suspectRun {
			q.earlyAcks.Add(suspectRun)
		} else if run > suspectRun {
			q.earlyAcks.Inc()
		}
	case q.suspects.Load() != 0:
		q.suspects.Store(0)
	}
}
