package notify

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// affectedDelay is how long a cause must last before the owners of its symptoms are notified.
const affectedDelay = time.Minute

// part is an incident as one owner sees it. An owner's leftovers are a part of their own.
type part struct {
	*model.Incident
	owner    string
	leftover bool
	// symptoms are the owner's incidents that it causes. affected means that the owner has nothing else in it.
	symptoms []model.Incident
	affected bool
	// silencedRules are left out of Incident.
	silencedRules model.RuleSet
}

func indexOfPart(parts []part, owner string, leftover bool) int {
	return slices.IndexFunc(parts, func(pt part) bool { return pt.owner == owner && pt.leftover == leftover })
}

// appendParts appends every part of the incident to parts, which is empty.
func (p *planner) appendParts(parts []part, now time.Time, c *cluster, incident *model.Incident) []part {
	parts = p.appendOwnParts(parts, now, incident)
	for owner, symptoms := range p.symptomsByOwner(now, c, incident) {
		i := indexOfPart(parts, owner, false)
		if i < 0 {
			i, parts = len(parts), append(parts, part{})
		}
		if parts[i].Incident == nil || !parts[i].Open() {
			parts[i] = affectedPart(incident, owner, symptoms)
		}
		parts[i].Incident, parts[i].symptoms = new(*parts[i].Incident), symptoms
		for _, symptom := range symptoms {
			if symptom.SilencedBy == nil || parts[i].SilencedBy != nil {
				parts[i].Severity = model.Worse(parts[i].Severity, symptom.Severity)
			}
		}
	}
	return parts
}

func (p *planner) appendOwnParts(parts []part, now time.Time, incident *model.Incident) []part {
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if owner := p.currentName(f.Owner); !f.NotifyOff && indexOfPart(parts, owner, f.Leftover) < 0 {
			parts = append(parts, p.ownPart(now, incident, owner, f.Leftover))
		}
	}
	return parts
}

// ownPart returns the owner's findings. If only some of them are silenced, it leaves those out.
func (p *planner) ownPart(now time.Time, incident *model.Incident, owner string, leftover bool) part {
	pt, silences := part{owner: owner, leftover: leftover}, p.silences.Snapshot()
	pt.Incident = filterFindings(incident, func(f *model.TrackedFinding) bool {
		return !f.NotifyOff && f.Leftover == leftover && p.currentName(f.Owner) == owner
	})
	if len(pt.Owners) != 1 || pt.Owners[0] != owner {
		pt.Incident = new(*pt.Incident)
		pt.Owners, pt.Findings = []string{owner}, slices.Clone(pt.Findings)
		for i := range pt.Findings {
			pt.Findings[i].Owner = owner // it may still have a former name
		}
	}
	pt.Incident = silences.Annotate(now, pt.Incident)
	if pt.SilencedBy == nil && pt.Open() {
		pt.Incident = filterFindings(pt.Incident, func(f *model.TrackedFinding) bool {
			silenced := f.Ended.IsZero() && silences.MatchTracked(now, f) != nil
			if silenced {
				pt.silencedRules |= model.Rules(f.Rule)
			}
			return !silenced
		})
		for f := range unresolved(pt.Incident) {
			pt.silencedRules &^= model.Rules(f.Rule)
		}
	}
	return pt
}

// affectedPart is another owner's incident. It is acknowledged, or silenced, if all of this owner's symptoms are.
func affectedPart(cause *model.Incident, owner string, symptoms []model.Incident) part {
	pt := part{Incident: new(*cause), owner: owner, affected: true}
	pt.Severity, pt.Symptoms, pt.FoldedInto = "", nil, nil
	for i, symptom := range symptoms {
		if i == 0 || symptom.Acknowledged == nil {
			pt.Acknowledged = symptom.Acknowledged
		}
		if i == 0 || symptom.SilencedBy == nil {
			pt.SilencedBy = symptom.SilencedBy
		}
	}
	return pt
}

// symptomsByOwner returns the symptoms that have no message of their own, once their cause has lasted long enough.
func (p *planner) symptomsByOwner(now time.Time, c *cluster, cause *model.Incident) map[string][]model.Incident {
	if len(cause.Symptoms) == 0 || !clock.Elapsed(now, cause.Since, affectedDelay) || activeRules(now, cause) == 0 {
		return nil
	}
	byOwner := map[string][]model.Incident{}
	for _, subject := range cause.Symptoms {
		for _, pt := range p.appendOwnParts(nil, now, cmp.Or(c.open[subject], &model.Incident{})) {
			if !pt.leftover && p.folded(pt) && activeRules(now, pt.Incident) != 0 {
				byOwner[pt.owner] = append(byOwner[pt.owner], *pt.Incident)
			}
		}
	}
	return byOwner
}

// folded reports whether the part is only shown with its cause. One that was posted before it folded goes on alone.
func (p *planner) folded(pt part) bool {
	return pt.FoldedInto != nil && !slices.ContainsFunc(p.deliveries[pt.Subject], func(d *delivery) bool {
		return d.For == pt.owner && !d.Leftover && !d.closed() && d.State.mayShowOpen()
	})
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

// filterFindings returns the incident with the findings for which keep is true, or nil if there
// are none. The result is closed if they have all ended, even if other findings have not.
func filterFindings(incident *model.Incident, keep func(*model.TrackedFinding) bool) *model.Incident {
	all := true
	for i := range incident.Findings {
		all = keep(&incident.Findings[i]) && all
	}
	if all {
		return incident
	}
	kept := *incident
	kept.Findings, kept.Severity = nil, ""
	var worst model.Severity
	var ended time.Time
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if !keep(f) {
			continue
		}
		if kept.Findings == nil || f.Since.Before(kept.Since) {
			kept.Since = f.Since
		}
		kept.Findings = append(kept.Findings, *f)
		worst, ended = model.Worse(worst, f.Severity), clock.Later(ended, f.Ended)
		if f.Ended.IsZero() {
			kept.Severity = model.Worse(kept.Severity, f.Severity)
		}
	}
	if kept.Findings == nil {
		return nil
	}
	kept.Owners, kept.Opened = tracker.Owners(kept.Findings), clock.Later(kept.Opened, kept.Since)
	if !kept.Findings[0].Ended.IsZero() {
		kept.Severity, kept.Outcome, kept.Closed = worst, model.OutcomeOf(kept.Findings), ended
	}
	return &kept
}

// closedAs returns a copy of an incident that has ended without a verdict.
func closedAs(incident *model.Incident, now time.Time, how model.Ending) *model.Incident {
	closed := *incident
	closed.Closed, closed.Findings = now, slices.Clone(incident.Findings)
	for f := range unresolved(&closed) {
		f.End(now, model.Outcome{Ending: how})
	}
	closed.Outcome = model.OutcomeOf(closed.Findings).Worse(model.Outcome{Ending: how})
	return &closed
}
