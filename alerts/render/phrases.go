package render

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	drillPrefix       = "[DRILL] "
	maxRulesInTitle   = 3
	maxTitleNameBytes = 300
	maxListNameSize   = 280
)

func isDrill(in *model.Incident) bool { return in.Subject.Drill() }

// headline names an incident's subject and the rules that it breaks.
func headline(in *model.Incident) string {
	name := display.Clip(display.Printable(display.SubjectName(in.Subject)), maxTitleNameBytes)
	return name + ruleList(currentFindings(in))
}

// currentFindings are the open findings of an open incident, or all findings of a closed one.
func currentFindings(in *model.Incident) []model.TrackedFinding {
	if !in.Open() {
		return in.Findings
	}
	return findingsOf(in, model.AllRules)
}

// findingsOf returns the incident's open findings of those rules. If there are none, it returns all findings.
func findingsOf(in *model.Incident, rules model.RuleSet) []model.TrackedFinding {
	selected := slices.DeleteFunc(slices.Clone(in.Findings), func(f model.TrackedFinding) bool {
		return !rules.Has(f.Rule) || !f.Ended.IsZero()
	})
	if len(selected) == 0 {
		return in.Findings
	}
	return selected
}

func ruleList(findings []model.TrackedFinding) string {
	var names []string
	for i := range findings {
		if name := findings[i].Rule.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return labeled(" · ", display.SomeOf(names, maxRulesInTitle))
}

// clusterOf is the subject's cluster, or "" if the subject's name already says it.
func clusterOf(s model.Subject) string {
	if s.Kind == model.ClusterSubject {
		return ""
	}
	return s.Cluster
}

// shortName limits a name, so that one long name leaves space for the others in a list.
func shortName(name string) string { return clipToSize(display.Printable(name), maxListNameSize) }

func incidentIcon(in *model.Incident) string {
	if in.Open() || in.Notice() {
		return severityIcon(in.Severity)
	}
	return ending(in).icon
}

// worstIcon is the icon of the highest severity among the open incidents.
func worstIcon(incidents []model.Incident) string {
	var worst model.Severity
	for i := range incidents {
		if incidents[i].Open() {
			worst = model.Worse(worst, incidents[i].Severity)
		}
	}
	return severityIcon(worst)
}

func severityIcon(s model.Severity) string {
	switch s {
	case model.Critical:
		return "🔴"
	case model.Warning:
		return "🟠"
	}
	return "🔵"
}

func peak(f *model.TrackedFinding) string {
	if f.Rule == model.MessagesLost { // its count only rises
		return ""
	}
	return labeled("peak ", display.Value(f.Unit, max(f.Peak, f.Value)))
}

func count(incidents []model.Incident, matches func(*model.Incident) bool) (n int) {
	for i := range incidents {
		if matches(&incidents[i]) {
			n++
		}
	}
	return n
}

// labeled puts label before value. It returns "" if value is empty.
func labeled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

func capitalize(text string) string {
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + text[first:]
}

func number(n int) string              { return humanize.Comma(int64(n)) }
func plural(n int, noun string) string { return display.Plural(int64(n), noun) }
