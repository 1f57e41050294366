package historydoc

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/notify"
)

var postNames = map[notify.Kind]string{
	notify.Opened:       "the alert",
	notify.Missed:       "the late alert",
	notify.Digest:       "a digest",
	notify.Affected:     "the alert about the cause",
	notify.Escalated:    "the escalation",
	notify.FirstStart:   "the list of problems at Thumper's first start",
	notify.Standing:     "the daily list of dead letters",
	notify.LeftOpen:     "the list of alerts to close by hand",
	notify.Refreshed:    "an update",
	notify.RuleAdded:    "the alert about a new breach",
	notify.Worsened:     "the alert that it is worse",
	notify.Reminder:     "a reminder",
	notify.Acknowledged: "the acknowledgement",
	notify.Silenced:     "the note about the silence",
	notify.Resolved:     "the ending",
	notify.Reopened:     "the alert that it has reopened",
}

func eventLine(e history.Event) Line {
	post := cmp.Or(postNames[notify.Kind(e.Post)], "a notification")
	to := Line{plain(post + " to "), code(e.Owner), plain(" by " + string(e.Receiver))}
	var owner Line
	if e.Owner != "" {
		owner = Line{plain(" for "), code(e.Owner)}
	}
	switch {
	case e.Kind == history.Notified && e.Receiver == "":
		return slices.Concat(line("Logged "+post), owner, line("."))
	case e.Kind == history.Notified && e.Mention:
		return slices.Concat(line("Sent "), to, line(", with a mention."))
	case e.Kind == history.Notified:
		return slices.Concat(line("Sent "), to, line("."))
	case e.Kind == history.NotifyFailed:
		return slices.Concat(line("Could not send "), to, line(": "+sentence(e.Reason)))
	case e.Kind == history.Acknowledged:
		return slices.Concat(Line{plain("Acknowledged by "), code(e.By)}, owner, line("."+reasonText(e.Reason)))
	case e.Kind == history.Silenced:
		why := " until " + timestamp(e.Until) + "." + reasonText(e.Reason)
		return slices.Concat(Line{plain("Silenced by "), code(e.By)}, owner, line(why))
	case e.Action != nil:
		return ActionLine(e.Action)
	case e.Kind == history.Interrupted:
		return line("Thumper stopped, and did not see the end of the incident.")
	}
	return Line{plain("An event from another version of Thumper: "), code(string(e.Kind)), plain(".")}
}

func reasonText(reason string) string {
	if reason == "" {
		return ""
	}
	return " Reason: " + sentence(reason)
}
