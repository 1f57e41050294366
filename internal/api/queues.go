package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// Row is a queue with a summary of its findings. It is small, because a request makes one for every queue.
type Row struct {
	Report *model.Report
	*model.QueueReport
	State           wire.State
	Stale           bool
	Breached, Audit model.RuleSet
}

// Unjudged returns the rules that could not judge the queue, except audit rules.
func (q *Row) Unjudged() model.RuleSet { return q.Unknown &^ model.AuditRules }

// Rows returns all queues, in the order of cluster, vhost and name.
func (v *View) Rows() (rows []*Row) {
	for _, r := range v.Reports {
		rows = append(rows, v.rowsOf(r, r.Queues...)...)
	}
	return rows
}

func (v *View) rowsOf(r *model.Report, queues ...*model.QueueReport) []*Row {
	storage, rows := make([]Row, len(queues)), make([]*Row, len(queues))
	byID, stale := make(map[model.QueueID]*Row, len(queues)), !r.Fresh(v.Now)
	for i, q := range queues {
		storage[i] = Row{Report: r, QueueReport: q, Stale: stale}
		rows[i], byID[q.Profile.ID] = &storage[i], &storage[i]
		if stale || !q.Judged() {
			rows[i].State = wire.Unknown
		}
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		// The subject of a finding about a retry or dead-letter queue is its work queue, which is not healthy either.
		for _, id := range []model.QueueID{f.QueueID(), {Vhost: f.Subject.Vhost, Name: f.Subject.Name}} {
			if q := byID[id]; q != nil {
				q.State, q.Breached = max(q.State, stateOf(f)), q.Breached|model.Rules(f.Rule)
			}
		}
	}
	for _, f := range r.Audit {
		if q := byID[f.QueueID()]; q != nil {
			q.State, q.Audit = max(q.State, wire.AtRisk), q.Audit|model.Rules(f.Rule)
		}
	}
	return rows
}

// Select filters and sorts rows. It computes each row's sort key once, not at every comparison.
func (f *Filter) Select(rows []*Row) (selected []*Row) {
	type sortKey struct {
		// ownerState is the owner's worst state, which puts the owners with problems on the first page.
		ownerState wire.State
		owner      string
		value      int64
		name       string
		index      int
	}
	keys, worst := make([]sortKey, 0, len(rows)), map[string]wire.State{}
	for i, q := range rows {
		if !f.matchesQueue(q) {
			continue
		}
		key := sortKey{name: strings.ToLower(q.Profile.ID.Name), index: i}
		switch f.Sort {
		case "", "owner":
			key.owner, key.value = q.Profile.Contract.Owner, int64(q.State)
			worst[key.owner] = max(worst[key.owner], q.State)
		case "state":
			key.value = int64(q.State)
		case "ready":
			key.value = q.Report.Ready(q.QueueReport).Or(-1)
		case "wait":
			key.value = int64(q.Wait.Or(-1))
		}
		keys = append(keys, key)
	}
	for i := range keys {
		keys[i].ownerState = worst[keys[i].owner]
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		return cmp.Or(cmp.Compare(b.ownerState, a.ownerState), strings.Compare(a.owner, b.owner),
			cmp.Compare(b.value, a.value), strings.Compare(a.name, b.name), a.index-b.index)
	})
	for _, key := range keys {
		selected = append(selected, rows[key.index])
	}
	return selected
}

// Queue converts the row for a reply.
func (q *Row) Queue() wire.Queue {
	p := q.Profile
	out := wire.Queue{
		Cluster: q.Report.Cluster, Vhost: p.ID.Vhost, Name: p.ID.Name, Type: p.Type, Role: p.Role,
		Owner: p.Contract.Owner, Tier: p.Contract.Tier, State: q.State, Stale: q.Stale,
		Ready: q.Report.Ready(q.QueueReport), Unacked: q.Stats.Unacked, Depth: q.Report.Depth(q.QueueReport),
		Consumers: q.Stats.Consumers, Lag: q.Stats.Lag, WaitAtLeast: q.WaitAtLeast, Limits: p.Limits(),
		NotifyOff: p.Contract.NotifyOff,
		Breached:  q.Breached.Names(), Audit: q.Audit.Names(), Unknown: q.Unknown.Names(),
	}
	if q.Wait.Known {
		out.Wait = model.Some(q.Wait.Value.Round(time.Millisecond).Seconds())
	}
	if p.HasContract {
		out.Contract = p.Contract.Source
	}
	return out
}
