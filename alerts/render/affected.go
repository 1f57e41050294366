package render

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// affected is any post about an owner's incidents that are symptoms of another owner's incident.
func (c *composer) affected(kind notify.Kind, cause *model.Incident, symptoms []model.Incident) {
	owner, name := shortName(cmp.Or(c.post.For, c.post.Owner)), headline(cause)
	ended := Closed(c.post, cause)
	switch head := replyHeadings[c.post.Kind]; {
	case !cause.Open():
		c.title(ending(cause).icon, "No longer affected by "+name)
	case ended:
		c.title("🔗", "No longer affected by "+name)
	case IsReply(c.post.Kind):
		c.title(cmp.Or(head.icon, incidentIcon(cause)), head.text+": "+owner+" is affected by "+name)
	case kind == notify.Escalated:
		c.title(incidentIcon(cause), "Escalated: "+owner+" is affected by "+name)
	default:
		c.title("🔗", "Affected by "+name)
	}
	shown := *cause
	shown.Symptoms = nil // they are those of all owners, and this owner's are listed below
	c.header(&shown)
	switch {
	case c.post.Kind == notify.Acknowledged || c.post.Kind == notify.Silenced:
		c.addText("This covers only the incidents of " + owner + ".")
		c.footer(cause)
		return
	case c.post.Kind == notify.Reminder:
		c.addText("Open for " + display.Duration(c.post.At.Sub(cause.Since)) + ".")
	case ended && cause.Open():
		c.addText("That incident is still open.")
	}
	c.findings(cause, cause.Findings[:min(1, len(cause.Findings))], false)
	c.reserve(footerSize, func() { c.symptoms(owner, symptoms, ended) })
	c.footer(cause)
}

// symptoms lists an owner's symptoms. Once they are no longer symptoms, their last numbers are left out.
func (c *composer) symptoms(owner string, symptoms []model.Incident, ended bool) {
	what := plural(len(symptoms), "incident") + " for " + owner + ":"
	switch {
	case len(symptoms) == 0:
	case !ended:
		c.addParagraph(plain("It causes " + what))
		c.listIncidents(symptoms)
	default:
		var names []string
		for i := range symptoms {
			names = append(names, shortName(display.SubjectName(symptoms[i].Subject)))
		}
		c.addParagraph(plain("It caused " + what + " " + display.SomeOf(names, maxSymptoms)))
		closed := slices.DeleteFunc(slices.Clone(symptoms), func(in model.Incident) bool { return in.Open() })
		if len(closed) > 0 {
			c.listIncidents(closed)
		}
	}
}
