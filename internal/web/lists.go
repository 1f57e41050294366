package web

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

// Incident is an open incident. One alarm can explain thousands of others, so
// its lists are cut short, and the counts give their true lengths.
type Incident struct {
	// Key names it in an acknowledgement or a silence.
	Key string `json:"key"`
	model.Incident
	FindingCount int `json:"finding_count"`
	SymptomCount int `json:"symptom_count"`
}

func incidentOf(i *model.Incident) Incident {
	out := Incident{Key: i.Subject.Key(), Incident: *i, FindingCount: len(i.Findings), SymptomCount: len(i.Symptoms)}
	out.Findings, out.Symptoms = first(i.Findings, 20), first(i.Symptoms, 50)
	return out
}

func (f *filter) incident(i *model.Incident) bool {
	for n := range i.Findings {
		if f.finding(&i.Findings[n].Finding) {
			return true
		}
	}
	return false
}

// attention is lowest for the incidents that still need someone.
func attention(i *model.Incident) int {
	switch {
	case i.SilencedBy != nil:
		return 3
	case i.FoldedInto != nil:
		return 2
	case i.Acknowledged != nil:
		return 1
	}
	return 0
}

// openIncidents come worst first, then those that nobody has taken on, then newest first.
func (m *moment) openIncidents(f *filter) []*model.Incident {
	all := having(m.incidents, f.incident)
	slices.SortFunc(all, func(a, b *model.Incident) int {
		if order := cmp.Or(b.Severity.Rank()-a.Severity.Rank(), attention(a)-attention(b), b.Opened.Compare(a.Opened)); order != 0 {
			return order
		}
		return a.Subject.Compare(b.Subject)
	})
	return all
}

func (m *moment) incident(subjectKey string) *model.Incident {
	for i := range m.incidents {
		if m.incidents[i].Subject.Key() == subjectKey {
			return &m.incidents[i]
		}
	}
	return nil
}

func (m *moment) findings(f *filter) (all []*model.TrackedFinding) {
	for _, r := range m.reports {
		all = append(all, having(r.Findings, func(t *model.TrackedFinding) bool { return f.finding(&t.Finding) })...)
	}
	return all
}

func (m *moment) audit(f *filter) (all []*model.Finding) {
	for _, r := range m.reports {
		for _, finding := range r.Audit {
			if f.finding(finding) {
				all = append(all, finding)
			}
		}
	}
	return all
}

// silences of an owner include those that name no owner, which may cover anyone.
func (m *moment) silences(f *filter) []*model.Silence {
	return having(m.notifier.Silences, func(s *model.Silence) bool {
		return f.Owner == "" || len(s.Owners) == 0 || slices.Contains(s.Owners, f.Owner)
	})
}

func (m *moment) notifications(f *filter) []*model.Notification {
	return having(m.notifier.Recent, func(n *model.Notification) bool { return fits(f.Owner, n.Owner) })
}

func (m *moment) receivers(f *filter) []*model.ReceiverStatus {
	return having(m.notifier.Receivers, func(r *model.ReceiverStatus) bool { return fits(f.Owner, r.Owner) })
}

// Node is one node of one cluster.
type Node struct {
	Cluster string `json:"cluster"`
	model.Node
	State State `json:"state"`
	Stale bool  `json:"stale"`
}

func (m *moment) nodes(f *filter) []Node {
	var all []Node
	for _, r := range m.reports {
		if !fits(f.Cluster, r.Cluster) {
			continue
		}
		worst := map[string]State{}
		for i := range r.Findings {
			if t := &r.Findings[i]; t.Node != "" {
				worst[t.Node] = max(worst[t.Node], stateOf(t))
			}
		}
		for _, node := range r.Nodes {
			n := Node{Cluster: r.Cluster, Node: node, State: worst[node.Name], Stale: !m.fresh(r)}
			if n.Stale || !node.Running.Is(true) || !node.MemoryAlarm.Known || !node.DiskAlarm.Known {
				n.State = max(n.State, Unknown)
			}
			all = append(all, n)
		}
	}
	return all
}
