package slack

import (
	"slices"

	"github.com/thumper/thumper/alerts"
	"github.com/thumper/thumper/model"
)

// followUp is news about a message already sent. In a thread it is brief;
// anywhere else it says all that a reader needs.
func (m *message) followUp() {
	incidents := m.post.Incidents
	if m.post.Kind == alerts.Resolved {
		incidents = closed(m.post)
	}
	mark, words := m.news(incidents)
	if len(incidents) > 1 {
		m.title(mark, words+": "+model.Plural(int64(len(incidents)), "incident"))
		m.overview(incidents, m.callsForAction())
		return
	}
	in := &incidents[0]
	m.title(mark, words+": "+Headline(in))
	if m.callsForAction() {
		m.offerButtons(incidents)
	}
	if !m.audience.inThread {
		m.context(in)
	}
	m.note()
	m.state(in)
	switch m.post.Kind {
	case alerts.Acknowledged, alerts.Silenced:
	case alerts.Resolved:
		m.findings(in, in.Findings, false)
		m.preview = outcome(in)
	case alerts.Reminder:
		m.add(plain("Open for " + model.Span(m.post.At.Sub(in.Since)) + "."))
		m.findings(in, in.Findings, !m.audience.inThread)
	default:
		m.findings(in, about(in.Findings, m.post.Rules), true)
	}
	if !m.audience.inThread {
		m.footer(in)
	}
}

func (m *message) callsForAction() bool {
	return m.post.Kind != alerts.Acknowledged && m.post.Kind != alerts.Silenced && m.post.Kind != alerts.Resolved
}

func (m *message) news(incidents []model.Incident) (mark, words string) {
	alarm := severityIcon(worst(incidents))
	switch m.post.Kind {
	case alerts.RuleAdded:
		return alarm, "New breach"
	case alerts.Worsened:
		return alarm, "Worse"
	case alerts.Reopened:
		return alarm, "Back again"
	case alerts.Reminder:
		return "⏰", "Still open"
	case alerts.Acknowledged:
		return "👀", "Acknowledged"
	case alerts.Silenced:
		return "🔕", "Silenced"
	}
	return ended(incidents)
}

// ended is how incidents closed, in a word that is true of them all.
func ended(incidents []model.Incident) (mark, words string) {
	first := &incidents[0]
	if slices.ContainsFunc(incidents, func(in model.Incident) bool { return ending(&in) != ending(first) }) {
		return "⚪", "Closed"
	}
	return icon(first), ending(first)
}

// closed are a resolution's incidents as its owner sees them: over, though another owner's findings may go on.
func closed(post alerts.Post) []model.Incident {
	incidents := slices.Clone(post.Incidents)
	for i := range incidents {
		if incidents[i].Open() {
			incidents[i].Closed = post.At
		}
	}
	return incidents
}

// about picks the open findings of some rules; failing that, all.
func about(findings []model.Tracked, rules model.RuleSet) []model.Tracked {
	picked := slices.DeleteFunc(slices.Clone(findings), func(f model.Tracked) bool { return !rules.Has(f.Rule) || !f.Ended.IsZero() })
	if len(picked) == 0 {
		return findings
	}
	return picked
}
