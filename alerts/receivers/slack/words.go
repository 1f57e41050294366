package slack

import (
	"math"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Name is what people call a subject.
func Name(s model.Subject) string {
	switch s.Kind {
	case model.QueueSubject:
		return s.Name
	case model.ClusterSubject:
		return "cluster " + s.Cluster
	}
	return strings.TrimSpace(string(s.Kind) + " " + s.Name)
}

// Headline is an incident's subject and the rules that it breaks.
func Headline(in *model.Incident) string {
	findings := in.Findings
	if i := slices.IndexFunc(findings, func(f model.TrackedFinding) bool { return !f.Ended.IsZero() }); i > 0 && in.Open() {
		findings = findings[:i]
	}
	return display.Clip(display.Printable(Name(in.Subject)), 300) + ruleList(findings)
}

// shortName keeps one long name from crowding out the others in a list.
func shortName(name string) string { return within(display.Printable(name), 280) }

// within shortens text until it costs no more than most.
func within(text string, most int) string {
	for textCost(text) > most {
		text = display.Clip(text, min(most, len(text)*3/4))
	}
	return text
}

func ruleList(findings []model.TrackedFinding) string {
	var names []string
	for i := range findings {
		if name := findings[i].Rule.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " · " + display.SomeOf(names, 3)
}

// unknown reports whether nothing that keeps the incident open can be seen now.
func unknown(in *model.Incident) bool {
	return in.Open() && len(in.Findings) > 0 && in.Findings[0].Unknown &&
		!slices.ContainsFunc(in.Findings, func(f model.TrackedFinding) bool { return f.Ended.IsZero() && !f.Unknown })
}

func icon(in *model.Incident) string {
	switch {
	case in.Open():
		return severityIcon(in.Severity)
	case in.Ending == model.Deleted || in.Ending == model.Unwatched:
		return "⚪"
	}
	return "✅"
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

// ending is one word for how an incident closed.
func ending(in *model.Incident) string {
	switch in.Ending {
	case model.Deleted:
		return "Deleted"
	case model.Unwatched:
		return "No longer watched"
	}
	return "Resolved"
}

// outcome is a sentence on how an incident closed, and how long it had lasted.
func outcome(in *model.Incident) string {
	lasted := display.Duration(in.Closed.Sub(in.Since))
	switch in.Ending {
	case model.Deleted:
		return "The " + string(in.Subject.Kind) + " was deleted after " + lasted + " in breach."
	case model.Unwatched:
		return "The config stopped watching this after " + lasted + "; it may still be failing."
	}
	return "Recovered after " + lasted + "."
}

func capital(word string) string {
	if word == "" {
		return ""
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// sparkline draws a trend in a dozen characters. Bars rise from zero, so that jitter looks flat.
func sparkline(trend []float32) string {
	const width = 12
	bars := []rune("▁▂▃▄▅▆▇█")
	if len(trend) < 2 {
		return ""
	}
	top := float64(slices.Max(trend))
	if !(top > 0) || math.IsInf(top, 0) {
		return ""
	}
	drawn := make([]rune, min(len(trend), width))
	for i := range drawn {
		value := max(float64(trend[i*(len(trend)-1)/(len(drawn)-1)]), 0)
		drawn[i] = bars[int(math.Round(value/top*float64(len(bars)-1)))]
	}
	return string(drawn)
}
