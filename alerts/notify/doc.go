// Package notify decides which posts are pending for each owner, sends them at each receiver's pace,
// and records a post only after the receiver has accepted it. The wire formats are in alerts/receivers.
package notify
