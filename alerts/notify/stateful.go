package notify

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// incidentToSend returns the incident in the form that this delivery's receiver gets.
func (d *delivery) incidentToSend() *model.Incident {
	incident := d.Incident
	if !d.recipient.traits.Stateful {
		return incident
	}
	if d.current.Silenced && d.posted() && incident.Open() {
		// It must stay open in the receiver, but without the findings that began during the silence.
		notified := filterFindings(incident, func(f *model.TrackedFinding) bool { return d.Notified.Rules.Has(f.Rule) })
		if notified != nil && notified.Open() {
			incident = notified
		}
		incident = new(*incident)
		incident.Severity = d.Notified.Severity
	}
	if d.Opening == Affected {
		// Such a receiver routes by the finding's owner, and has no kind of post for another owner's incident.
		incident = new(*incident)
		incident.Owners, incident.Findings = []string{d.For}, slices.Clone(incident.Findings)
		for i := range incident.Findings {
			incident.Findings[i].Owner, incident.Findings[i].Severity = d.For, incident.Severity
		}
	}
	return incident
}

// addHeld puts in the post what a stateful receiver may have open. What this post
// opens counts from now on, because a post that seems to fail may have arrived.
func (p *planner) addHeld(j *job) {
	for i, it := range j.items {
		j.post.Alerts = append(j.post.Alerts, Alert{Owner: it.Owner, Severities: it.Held})
		if severity := j.post.Incidents[i].Severity; j.kind != Resolved && !slices.Contains(it.Held, severity) {
			it.Held = append(slices.Clip(it.Held), severity)
			p.markChanged(it.delivery)
		}
	}
}

// recordState records what a stateful receiver has open after it accepted a post.
func (p *planner) recordState(kind Kind, d *delivery, severity model.Severity) {
	if kind == Opened {
		// An opening cannot carry an acknowledgement to every receiver, so that is still pending.
		// During a silence, it also leaves out a higher severity.
		d.Notified.Acknowledged, d.Notified.Severity = 0, severity
	}
	switch {
	case kind == Resolved:
		d.Held = nil
	case len(d.Held) > 1:
		d.Held = []model.Severity{severity}
	default:
		return
	}
	p.markChanged(d)
	p.reopenOthers(d)
}

// reopenOthers is for a receiver that has one alert for each subject, which a
// fallback or an escalation may share: resolving it must not end the others.
func (p *planner) reopenOthers(resolved *delivery) {
	for _, d := range p.deliveries[resolved.Subject] {
		if d != resolved && d.recipient == resolved.recipient && d.posted() && !d.closed() {
			d.Uncertain = true
			p.markChanged(d)
		}
	}
}
