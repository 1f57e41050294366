package notify

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// telling returns the incident as this delivery's receiver is to get it.
func (d *delivery) telling(stateful bool) *model.Incident {
	incident := d.Incident
	if !stateful {
		return incident
	}
	if d.now.Silenced && d.told() && incident.Open() {
		// It is kept alive there, but what began during the silence must not ride along.
		if told := only(incident, func(f *model.TrackedFinding) bool { return d.Told.Rules.Has(f.Rule) }); told != nil && told.Open() {
			incident = told
		}
		incident = new(*incident)
		incident.Severity = d.Told.Severity
	}
	if d.Opening == Affected {
		// Such a receiver routes by the finding's owner, and has no post for another's incident.
		incident = new(*incident)
		incident.Owners, incident.Findings = []string{d.For}, slices.Clone(incident.Findings)
		for i := range incident.Findings {
			incident.Findings[i].Owner, incident.Findings[i].Severity = d.For, incident.Severity
		}
	}
	return incident
}

// hold tells a stateful receiver what it may have open. What this post opens
// counts from now on, since a post that seems to fail may have arrived.
func (p *planner) hold(j *job) {
	for i, it := range j.items {
		j.post.Held = append(j.post.Held, it.Held)
		if severity := j.post.Incidents[i].Severity; j.kind != Resolved && !slices.Contains(it.Held, severity) {
			it.Held = append(slices.Clip(it.Held), severity)
			p.touch(it.delivery)
		}
	}
}

// recordState notes what a stateful receiver is left with after a post that it accepted.
func (p *planner) recordState(kind Kind, d *delivery, severity model.Severity) {
	if kind == Opened {
		// An opening cannot carry an acknowledgement to PagerDuty, so that is still owed.
		// And under a silence it has not told of a rise.
		d.Told.Acknowledged, d.Told.Severity = 0, severity
	}
	switch {
	case kind == Resolved:
		d.Held = nil
	case len(d.Held) > 1:
		d.Held = []model.Severity{severity}
	default:
		return
	}
	p.touch(d)
	p.reopenOthers(d)
}

// reopenOthers is for a receiver that has one alert for each subject, which a
// fallback or an escalation may share: resolving it must not end the others.
func (p *planner) reopenOthers(resolved *delivery) {
	for _, d := range p.deliveries[resolved.Subject] {
		if d != resolved && d.route == resolved.route && d.told() && d.now.Closed == 0 {
			d.Doubt = true
			p.touch(d)
		}
	}
}
