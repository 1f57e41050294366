// Package alerts turns verdicts into incidents, and incidents into posts.
//
// A Tracker, one for each cluster, runs the timers and folds symptoms into
// their cause. The Notifier works out from incidents, its ledger and the time
// which posts are owed, sends them at each receiver's pace, and records a post
// only once it is accepted. Receivers' wire formats live in the packages below.
//
// A cluster's loop joins the two:
//
//	tracker := notify.NewTracker(notifier.Saved(cluster).Tracker)
//	// On every event and tick:
//	tracker.Adopt(now, notifier.Inherited(cluster))
//	tracker.Observe(now, judgement)
//	if tracker.Changed() { // or Swept has just become true
//		notifier.Publish(cluster, notify.Update{...})
//	}
package notify
