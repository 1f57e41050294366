package slack

import (
	"slices"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// followUp is news about a message already sent. In a thread it is brief;
// anywhere else it says all that a reader needs.
func (m *message) followUp() {
	incidents := m.post.Incidents
	if m.post.Kind == notify.Resolved {
		incidents = closed(m.post)
	}
	mark, words := m.news(incidents)
	if len(incidents) > 1 {
		m.title(mark, words+": "+display.Plural(int64(len(incidents)), "incident"))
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
	case notify.Acknowledged, notify.Silenced:
	case notify.Resolved:
		m.findings(in, in.Findings, false)
		m.preview = outcome(in)
	case notify.Reminder:
		m.add(plain("Open for " + display.Duration(m.post.At.Sub(in.Since)) + "."))
		m.findings(in, in.Findings, !m.audience.inThread)
	default:
		m.findings(in, about(in.Findings, m.post.Rules), true)
	}
	if !m.audience.inThread {
		m.footer(in)
	}
}

func (m *message) callsForAction() bool {
	return m.post.Kind != notify.Acknowledged && m.post.Kind != notify.Silenced && m.post.Kind != notify.Resolved
}

func (m *message) news(incidents []model.Incident) (mark, words string) {
	alarm := severityIcon(worst(incidents))
	switch m.post.Kind {
	case notify.RuleAdded:
		return alarm, "New breach"
	case notify.Worsened:
		return alarm, "Worse"
	case notify.Reopened:
		return alarm, "Back again"
	case notify.Reminder:
		return "⏰", "Still open"
	case notify.Acknowledged:
		return "👀", "Acknowledged"
	case notify.Silenced:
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
func closed(post notify.Post) []model.Incident {
	incidents := slices.Clone(post.Incidents)
	for i := range incidents {
		if incidents[i].Open() {
			incidents[i].Closed = post.At
		}
	}
	return incidents
}

// about picks the open findings of some rules; failing that, all.
func about(findings []model.TrackedFinding, rules model.RuleSet) []model.TrackedFinding {
	picked := slices.DeleteFunc(slices.Clone(findings), func(f model.TrackedFinding) bool { return !rules.Has(f.Rule) || !f.Ended.IsZero() })
	if len(picked) == 0 {
		return findings
	}
	return picked
}
