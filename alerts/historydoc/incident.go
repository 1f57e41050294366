package historydoc

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Incident has two sections: the facts, and the timeline.
func Incident(t *history.Timeline) *Document {
	title, steps := "Incident: ", Section{Heading: line("Timeline"), Entries: entries(t)}
	if t.Subject.Drill() {
		title = "Drill: "
	} else if t.Notice() {
		title = "Notice: "
	}
	if t.Omitted > 0 {
		steps.Footnote = "The timeline was too long, so it lacks " + display.Plural(int64(t.Omitted), "step") +
			" from its middle."
	}
	return &Document{
		Title: append(line(title), subjectLine(t.Subject, "")...), Path: display.IncidentPath(t.ID),
		Sections: []Section{{Heading: line("Facts"), Facts: facts(t)}, steps},
	}
}

// subjectLine names a subject and its place. It omits the default vhost.
func subjectLine(s model.Subject, path string) Line {
	l := Line{{Text: display.SubjectName(s), Code: true, Path: path}}
	if s.Vhost != "" && s.Vhost != "/" {
		l = append(l, plain(" in vhost "), code(s.Vhost))
	}
	if s.Cluster != "" && s.Kind != model.ClusterSubject {
		l = append(l, plain(" on "), code(s.Cluster))
	}
	return l
}

func names(all []string) (l Line) {
	for _, name := range all {
		l = append(l, plain(", "), code(name))
	}
	return l[min(1, len(l)):]
}

// Rules lists the rules that fired, each once.
func Rules(t *history.Timeline) (rules []string) {
	for i := range t.Findings {
		if !slices.Contains(rules, t.Findings[i].Rule) {
			rules = append(rules, t.Findings[i].Rule)
		}
	}
	return rules
}

// Ending is how an incident ended in a few words, or "still open".
func Ending(t *history.Timeline) string {
	if t.Open() {
		return "still open"
	}
	return outcome(t.Outcome)
}

func outcome(o model.Outcome) string {
	if o.Ending == model.Unwatched {
		return "no longer watched"
	}
	return cmp.Or(display.Outcome(o), string(o.Ending), string(model.Recovered))
}

func duration(d time.Duration) string { return display.Duration(d.Round(time.Second)) }

func facts(t *history.Timeline) []Fact {
	lasted := Fact{"Duration", line(duration(t.Duration())), "from the first evidence to the last"}
	if t.Open() {
		lasted = Fact{"Duration", line(duration(t.Updated.Sub(t.FirstEvidence))), "so far"}
	}
	fired := Fact{Label: "Fired", Value: line(timestamp(t.Opened))}
	if delay := t.Opened.Sub(t.FirstEvidence); delay >= time.Second {
		fired.Note = duration(delay) + " later"
	}
	acknowledged := Fact{Label: "Acknowledged", Value: line("no")}
	if i := slices.IndexFunc(t.Events, func(e history.Event) bool { return e.Kind == history.Acknowledged }); i >= 0 {
		acknowledged.Value = Line{plain("by "), code(t.Events[i].By)}
		acknowledged.Note = duration(t.Events[i].At.Sub(t.Opened)) + " after it fired"
	}
	all := []Fact{
		{Label: "Severity", Value: line(string(t.Severity))},
		{Label: "Owners", Value: names(t.Owners)},
		{Label: "Rules", Value: names(Rules(t))},
		{Label: "First evidence", Value: line(timestamp(t.FirstEvidence))},
		fired, acknowledged, lasted,
		{Label: "Ending", Value: line(Ending(t))},
	}
	if t.Subject.Kind == model.QueueSubject {
		all = append(all, Fact{Label: "Messages dead-lettered", Value: line(humanize.Comma(t.DeadLettered))},
			Fact{Label: "Messages lost", Value: line(humanize.Comma(t.Lost))})
	}
	if t.CausedBy != nil {
		all = append(all, Fact{Label: "Caused by", Value: causeLine(t.CausedBy)})
	}
	return append(all, Fact{Label: "ID", Value: Line{code(t.ID)}})
}

func causeLine(c *history.Cause) Line { return subjectLine(c.Subject, display.IncidentPath(c.ID)) }

// entries are in the order of their times. Those of the same time are in the order in which they are added.
func entries(t *history.Timeline) (all []Entry) {
	add := func(at time.Time, state string, parts ...Line) {
		all = append(all, Entry{at, state, slices.Concat(parts...)})
	}
	add(t.FirstEvidence, "neutral", line("First evidence of the problem."))
	for i := range t.Findings {
		add(t.Findings[i].Fired, string(t.Findings[i].Severity), firedLine(t, &t.Findings[i]))
	}
	if t.CausedBy != nil {
		add(t.CausedBy.Since, "neutral",
			line("Folded into the incident of "), causeLine(t.CausedBy), line(", which explains it."))
	}
	for _, e := range t.Events {
		state := "neutral"
		if e.Kind == history.NotifyFailed {
			state = string(model.Warning)
		}
		add(e.At, state, eventLine(e))
	}
	for i := range t.Findings {
		if f := &t.Findings[i]; !f.Ended.IsZero() && (t.Open() || len(t.Findings) > 1) {
			// A loss is over before it is proven.
			add(clock.Later(f.LastEvidence, f.Fired), "neutral", ruleLine(t, f), line(" ended: "+outcome(f.Outcome)+"."))
		}
	}
	if counts := messageCounts(t); counts != "" && t.Open() {
		add(t.Updated, "neutral", line("So far: "+counts+"."))
	} else if counts != "" {
		add(t.LastEvidence, "neutral", line("In total: "+counts+"."))
	}
	if !t.Open() {
		state := "neutral"
		if t.Ending == model.Recovered {
			state = "ok"
		}
		add(t.LastEvidence, "neutral", line("Last evidence of the problem."))
		add(t.Closed, state, line("The incident closed: "+Ending(t)+"."))
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return a.At.Compare(b.At) })
	return all
}

func messageCounts(t *history.Timeline) string {
	var parts []string
	if t.DeadLettered > 0 {
		parts = append(parts, display.Plural(t.DeadLettered, "message")+" dead-lettered")
	}
	if t.Lost > 0 {
		parts = append(parts, display.Plural(t.Lost, "message")+" lost")
	}
	return strings.Join(parts, ", ")
}

func ruleLine(t *history.Timeline, f *history.Finding) Line {
	l := Line{plain("The rule "), code(f.Rule)}
	if place := cmp.Or(f.Queue, f.Node); place != "" && place != t.Subject.Name {
		l = append(l, plain(" on "), code(place))
	}
	if len(t.Owners) > 1 {
		l = append(l, plain(" for "), code(f.Owner))
	}
	return l
}

func firedLine(t *history.Timeline, f *history.Finding) Line {
	details, when := string(f.Severity), ": "
	if f.Unit != "" && f.Rule != model.MessagesLost.String() { // a loss's summary has its count
		details, when = details+", peak "+display.Value(f.Unit, f.Peak), ". At its peak: "
		if f.Limit.Known {
			details += ", limit " + display.Value(f.Unit, f.Limit.Value)
		}
	}
	if f.NotifyOff {
		details += ", notifications off"
	}
	text := " fired (" + details + ")" + when + sentence(f.Summary)
	if f.Cause != "" {
		text += " Likely cause: " + sentence(f.Cause)
	}
	return append(ruleLine(t, f), plain(text))
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }
