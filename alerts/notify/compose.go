package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// maxNotes limits the different reasons that one post gives.
const maxNotes = 3

// digestNotes say what a digest is about when it replaces replies to many threads.
var digestNotes = map[Kind]string{
	Worsened:     "These were reported earlier, and have become worse.",
	Reopened:     "These were resolved, and have reopened.",
	RuleAdded:    "These were reported earlier, and now breach more rules.",
	Resolved:     "These were reported earlier, and have ended.",
	Reminder:     "These were reported earlier, and are still open.",
	Acknowledged: "These have been acknowledged.",
	Silenced:     "These have been silenced.",
}

// compose writes the post about the job's items.
func (j *job) compose(now time.Time) {
	post := &j.post
	var notes []string
	addNote := func(text string) {
		if text != "" && len(notes) < maxNotes && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	switch {
	case j.recipient.traits.Stateful:
	case startsMessage(j.kind):
		addNote(j.composeOpening())
	default:
		addNote(j.composeReply())
	}
	post.Incidents = make([]model.Incident, 0, len(j.items))
	for _, it := range j.items {
		post.Incidents = append(post.Incidents, *it.incidentToSend())
		post.Mention = post.Mention || it.mentions(now, j.kind)
		post.Rules |= it.newRules(j.kind)
		addNote(it.noteFor(j.kind))
		if startsMessage(j.kind) {
			addNote(it.Worse)
		}
	}
	if j.kind == Affected {
		post.Incidents = append(post.Incidents, j.items[0].symptoms...)
	}
	post.Note = strings.Join(notes, " ")
}

// composeOpening sets the kind of a new message, and returns a note about incidents that closed before it.
func (j *job) composeOpening() string {
	first, missed := j.items[0], 0
	for _, it := range j.items {
		missed += it.Repeats
		if it.sent.Closed != 0 {
			missed++
		}
	}
	switch {
	case j.kind == FirstStart || j.kind == Escalated:
		return ""
	case len(j.items) > 1:
		j.post.Kind = Digest
	case first.sent.Closed != 0:
		j.post.Kind = Missed
		missed--
	}
	j.dropped = j.recipient.record.Dropped
	missed += j.dropped
	if missed == 0 {
		return ""
	}
	noun := "earlier incident"
	if j.post.Kind == Digest {
		noun = "incident"
	}
	return display.Plural(int64(missed), noun) + " opened and closed before any message could be sent."
}

// composeReply addresses the post to its thread, if it has just one.
func (j *job) composeReply() string {
	m := j.items[0].Message
	switch {
	case !slices.ContainsFunc(j.items, func(it item) bool { return it.Message != m }):
		j.post.Message, j.post.Began = m.Ref, m.Began
	case j.recipient.traits.Threads:
		j.post.Kind = Digest
		return digestNotes[j.kind]
	default:
		j.post.Began = Digest
	}
	return ""
}

// newRules returns the rules that a RuleAdded or Worsened post is about.
func (d *delivery) newRules(kind Kind) (rules model.RuleSet) {
	if kind != RuleAdded && kind != Worsened {
		return 0
	}
	for f := range unresolved(d.Incident) {
		grew := d.Worse != "" && (f.Rule == model.DeadLetters || f.Rule == model.MessagesLost)
		if grew || !d.Notified.Rules.Has(f.Rule) || f.Severity.Rank() > d.Notified.Severity.Rank() {
			rules |= model.Rules(f.Rule)
		}
	}
	// If no rule is worse, its symptoms have raised its severity.
	return cmp.Or(rules, d.current.Rules.RuleSet)
}

func (d *delivery) mentions(now time.Time, kind Kind) bool {
	if !d.urgent() {
		return false
	}
	switch kind {
	case Opened, Affected, Escalated, Reopened, Worsened, Reminder:
		return true
	case RuleAdded:
		// Nobody is watching the thread of an idle dead-letter queue.
		return !anyUnresolved(d.Incident, func(f *model.TrackedFinding) bool {
			return d.Notified.Rules.Has(f.Rule) && !f.Clearing && !idleDeadLetters(now, f)
		})
	}
	return false
}

func (d *delivery) noteFor(kind Kind) string {
	switch {
	case d.MovedTo != "" && d.closed():
		return fmt.Sprintf("It now belongs to %s, who gets further updates.", d.MovedTo)
	case startsMessage(kind), kind == Reopened:
		return d.Note
	case kind == Reminder && d.Notified.Silenced:
		return "The silence has ended, but the breach continues."
	case kind != Worsened:
		return ""
	case d.Worse != "":
		return d.Worse
	case len(d.symptoms) > 0:
		others := display.Plural(int64(len(d.symptoms)), "other subject")
		return fmt.Sprintf("It is now %s, and affects %s.", d.current.Severity, others)
	}
	return fmt.Sprintf("It was %s, and is now %s.", d.Notified.Severity, d.current.Severity)
}
