package slack

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// A phone's screen holds about two findings with their advice.
	mostAdvised  = 2
	mostFindings = 8
	// footerCost is held back for the links, and for the count of what did not fit.
	footerCost = 1500
)

// incident is the message of one incident, as it stands now.
func (m *message) incident(kind notify.Kind, in *model.Incident) {
	prefix := ""
	switch {
	case kind == notify.Missed && !in.Open():
		prefix = "Happened and ended: "
	case !in.Open():
		prefix = ending(in) + ": "
	case kind == notify.Escalated:
		prefix = "Escalated: "
	}
	m.title(icon(in), prefix+Headline(in))
	m.context(in)
	m.offerButtons(m.post.Incidents)
	m.note()
	m.state(in)
	m.findings(in, in.Findings, in.Open())
	m.footer(in)
}

// context says how bad, whose, where and since when.
func (m *message) context(in *model.Incident) {
	facts := []string{capital(string(in.Severity))}
	if len(in.Owners) > 0 {
		facts = append(facts, "owner "+display.SomeOf(in.Owners, 3))
	}
	if in.Subject.Cluster != "" && in.Subject.Kind != model.ClusterSubject {
		facts = append(facts, "cluster "+in.Subject.Cluster)
	}
	if in.Subject.Vhost != "" {
		facts = append(facts, "vhost "+in.Subject.Vhost)
	}
	since := " · since "
	if !in.Open() {
		since = " · began "
	}
	m.add(plain(strings.Join(facts, " · ")), plain(since), date(in.Since))
	if in.Subject.Drill() {
		m.add(plain("This is a drill on a scratch queue. Nothing of yours is failing."))
	}
}

// state tells what has happened to the incident since it opened.
func (m *message) state(in *model.Incident) {
	if !in.Open() {
		m.add(plain(outcome(in)+" Ended "), date(in.Closed), plain("."))
	}
	if ack := in.Acknowledged; ack != nil {
		m.add(plain("👀 Acknowledged by "+ack.By), plain(", "), date(ack.At))
	}
	if silence := in.SilencedBy; silence != nil && in.Open() {
		spans := line{plain("🔕 Silenced")}
		if silence.By != "" {
			spans = append(spans, plain(" by "+silence.By))
		}
		spans = append(spans, plain(" until "), date(silence.Ends))
		if silence.Reason != "" {
			spans = append(spans, plain(": "+silence.Reason))
		}
		m.add(spans...)
	}
	if in.FoldedInto != nil && in.Open() {
		m.add(plain("🔗 A symptom of " + Name(*in.FoldedInto)))
	}
	if len(in.Symptoms) > 0 {
		names := make([]string, len(in.Symptoms))
		for i, symptom := range in.Symptoms {
			names[i] = shortName(Name(symptom))
		}
		m.add(plain("🔗 " + display.Plural(int64(len(names)), "symptom") + " folded in: " + display.SomeOf(names, 5)))
	}
}

// findings shows some of an incident's findings, the first few with advice if it is wanted.
func (m *message) findings(in *model.Incident, findings []model.TrackedFinding, advise bool) {
	if len(findings) > 0 {
		m.preview = findings[0].Summary
	}
	shown := 0
	m.keeping(footerCost, func() {
		for ; shown < min(len(findings), mostFindings) && m.evidence(in, &findings[shown]); shown++ {
			if f := &findings[shown]; advise && shown < mostAdvised && f.Ended.IsZero() {
				m.advice(&f.Finding)
			}
		}
	})
	if rest := len(findings) - shown; rest > 0 {
		m.start(plain("And " + display.Plural(int64(rest), "more finding") + ruleList(findings[shown:])))
	}
}

// evidence is a finding's summary, and any figures that add to it.
func (m *message) evidence(in *model.Incident, f *model.TrackedFinding) bool {
	over := !in.Open() || !f.Ended.IsZero()
	status := ": "
	switch {
	case !in.Open():
		status = " was: "
	case over:
		status = " (ended) was: "
	case f.Unknown:
		status = " (❔ unknown now) last seen: "
	case f.Clearing:
		status = " (clearing) last seen: "
	}
	if !m.start(strong(f.Rule.String()), plain(status+f.Summary)) {
		return false
	}
	if more := figures(f, over); more != "" {
		m.add(plain(more))
	}
	return true
}

// figures are those that the summary, which gives the value, does not.
func figures(f *model.TrackedFinding, over bool) string {
	if f.Unit == "" {
		return ""
	}
	var parts []string
	if over {
		parts = append(parts, "peak "+display.Value(f.Unit, max(f.Peak, f.Value)))
	}
	// A limit of none at all goes without saying.
	if limit := display.Value(f.Unit, f.Limit.Value); f.Limit.Known && f.Limit.Value > 0 && !quotes(f.Summary, limit) {
		parts = append(parts, "limit "+limit)
	}
	if trend := sparkline(f.Trend); trend != "" && !over {
		parts = append(parts, "trend "+trend)
	}
	return capital(strings.Join(parts, ", "))
}

// quotes reports whether a summary has the figure's number as a word, with or without its unit.
func quotes(summary, figure string) bool {
	number, _, _ := strings.Cut(figure, " ")
	return slices.ContainsFunc(strings.Fields(summary), func(word string) bool { return strings.Trim(word, ",;:()") == number })
}

func (m *message) advice(f *model.Finding) {
	if f.Cause != "" {
		m.add(strong("Likely cause: "), plain(f.Cause))
	}
	if f.Fix != "" {
		m.add(strong("Next step: "), plain(f.Fix))
	}
	m.addCommand(f.Command)
}

// footer is the row of links, with as many as fit.
func (m *message) footer(in *model.Incident) {
	var row line
	for _, link := range LinksOf(m.links, in) {
		next := line{plain(" · "), {text: link.Label, url: link.URL}}
		if blockCost+row.cost()+next.cost() <= m.room {
			row = append(row, next...)
		}
	}
	if len(row) > 0 {
		m.start(row[1:]...)
	}
}
