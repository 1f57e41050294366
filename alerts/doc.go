// Package alerts turns verdicts into incidents, and incidents into posts.
//
// A Tracker, one for each cluster, runs the timers and folds symptoms into
// their cause. The Notifier works out from incidents, its ledger and the time
// which posts are owed, sends them at each receiver's pace, and records a post
// only once it is accepted. Receivers' wire formats live in the packages below.
//
// A cluster's loop joins the two:
//
//	tracker := alerts.NewTracker(notifier.Saved(cluster).Tracker)
//	// On every event and tick:
//	tracker.Adopt(now, notifier.Inherited(cluster))
//	tracker.Observe(now, judgement)
//	if tracker.Changed() { // or Swept has just become true
//		notifier.Publish(cluster, alerts.Update{...})
//	}
package alerts

import "time"

// clockSlack is how far ahead a remembered time may lie before we conclude that the clock was set back.
const clockSlack = time.Minute

// past reports whether wait has gone by since then. After the clock was set
// back nobody can say, and to be early beats staying silent until it catches up.
func past(now, then time.Time, wait time.Duration) bool {
	gap := now.Sub(then)
	return gap >= wait || gap < -clockSlack
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
