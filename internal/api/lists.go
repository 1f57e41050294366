package api

import (
	"cmp"
	"iter"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// Incidents returns the open incidents: worst first, then those that nobody is working on, then newest first.
func (v *View) Incidents(f *Filter) (all []*model.Incident) {
	for i := range v.incidents {
		if f.matchesIncident(&v.incidents[i]) {
			all = append(all, &v.incidents[i])
		}
	}
	slices.SortFunc(all, func(a, b *model.Incident) int {
		handled := handledRank(a, f.Owner) - handledRank(b, f.Owner)
		order := cmp.Or(b.Severity.Rank()-a.Severity.Rank(), handled, b.Opened.Compare(a.Opened))
		if order != 0 {
			return order
		}
		return a.Subject.Compare(b.Subject)
	})
	return all
}

// IncidentStates returns, by owner, the state of the worst finding that is open in an incident.
func (v *View) IncidentStates() map[string]wire.State {
	worst := map[string]wire.State{}
	for i := range v.incidents {
		for n := range v.incidents[i].Findings {
			if f := &v.incidents[i].Findings[n]; f.Ended.IsZero() {
				worst[f.Owner] = max(worst[f.Owner], stateOf(f))
			}
		}
	}
	return worst
}

// handledRank is 0 for an incident that still needs someone, and higher the less attention it needs.
// If owner is not empty, that owner's acknowledgement is enough.
func handledRank(i *model.Incident, owner string) int {
	_, byOwner := i.Acknowledgements[owner]
	switch {
	case i.SilencedBy != nil:
		return 3
	case i.FoldedInto != nil:
		return 2
	case i.Acknowledged != nil || byOwner:
		return 1
	}
	return 0
}

func (v *View) incident(subjectKey string) *model.Incident {
	for i := range v.incidents {
		if v.incidents[i].Subject.Key() == subjectKey {
			return &v.incidents[i]
		}
	}
	return nil
}

// symptomsOf yields the open incidents that are folded into the cause.
func (v *View) symptomsOf(cause model.Subject) iter.Seq[*model.Incident] {
	return func(yield func(*model.Incident) bool) {
		for i := range v.incidents {
			if in := &v.incidents[i]; in.FoldedInto != nil && *in.FoldedInto == cause && !yield(in) {
				return
			}
		}
	}
}

// Findings returns the pending and firing findings.
func (v *View) Findings(f *Filter) (all []*model.TrackedFinding) {
	for _, r := range v.Reports {
		findings := v.withMessageIDs(r.Findings)
		for i := range findings {
			if f.matchesFinding(&findings[i].Finding) {
				all = append(all, &findings[i])
			}
		}
	}
	return all
}

// PendingFindings returns the findings that have not lasted long enough to fire.
func (v *View) PendingFindings(f *Filter) []*model.TrackedFinding {
	return slices.DeleteFunc(v.Findings(f), func(t *model.TrackedFinding) bool { return t.State != model.Pending })
}

// Audit returns the audit findings that match, grouped by cause.
func (v *View) Audit(f *Filter) []auditgroup.Group {
	var all []*model.Finding
	for _, r := range v.Reports {
		all = append(all, r.Audit...)
	}
	return auditgroup.ByCause(slices.DeleteFunc(all, func(x *model.Finding) bool { return !f.matchesFinding(x) }))
}

// maxAuditQueues limits the queues that the API lists for one audit finding.
const maxAuditQueues = 50

// auditFinding is a group as the API shows it. The fields about a queue are those of the first one.
type auditFinding struct {
	model.Finding
	Queues     []auditgroup.Queue `json:"queues"`
	QueueCount int                `json:"queue_count"`
}

func newAuditFinding(g auditgroup.Group) auditFinding {
	queues := g.Queues()
	return auditFinding{g.Finding(), queues[:min(len(queues), maxAuditQueues)], len(queues)}
}

// Silences returns the owner's silences, and those without an owner, which can cover anyone.
func (v *View) Silences(f *Filter) []model.Silence {
	return slices.DeleteFunc(slices.Clone(v.notifier.Silences), func(s model.Silence) bool {
		return f.Owner != "" && len(s.Owners) > 0 && !slices.Contains(s.Owners, f.Owner)
	})
}

// SilenceOf returns a silence that covers the finding now, or nil.
func (v *View) SilenceOf(f *model.Finding) *model.Silence {
	for i := range v.notifier.Silences {
		if s := &v.notifier.Silences[i]; !v.Now.Before(s.Starts) && v.Now.Before(s.Ends) && s.Match(f) {
			return s
		}
	}
	return nil
}

// Receivers returns the delivery status of each receiver.
func (v *View) Receivers(f *Filter) []model.ReceiverStatus {
	otherOwner := func(r model.ReceiverStatus) bool { return !matches(f.Owner, r.Owner) }
	return slices.DeleteFunc(slices.Clone(v.notifier.Receivers), otherOwner)
}

// Sources returns the health of each source.
func (v *View) Sources(f *Filter) (all []wire.SourceStatus) {
	for _, r := range v.Reports {
		for _, source := range r.Sources {
			source.Up = source.Up && !r.Overdue(v.Now)
			if matches(f.Cluster, r.Cluster) {
				all = append(all, wire.SourceStatus{Cluster: r.Cluster, SourceStatus: source})
			}
		}
	}
	return all
}

// Node is one node of one cluster.
type Node struct {
	Cluster string `json:"cluster"`
	model.Node
	State wire.State `json:"state"`
	Stale bool       `json:"stale"`
}

// Nodes returns the nodes, each with the state of its worst finding.
func (v *View) Nodes(f *Filter) (all []Node) {
	for _, r := range v.Reports {
		if !matches(f.Cluster, r.Cluster) {
			continue
		}
		worst := map[string]wire.State{}
		for i := range r.Findings {
			if t := &r.Findings[i]; t.Node != "" {
				worst[t.Node] = max(worst[t.Node], stateOf(t))
			}
		}
		for _, node := range r.Nodes {
			n := Node{Cluster: r.Cluster, Node: node, State: worst[node.Name], Stale: !r.Fresh(v.Now)}
			if n.Stale || !node.Running.Is(true) || !node.MemoryAlarm.Known || !node.DiskAlarm.Known {
				n.State = max(n.State, wire.Unknown)
			}
			all = append(all, n)
		}
	}
	return all
}

func stateOf(t *model.TrackedFinding) wire.State {
	switch {
	case t.State == model.Pending:
		return wire.Pending
	case t.Severity == model.Critical:
		return wire.Critical
	case t.Severity == model.Info:
		return wire.Info
	}
	return wire.Warning
}

// withMessageIDs adds them to the causes of the caller's own findings. Nobody else may see them.
func (v *View) withMessageIDs(findings []model.TrackedFinding) []model.TrackedFinding {
	shows := func(f model.TrackedFinding) bool { return len(f.MessageIDs) > 0 && v.Caller.MayActFor(f.Owner) }
	if v.Caller == nil || !slices.ContainsFunc(findings, shows) {
		return findings
	}
	findings = slices.Clone(findings)
	for i := range findings {
		if f := &findings[i]; shows(*f) {
			f.Cause = display.CauseWithIDs(&f.Finding)
		}
	}
	return findings
}
