package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// mostNotes bounds the different reasons that one post gives.
const mostNotes = 3

// digestNotes say what a digest is about when it stands in for replies to many threads.
var digestNotes = map[Kind]string{
	Worsened:     "These were told earlier, and have got worse.",
	Reopened:     "These had resolved, and are back.",
	RuleAdded:    "These were told earlier, and now breach more rules.",
	Resolved:     "These were told earlier, and have ended.",
	Reminder:     "These were told earlier, and are still open.",
	Acknowledged: "These have been acknowledged.",
	Silenced:     "These have been silenced.",
}

// compose writes the post that tells of the job's items.
func (j *job) compose(now time.Time) {
	post, stateful := &j.post, j.route.traits.Stateful
	var notes []string
	note := func(text string) {
		if text != "" && len(notes) < mostNotes && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	switch {
	case stateful:
	case starts(j.kind):
		note(j.composeOpening())
	default:
		note(j.composeReply())
	}
	post.Incidents = make([]model.Incident, 0, len(j.items))
	for _, it := range j.items {
		post.Incidents = append(post.Incidents, *it.telling(stateful))
		post.Mention = post.Mention || it.mentions(now, j.kind)
		post.Rules |= it.news(j.kind)
		note(it.noteFor(j.kind))
		if starts(j.kind) {
			note(it.Worse)
		}
	}
	if j.kind == Affected {
		post.Incidents = append(post.Incidents, j.items[0].symptoms...)
	}
	post.Note = strings.Join(notes, " ")
}

// composeOpening picks the form of a new message, and returns a summary of what could not be told in time.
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
	j.dropped = j.route.memory.Dropped
	missed += j.dropped
	if missed == 0 {
		return ""
	}
	noun := "earlier incident"
	if j.post.Kind == Digest {
		noun = "incident"
	}
	return display.Plural(int64(missed), noun) + " came and went before any message could be sent."
}

// composeReply addresses the post to its thread, if it has just one.
func (j *job) composeReply() string {
	m := j.items[0].Message
	switch {
	case !slices.ContainsFunc(j.items, func(it item) bool { return it.Message != m }):
		j.post.Message, j.post.Began = m.Ref, m.Began
	case j.route.traits.Threads:
		j.post.Kind = Digest
		return digestNotes[j.kind]
	default:
		j.post.Began = Digest
	}
	return ""
}

// news returns the rules that a RuleAdded or Worsened post is about.
func (d *delivery) news(kind Kind) (rules model.RuleSet) {
	if kind != RuleAdded && kind != Worsened {
		return 0
	}
	for f := range unresolved(d.Incident) {
		if !d.Told.Rules.Has(f.Rule) || f.Severity.Rank() > d.Told.Severity.Rank() || d.Worse != "" && f.Rule == model.DeadLetters {
			rules |= model.Rules(f.Rule)
		}
	}
	if rules == 0 {
		// Its symptoms have raised it.
		return d.now.Rules.RuleSet
	}
	return rules
}

func (d *delivery) mentions(now time.Time, kind Kind) bool {
	if d.now.Closed != 0 || d.now.Severity != model.Critical || d.now.Silenced || d.Subject.Drill() {
		return false
	}
	switch kind {
	case Opened, Affected, Escalated, Reopened, Worsened, Reminder:
		return true
	case RuleAdded:
		// Nobody is watching the thread of a depth that only stands.
		return !anyUnresolved(d.Incident, func(f *model.TrackedFinding) bool {
			return d.Told.Rules.Has(f.Rule) && !f.Clearing && !standing(now, f)
		})
	}
	return false
}

func (d *delivery) noteFor(kind Kind) string {
	switch {
	case d.MovedTo != "" && d.now.Closed != 0:
		return fmt.Sprintf("It now belongs to %s, and is followed there.", d.MovedTo)
	case starts(kind), kind == Reopened:
		return d.Note
	case kind == Reminder && d.Told.Silenced:
		return "The silence has ended, and the breach has not."
	case kind != Worsened:
		return ""
	case d.Worse != "":
		return d.Worse
	case len(d.symptoms) > 0:
		return fmt.Sprintf("It is now %s, and affects %s.", d.now.Severity, display.Plural(int64(len(d.symptoms)), "other subject"))
	}
	return fmt.Sprintf("It was %s, and is now %s.", d.Told.Severity, d.now.Severity)
}
