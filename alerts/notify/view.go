package notify

import (
	"iter"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// affectedDelay is how long a cause must last before the owners of its symptoms are notified.
const affectedDelay = time.Minute

// view is an incident as one owner sees it.
type view struct {
	// Incident is nil if the owner has no part in it.
	*model.Incident
	// symptoms are the owner's incidents that it causes.
	symptoms []model.Incident
	// silencedRules are left out of Incident.
	silencedRules model.RuleSet
}

// unresolved yields the findings that have not ended.
func unresolved(incident *model.Incident) iter.Seq[*model.TrackedFinding] {
	return func(yield func(*model.TrackedFinding) bool) {
		for i := range incident.Findings {
			if f := &incident.Findings[i]; f.Ended.IsZero() && !yield(f) {
				return
			}
		}
	}
}

func anyUnresolved(incident *model.Incident, is func(*model.TrackedFinding) bool) bool {
	for f := range unresolved(incident) {
		if is(f) {
			return true
		}
	}
	return false
}

func ownedOnlyBy(incident *model.Incident, owner string) bool {
	return len(incident.Owners) == 1 && incident.Owners[0] == owner
}

func breaching(f *model.TrackedFinding) bool { return !f.Clearing }

// filterFindings returns a copy of the incident with the findings for which keep is true, or nil
// if there are none. The copy is closed if they have all ended, even if other findings have not.
func filterFindings(incident *model.Incident, keep func(*model.TrackedFinding) bool) *model.Incident {
	part := *incident
	part.Findings, part.Severity = nil, ""
	var worst model.Severity
	var ended time.Time
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if !keep(f) {
			continue
		}
		if part.Findings == nil || f.Since.Before(part.Since) {
			part.Since = f.Since
		}
		part.Findings = append(part.Findings, *f)
		worst, ended = model.Worse(worst, f.Severity), clock.Later(ended, f.Ended)
		if f.Ended.IsZero() {
			part.Severity = model.Worse(part.Severity, f.Severity)
		}
	}
	if part.Findings == nil {
		return nil
	}
	part.Owners, part.Opened = tracker.Owners(part.Findings), clock.Later(part.Opened, part.Since)
	if !part.Findings[0].Ended.IsZero() {
		part.Severity, part.Outcome = worst, model.OutcomeOf(part.Findings)
		if !ended.Equal(incident.Closed) {
			part.Closed = ended
		}
	}
	return &part
}

// closedAs returns a copy of an open incident that has ended without a verdict.
func closedAs(incident *model.Incident, now time.Time, how model.Ending) *model.Incident {
	closed := *incident
	closed.Closed, closed.Findings = now, slices.Clone(incident.Findings)
	for f := range unresolved(&closed) {
		f.End(now, model.Outcome{Ending: how})
	}
	closed.Outcome = model.OutcomeOf(closed.Findings).Worse(model.Outcome{Ending: how})
	return &closed
}

// ownPart returns the owner's findings. If only some of them are silenced, it leaves those out.
func (p *planner) ownPart(now time.Time, incident *model.Incident, owner string) view {
	v := view{Incident: incident}
	if !ownedOnlyBy(incident, owner) {
		v.Incident = filterFindings(incident, func(f *model.TrackedFinding) bool { return f.Owner == owner })
		if v.Incident == nil {
			return v
		}
	}
	silences := p.silences.Snapshot()
	v.Incident = silences.Annotate(now, v.Incident)
	if v.SilencedBy == nil && v.Open() {
		silenced := func(f *model.TrackedFinding) bool { return f.Ended.IsZero() && silences.MatchTracked(now, f) != nil }
		if anyUnresolved(v.Incident, silenced) {
			all := summarize(v.Incident).Rules.RuleSet
			v.Incident = filterFindings(v.Incident, func(f *model.TrackedFinding) bool { return !silenced(f) })
			v.silencedRules = all &^ summarize(v.Incident).Rules.RuleSet
		}
	}
	return v
}

// view returns the incident as owner sees it. An owner who has only
// symptoms sees the whole incident, with the severity of those symptoms.
func (p *planner) view(now time.Time, incident *model.Incident, owner string, symptoms []model.Incident) view {
	var v view
	if slices.Contains(incident.Owners, owner) {
		v = p.ownPart(now, incident, owner)
		if len(symptoms) == 0 || !v.Open() {
			return v
		}
		v.Incident = new(*v.Incident)
	} else {
		v.Incident = new(*incident)
		v.Severity, v.Symptoms, v.Acknowledged = "", nil, p.silences.Snapshot().Acknowledgement(incident.Subject)
	}
	v.symptoms = symptoms
	for i := range symptoms {
		v.Severity = model.Worse(v.Severity, symptoms[i].Severity)
	}
	return v
}

// symptomsByOwner returns the symptoms of a cause that has lasted long enough to notify their owners.
func (p *planner) symptomsByOwner(now time.Time, c *cluster, cause *model.Incident) map[string][]model.Incident {
	if len(cause.Symptoms) == 0 || !clock.Elapsed(now, cause.Since, affectedDelay) || !anyUnresolved(cause, breaching) {
		return nil
	}
	byOwner := map[string][]model.Incident{}
	for _, subject := range cause.Symptoms {
		symptom := c.open[subject]
		if symptom == nil {
			continue
		}
		for _, owner := range symptom.Owners {
			notified := slices.ContainsFunc(p.deliveries[subject], func(d *delivery) bool {
				return d.For == owner && d.posted() && !d.finished()
			})
			v := p.ownPart(now, symptom, owner)
			if !notified && v.SilencedBy == nil && anyUnresolved(v.Incident, breaching) {
				byOwner[owner] = append(byOwner[owner], *v.Incident)
			}
		}
	}
	return byOwner
}
