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

// replyNotes say what a digest is about when it replaces replies to many threads.
var replyNotes = map[Kind]string{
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
	post, first, stateful := &j.post, j.items[0], j.recipient.traits.Stateful
	var notes []string
	addNote := func(text string) {
		if text != "" && len(notes) < maxNotes && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	switch {
	case stateful:
	case j.kind == Opened:
		addNote(j.composeOpening())
	case isReply(j.kind):
		addNote(j.composeReply())
	}
	post.Incidents = make([]model.Incident, 0, len(j.items))
	for _, it := range j.items {
		if stateful {
			post.Incidents, post.Alerts = append(post.Incidents, it.statefulIncident()), append(post.Alerts, it.Alert)
		} else {
			post.Incidents = append(post.Incidents, *it.Incident)
		}
		post.Mention = post.Mention || it.mentions(now, j.kind)
		post.Rules |= it.newRules(now, j.kind)
		addNote(it.noteFor(now, j.kind))
	}
	if first.Current.Affected && !stateful && j.kind != LeftOpen {
		post.For = first.For
		if !first.closed() {
			post.Incidents = append(post.Incidents, first.symptoms...)
		}
	}
	post.Note = strings.Join(notes, " ")
}

// composeOpening sets the kind of a new message, and returns a note about incidents that closed before it.
func (j *job) composeOpening() string {
	j.dropped = j.recipient.Dropped
	missed, noun := j.dropped, "earlier incident"
	for _, it := range j.items {
		missed += it.Repeats
		if it.closed() {
			missed++
		}
	}
	switch {
	case len(j.items) > 1:
		j.post.Kind, noun = Digest, "incident"
	case j.items[0].closed():
		j.post.Kind = Missed
		missed--
	}
	if missed == 0 {
		return ""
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
		return replyNotes[j.kind]
	default:
		j.post.Began = Digest
	}
	return ""
}

// newAlert names a new alert in a stateful receiver.
func newAlert(t target) Alert {
	if t.For == t.Owner {
		return Alert{Owner: t.Owner}
	}
	return Alert{Owner: t.Owner, For: t.For}
}

// statefulIncident returns the incident in the form that a stateful receiver gets.
func (d *delivery) statefulIncident() model.Incident {
	incident := *d.Incident
	if d.Current.Silenced && !d.closed() {
		// It must stay open in the receiver, but without the findings that began during the silence.
		sent := filterFindings(d.Incident, func(f *model.TrackedFinding) bool { return d.Sent.Rules.Has(f.Rule) })
		if sent != nil && sent.Open() {
			incident = *sent
		}
		incident.Severity = d.Sent.Severity
	}
	if d.Current.Affected {
		// Such a receiver has no kind of post for another owner's incident.
		incident.Owners, incident.Findings = []string{d.For}, slices.Clone(incident.Findings)
		for i := range incident.Findings {
			incident.Findings[i].Owner, incident.Findings[i].Severity = d.For, incident.Severity
		}
	}
	return incident
}

// newRules returns the rules that a RuleAdded or Worsened post is about.
func (d *delivery) newRules(now time.Time, kind Kind) (rules model.RuleSet) {
	if kind != RuleAdded && kind != Worsened {
		return 0
	}
	is, was := &d.Current, &d.Sent
	for f := range unresolved(d.Incident) {
		if !was.Rules.Has(f.Rule) || f.Severity.Rank() > was.Severity.Rank() ||
			f.Rule == model.DeadLetters && was.moreDeadLetters(now, is) ||
			f.Rule == model.MessagesLost && was.moreLost(now, is) {
			rules |= model.Rules(f.Rule)
		}
	}
	// If no rule is worse, its symptoms have raised its severity.
	return cmp.Or(rules, is.Rules.RuleSet)
}

func (d *delivery) noteFor(now time.Time, kind Kind) string {
	is, was := &d.Current, &d.Sent
	messages := func(t tally) string { return display.Value(model.Messages, t.Count) }
	switch {
	case kind == LeftOpen:
		reason := cmp.Or(d.recipient.status.Problem, "its credential is no longer in the config")
		return fmt.Sprintf("The receiver is a former %s receiver of %s: %s.",
			d.Receiver, d.Owner, strings.TrimSuffix(reason, "."))
	case d.closed() && d.EndNote != "":
		return d.EndNote
	case startsMessage(kind), kind == Reopened:
		return d.Note
	case kind == Reminder && was.Silenced:
		return "The silence has ended, but the breach continues."
	case kind != Worsened:
		return ""
	case was.moreLost(now, is):
		return fmt.Sprintf("More messages were lost: %s in all, up from %s at the last notification.",
			messages(is.Lost), messages(was.Lost))
	case was.arrivingAgain(is):
		return "Dead letters are arriving again."
	case was.moreDeadLetters(now, is):
		return fmt.Sprintf("Up from %s at the last notification.", messages(was.DeadLetters))
	case len(d.symptoms) > 0:
		affected := display.Plural(int64(len(d.symptoms)), "other subject")
		return fmt.Sprintf("It is now %s, and affects %s.", is.Severity, affected)
	}
	return fmt.Sprintf("It was %s, and is now %s.", was.Severity, is.Severity)
}
