package render

import (
	"math"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// About two findings with their advice fit on a phone's screen.
	maxWithAdvice  = 2
	maxFindings    = 8
	maxOwners      = 3
	maxSymptoms    = 5
	sparklineWidth = 12
	// footerSize is reserved for the links, and for the count of the findings that did not fit.
	footerSize = 1500
)

// header writes the lines between an incident's title and its findings.
func (c *composer) header(in *model.Incident) {
	c.facts(in)
	c.addText(c.post.Note)
	if !in.Open() {
		c.addLine(plain(outcome(in)+" Ended "), date(in.LastEvidence()), plain("."))
	}
	forOwner := labeled(" for ", shortName(c.post.For))
	if ack := in.Acknowledged; ack != nil {
		c.addLine(plain("👀 Acknowledged"+forOwner+" by "+ack.By), plain(", "), date(ack.At))
	}
	if s := in.SilencedBy; s != nil && in.Open() {
		who := forOwner + labeled(" by ", s.By)
		c.addLine(plain("🔕 Silenced"+who), plain(" until "), date(s.Ends), plain(labeled(": ", s.Reason)))
	}
	if in.FoldedInto != nil && in.Open() {
		c.addText("🔗 A symptom of " + display.SubjectName(*in.FoldedInto))
	}
	if len(in.Symptoms) > 0 {
		var names []string
		for _, symptom := range in.Symptoms {
			names = append(names, shortName(display.SubjectName(symptom)))
		}
		c.addText("🔗 " + plural(len(names), "symptom") + ": " + display.SomeOf(names, maxSymptoms))
	}
}

// facts writes the incident's severity, owners, place and start time.
func (c *composer) facts(in *model.Incident) {
	facts := capitalize(string(in.Severity)) + labeled(" · owner ", display.SomeOf(in.Owners, maxOwners)) +
		labeled(" · cluster ", clusterOf(in.Subject)) + labeled(" · vhost ", in.Subject.Vhost)
	since := " · since "
	if !in.Open() {
		since = " · began "
	}
	c.addLine(plain(facts), plain(since), date(in.FirstEvidence()))
	if isDrill(in) {
		c.addText("This is a drill on a temporary queue. None of your queues is failing.")
	}
}

// findings writes as many findings as fit, and counts the rest.
func (c *composer) findings(in *model.Incident, findings []model.TrackedFinding, withAdvice bool) {
	if len(findings) > 0 {
		c.Preview = findings[0].Summary
	}
	shown := 0
	c.reserve(footerSize, func() {
		for ; shown < min(len(findings), maxFindings) && c.evidence(in, &findings[shown]); shown++ {
			// The advice about a loss stays in the first message, because the end of its incident has fixed nothing.
			f := &findings[shown]
			lasting := f.Rule == model.MessagesLost && !IsReply(c.post.Kind)
			if shown < maxWithAdvice && (withAdvice && f.Ended.IsZero() || lasting) {
				c.advice(&f.Finding)
			}
		}
	})
	if rest := findings[shown:]; len(rest) > 0 {
		c.addParagraph(plain("And " + plural(len(rest), "more finding") + ruleList(rest)))
	}
}

// evidence writes a finding's summary and figures, and reports whether the summary fit.
func (c *composer) evidence(in *model.Incident, f *model.TrackedFinding) bool {
	ended := !in.Open() || !f.Ended.IsZero()
	status := ": "
	switch {
	case f.Rule == model.MessagesLost || in.Notice(): // these tell of an event, which stays true
	case !in.Open():
		status = " was: "
	case ended:
		status = " (ended) was: "
	case f.Unknown:
		status = " (❔ unknown now) last seen: "
	case f.Clearing:
		status = " (clearing) last seen: "
	}
	if !c.addParagraph(bold(f.Rule.String()), plain(status+f.Summary)) {
		return false
	}
	c.addText(figures(f, ended))
	c.addText(ownEnding(in, f))
	return true
}

// figures lists the numbers that the finding's summary does not have.
func figures(f *model.TrackedFinding, ended bool) string {
	if f.Unit == "" {
		return ""
	}
	var parts []string
	if text := peak(f); ended && text != "" {
		parts = append(parts, text)
	}
	limit := display.Value(f.Unit, f.Limit.Value)
	switch {
	case f.Limit.Or(0) <= 0: // a limit of 0 is obvious
	case f.Rule == model.MessagesLost:
		parts = append(parts, "limit "+limit+" in an hour")
	case !containsNumber(f.Summary, limit):
		parts = append(parts, "limit "+limit)
	}
	if trend := sparkline(f.Trend); trend != "" && !ended {
		parts = append(parts, "trend "+trend)
	}
	return capitalize(strings.Join(parts, ", "))
}

// containsNumber reports whether summary has the figure's number as a word, with or without its unit.
func containsNumber(summary, figure string) bool {
	digits, _, _ := strings.Cut(figure, " ")
	return slices.ContainsFunc(strings.Fields(summary), func(w string) bool { return strings.Trim(w, ",;:()") == digits })
}

// sparkline draws a trend as bars. They start at zero, so that small changes look flat.
func sparkline(trend []float32) string {
	if len(trend) < 2 {
		return ""
	}
	top := float64(slices.Max(trend))
	if !(top > 0) || math.IsInf(top, 0) {
		return ""
	}
	bars, drawn := []rune("▁▂▃▄▅▆▇█"), make([]rune, min(len(trend), sparklineWidth))
	for i := range drawn {
		value := max(float64(trend[i*(len(trend)-1)/(len(drawn)-1)]), 0)
		drawn[i] = bars[int(math.Round(value/top*float64(len(bars)-1)))]
	}
	return string(drawn)
}

func (c *composer) advice(f *model.Finding) {
	for _, line := range adviceLines(f) {
		c.addLine(line...)
	}
	c.addCommand(f.Command)
}

func adviceLines(f *model.Finding) (lines []Line) {
	if f.Cause != "" {
		lines = append(lines, Line{bold("Likely cause: "), plain(display.CauseWithIDs(f))})
	}
	if f.Fix != "" {
		lines = append(lines, Line{bold("Next step: "), plain(f.Fix)})
	}
	return lines
}

// footer writes as many of the incident's links as fit.
func (c *composer) footer(in *model.Incident) {
	var row Line
	for _, link := range Links(c.Links, in) {
		next := Line{plain(" · "), link}
		// The first message of a thread has the other links already. It may be about an earlier incident.
		isNew := link.Text == TimelineLink ||
			c.post.Rules.Has(model.DeadLetters) && strings.HasPrefix(link.Text, DeadLettersLink)
		if (!c.InThread || isNew) && BlockSize+row.size()+next.size() <= c.free {
			row = append(row, next...)
		}
	}
	// The address that Thumper listens on would not work for most readers, so it does not replace an external_url.
	if c.Links.External == "" && !c.InThread && len(in.Findings) > 0 {
		rule := in.Findings[0].Rule
		next := Line{plain(" · "), plain("About " + rule.String() + ": "), {Text: display.RuleCommand(rule), Code: true}}
		if BlockSize+row.size()+next.size() <= c.free {
			row = append(row, next...)
		}
	}
	if len(row) > 0 {
		c.addParagraph(row[1:]...)
	}
}
