package render

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// seeAllSize is reserved for the line that says where the whole list is.
	seeAllSize       = 450
	maxAcknowledgers = 2
)

// overview is the body of a message about several incidents.
func (c *composer) overview(incidents []model.Incident) {
	first := slices.MinFunc(incidents, func(a, b model.Incident) int {
		return a.FirstEvidence().Compare(b.FirstEvidence())
	})
	c.addLine(plain(countsByState(incidents)), plain(" · the first began "), date(first.FirstEvidence()))
	c.addText(c.post.Note)
	c.reserve(seeAllSize, func() { c.listIncidents(incidents) })
	page := display.PageURL(c.Links, model.Subject{})
	if page != "" && count(incidents, (*model.Incident).Open) < len(incidents) {
		page += "history" // the overview has only open incidents
	}
	c.seeAll(page, "thumper status")
}

func countsByState(incidents []model.Incident) string {
	var counts, acknowledgers []string
	add := func(n int, state string) {
		if n > 0 {
			counts = append(counts, number(n)+" "+state)
		}
	}
	for _, s := range []model.Severity{model.Critical, model.Warning, model.Info} {
		add(count(incidents, func(in *model.Incident) bool { return in.Open() && in.Severity == s }), string(s))
	}
	add(len(incidents)-count(incidents, (*model.Incident).Open), "ended")
	if lost := lostIn(incidents); lost > 0 {
		counts = append(counts, display.Plural(lost, "message")+" lost")
	}
	add(count(incidents, isUnknown), "unknown now")
	add(count(incidents, func(in *model.Incident) bool { return in.Open() && in.SilencedBy != nil }), "silenced")
	for i := range incidents {
		if ack := incidents[i].Acknowledged; ack != nil && incidents[i].Open() {
			acknowledgers = append(acknowledgers, shortName(ack.By))
		}
	}
	slices.Sort(acknowledgers)
	add(len(acknowledgers), "acknowledged by "+display.SomeOf(slices.Compact(acknowledgers), maxAcknowledgers))
	return strings.Join(counts, " · ") + labeled(" · cluster ", commonCluster(incidents))
}

// isUnknown reports whether the incident is open, and none of its open findings can be judged now.
func isUnknown(in *model.Incident) bool {
	known := func(f model.TrackedFinding) bool { return f.Ended.IsZero() && !f.Unknown }
	return in.Open() && len(in.Findings) > 0 && in.Findings[0].Unknown && !slices.ContainsFunc(in.Findings, known)
}

// commonCluster is the cluster of all the incidents, or "" if they are in several.
func commonCluster(incidents []model.Incident) string {
	cluster := incidents[0].Subject.Cluster
	if count(incidents, func(in *model.Incident) bool { return in.Subject.Cluster != cluster }) > 0 {
		return ""
	}
	return cluster
}

// listIncidents groups open incidents by their first rule, and then closed ones by their ending.
func (c *composer) listIncidents(incidents []model.Incident) {
	l := list{showCluster: commonCluster(incidents) == ""}
	for i := range incidents {
		in := &incidents[i]
		it := item{subject: in.Subject, links: append(deadLetterLinks(c.Links, in), timelineLink(c.Links, in))}
		switch {
		case !in.Open():
			it.detail, it.brief = outcome(in)+firstRule(in), display.Outcome(in.Outcome)
			l.add(ending(in), in.Ending.Rank()-len(model.Endings), it)
		case len(in.Findings) == 0:
			l.add(heading{incidentIcon(in), "open"}, in.Severity.Rank(), it)
		default:
			f := &in.Findings[0]
			if c.post.Rules != 0 {
				f = &findingsOf(in, c.post.Rules)[0]
			}
			it.detail, it.fix, it.brief = f.Summary, f.Fix, display.Outcome(lossSoFar(in))
			if f.Rule != model.MessagesLost {
				it.detail += labeled("; ", it.brief)
			}
			l.add(heading{incidentIcon(in), f.Rule.String()}, in.Severity.Rank(), it)
		}
	}
	c.writeList(&l)
}

// firstRule is a sentence about the first finding of a closed incident.
func firstRule(in *model.Incident) string {
	if onlyLosses(in) {
		return ""
	}
	f := &in.Findings[0]
	return " The rule was " + f.Rule.String() + labeled(", ", peak(f)) + "."
}

// seeAll links to the page, or else names the command that prints the whole list.
func (c *composer) seeAll(address, command string) {
	page := link("See all in Thumper", address)
	if page.URL == "" || !c.addParagraph(page) {
		c.addParagraph(plain("See all with "), Span{Text: command, Code: true})
	}
}
