package window

import "time"

// Validity says since when an input has been read without a break. A restart, a gap, a counter reset, a leader
// change and a role change move that time. The engine compares it with how far back each rule looks.
// The zero Validity has no break.
type Validity struct{ ValidSince time.Time }

func (v *Validity) invalidate(now time.Time) { v.ValidSince = now }

// CounterLag is the longest time by which the broker's counters and its depths can differ in age,
// if its statistics have their default interval.
const (
	CounterLag           = 12 * time.Second
	defaultStatsInterval = 5 * time.Second
)

// Slack is how much longer than usual the broker goes on showing a state that
// has ended, because it updates its statistics less often than by default.
func (w *Window) Slack() time.Duration {
	if w.Snapshot == nil {
		return 0
	}
	return max(w.Snapshot.Broker.StatsInterval-defaultStatsInterval, 0)
}

// Lag is CounterLag for this broker. It samples a number once in an interval, and shows it up to an interval later.
func (w *Window) Lag() time.Duration { return CounterLag + 2*w.Slack() }

// Confirmed is the part of a breach's duration that is certain. The first numbers after a gap
// may be from before it, so the gap does not count until they must have been replaced.
func (w *Window) Confirmed(overdue time.Duration) time.Duration {
	watched := w.Since(w.gapEnd)
	if watched >= w.Lag() {
		return overdue
	}
	return max(min(overdue, watched-w.Slack()), overdue-w.Lag()-min(w.Since(w.gapStart), overdue), 0)
}

// hostStartedWithin reports whether the queue's node has started in the last span.
func (q *Queue) hostStartedWithin(span time.Duration) bool {
	if q.Window.minUptime >= span {
		return false
	}
	host := q.Window.Nodes[q.Stats.Node]
	return host != nil && host.Uptime.Known && host.Uptime.Value < span
}
