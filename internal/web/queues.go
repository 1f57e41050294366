package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// row is a queue with its verdicts. It is small, because a request makes one for every queue.
type row struct {
	report *model.Report
	*model.QueueReport
	state           State
	stale           bool
	breached, audit model.RuleSet
}

// queueOf names the queue that a finding is about, if any.
func queueOf(f *model.Finding) model.QueueID {
	if f.Queue == "" && f.Subject.Kind == model.QueueSubject {
		return model.QueueID{Vhost: f.Subject.Vhost, Name: f.Subject.Name}
	}
	return model.QueueID{Vhost: f.Vhost, Name: f.Queue}
}

// judged gives each of some queues of a report its state.
func (m *moment) judged(r *model.Report, queues []*model.QueueReport) []row {
	rows, byID, stale := make([]row, len(queues)), make(map[model.QueueID]*row, len(queues)), !m.fresh(r)
	for i, q := range queues {
		rows[i] = row{report: r, QueueReport: q, stale: stale}
		if stale || !q.Stats.Ready.Known || q.Unknown&^model.AuditRules != 0 {
			rows[i].state = Unknown
		}
		byID[q.Profile.ID] = &rows[i]
	}
	for i := range r.Findings {
		if t := &r.Findings[i]; byID[queueOf(&t.Finding)] != nil {
			q := byID[queueOf(&t.Finding)]
			q.state, q.breached = max(q.state, stateOf(t)), q.breached|model.Rules(t.Rule)
		}
	}
	for _, f := range r.Audit {
		if q := byID[queueOf(f)]; q != nil {
			q.state, q.audit = max(q.state, AtRisk), q.audit|model.Rules(f.Rule)
		}
	}
	return rows
}

// rows are in the order of cluster, vhost and name.
func (m *moment) rows() []row {
	if len(m.reports) == 1 {
		return m.judged(m.reports[0], m.reports[0].Queues)
	}
	return slices.Concat(convert(m.reports, func(r *model.Report) []row { return m.judged(r, r.Queues) })...)
}

func (f *filter) queue(q *row) bool {
	p := q.Profile
	if f.Rule != "" {
		if rule, _ := model.ParseRule(f.Rule); !(q.breached | q.audit).Has(rule) {
			return false
		}
	}
	return fits(f.Owner, p.Contract.Owner) && fits(f.Cluster, q.report.Cluster) && fits(f.Vhost, p.ID.Vhost) &&
		fits(f.State, q.state.String()) && fits(f.Tier, p.Contract.Tier) && fits(f.Role, p.Role) &&
		(f.Contract == "" || p.HasContract == (f.Contract == "any")) && f.finds(p.ID.Name)
}

// pick filters and sorts rows. Keys are worked out once, not at each comparison.
func (f *filter) pick(rows []row) []*row {
	type keyed struct {
		// trouble is the owner's worst state, which brings the owners in trouble to the first page.
		trouble *State
		owner   string
		size    int64
		index   int
	}
	keys, troubles := make([]keyed, 0, len(rows)), map[string]*State{}
	for i := range rows {
		q := &rows[i]
		if !f.queue(q) {
			continue
		}
		key := keyed{index: i}
		switch f.Sort {
		case "", "owner":
			key.owner, key.size = q.Profile.Contract.Owner, int64(q.state)
		case "state":
			key.size = int64(q.state)
		case "ready":
			key.size = q.report.Ready(q.QueueReport).Or(-1)
		case "wait":
			key.size = int64(q.Wait.Or(-1))
		}
		key.trouble = troubles[key.owner]
		if key.trouble == nil {
			key.trouble = new(State)
			troubles[key.owner] = key.trouble
		}
		*key.trouble, keys = max(*key.trouble, q.state), append(keys, key)
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		return cmp.Or(cmp.Compare(*b.trouble, *a.trouble), strings.Compare(a.owner, b.owner), cmp.Compare(b.size, a.size), a.index-b.index)
	})
	return convert(keys, func(key keyed) *row { return &rows[key.index] })
}

// report finds a cluster's report. The name can be left out where there is only one.
func (m *moment) report(cluster string) (*model.Report, error) {
	if cluster == "" && len(m.reports) != 1 {
		return nil, invalid("say which cluster: %s", display.SomeOf(m.known("cluster"), 50))
	}
	for _, r := range m.reports {
		if fits(cluster, r.Cluster) {
			return r, nil
		}
	}
	return nil, refuse(http.StatusServiceUnavailable, "cluster %q has not been seen yet", cluster)
}

func (m *moment) queue(f *filter) (*row, error) {
	if f.Name == "" {
		return nil, invalid("name is required")
	}
	r, err := m.report(f.Cluster)
	if err != nil {
		return nil, err
	}
	id := model.QueueID{Vhost: cmp.Or(f.Vhost, "/"), Name: f.Name}
	switch q := r.Queue(id); {
	case q != nil:
		return &m.judged(r, []*model.QueueReport{q})[0], nil
	case !m.fresh(r):
		return nil, refuse(http.StatusServiceUnavailable, "cluster %q cannot be seen, so queue %q is unknown", r.Cluster, id.Name)
	}
	return nil, refuse(http.StatusNotFound, "no queue %q is watched in vhost %q of cluster %q", id.Name, id.Vhost, r.Cluster)
}

// Queue is one queue against its contract.
type Queue struct {
	Cluster string          `json:"cluster"`
	Vhost   string          `json:"vhost"`
	Name    string          `json:"name"`
	Type    model.QueueType `json:"type"`
	Role    model.Role      `json:"role"`
	Owner   string          `json:"owner"`
	Tier    model.Tier      `json:"tier"`
	// Contract is the file and line of its contract; empty if none covers it.
	Contract string `json:"contract"`
	State    State  `json:"state"`
	// Stale numbers are the last that were seen.
	Stale       bool                 `json:"stale"`
	Ready       model.Count          `json:"ready"`
	Unacked     model.Count          `json:"unacknowledged"`
	Consumers   model.Count          `json:"consumers"`
	Wait        model.Maybe[float64] `json:"wait_seconds"`
	WaitAtLeast bool                 `json:"wait_at_least"`
	Limits      model.Limits         `json:"limits"`
	// Breached, Audit and Unknown are names of rules.
	Breached []string `json:"breached"`
	Audit    []string `json:"audit"`
	Unknown  []string `json:"unknown"`
}

func (q *row) summary() Queue {
	p := q.Profile
	out := Queue{
		Cluster: q.report.Cluster, Vhost: p.ID.Vhost, Name: p.ID.Name, Type: p.Type, Role: p.Role,
		Owner: p.Contract.Owner, Tier: p.Contract.Tier, State: q.state, Stale: q.stale,
		Ready: q.report.Ready(q.QueueReport), Unacked: q.Stats.Unacked, Consumers: q.Stats.Consumers,
		Wait:        model.Maybe[float64]{Value: q.Wait.Value.Round(time.Millisecond).Seconds(), Known: q.Wait.Known},
		WaitAtLeast: q.WaitAtLeast, Limits: p.Limits(),
		Breached: q.breached.Names(), Audit: q.audit.Names(), Unknown: q.Unknown.Names(),
	}
	if p.HasContract {
		out.Contract = p.Contract.Source
	}
	return out
}
