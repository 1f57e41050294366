package rules

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Report fills in what the window knows. The queues are listed anew only with
// relist; otherwise those already in r stay.
func (w *Window) Report(r *model.Report, relist bool) {
	r.Cluster, r.At, r.Inventory, r.Unknown = w.cluster.Name, w.clock.now, w.estate, w.unknown
	r.Up, r.Tried = w.up(sweepID), w.up(sweepID) || w.problem(sweepID) != nil
	r.Sources = w.reportSources()
	if relist && r.Up {
		r.Queues, w.probed, w.tapped = make([]*model.QueueReport, len(w.ordered)), nil, nil
		for i, q := range w.ordered {
			r.Queues[i] = q.reported()
			if !q.liveAt.IsZero() {
				w.probed = append(w.probed, q)
			}
			if q.tap != nil || q.NoTapReason != "" {
				w.tapped = append(w.tapped, q)
			}
		}
	}
	r.Probed = make(map[model.QueueID]int64, len(w.probed))
	for _, q := range w.probed {
		if q.probed() {
			r.Probed[q.ID] = q.live.Ready
		}
	}
	r.Taps, r.Nodes, r.Unseen = w.reportTaps(), w.reportNodes(), w.unseen()
	if w.snapshot != nil {
		r.Broker = w.snapshot.Broker
	}
}

// reported is the queue's last report, unless something in it has changed.
func (q *queue) reported() *model.QueueReport {
	unknowns := q.unknown | q.group.auditUnknown
	if r := q.report; r == nil || r.Profile != q.Profile || r.Stats != q.stats || r.Wait != q.wait.Maybe || r.WaitAtLeast != q.wait.atLeast || r.Unknown != unknowns {
		q.report = &model.QueueReport{
			Profile: q.Profile, Stats: q.stats, Wait: q.wait.Maybe, WaitAtLeast: q.wait.atLeast,
			History: slices.Clip(q.history), Unknown: unknowns,
		}
	}
	return q.report
}

func (w *Window) reportSources() (sources []model.SourceStatus) {
	ids := []sourceID{sweepID, topologyID, alarmsID, liveID}
	for _, a := range w.apps {
		ids = append(ids, a.id())
	}
	for _, id := range ids {
		if s := w.sources[id]; s != nil {
			sources = append(sources, s.SourceStatus)
		}
	}
	return sources
}

func (w *Window) reportNodes() (nodes []model.Node) {
	for _, n := range w.nodes {
		shown := n.Node
		shown.MemoryAlarm, shown.DiskAlarm = n.alarmed(model.MemoryAlarm), n.alarmed(model.DiskAlarm)
		nodes = append(nodes, shown)
	}
	slices.SortFunc(nodes, func(a, b model.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func (w *Window) reportTaps() (taps []model.TapReport) {
	for _, q := range w.tapped {
		report := model.TapReport{Queue: q.ID, Problem: q.tapProblem()}
		if q.tap != nil {
			report.Totals = slices.Clone(q.tap.totals)
		}
		taps = append(taps, report)
	}
	return taps
}

func (w *Window) unseen() (problems []model.Problem) {
	if w.snapshot == nil {
		return nil
	}
	for _, v := range w.snapshot.Vhosts {
		if v.Problem != nil {
			problems = append(problems, *v.Problem)
		}
	}
	if w.snapshot.NodesProblem != nil {
		problems = append(problems, *w.snapshot.NodesProblem)
	}
	if w.snapshot.Broker.StatsOff {
		problems = append(problems, model.Problem{
			Reason: "the broker's statistics are off, so there are no counters, consumers or node resources, and the rules that need them are unknown",
			Fix:    "Remove management_agent.disable_metrics_collector and management.disable_stats from rabbitmq.conf.",
		})
	}
	for _, q := range w.tapped {
		if p := q.tapProblem(); p != nil {
			problems = append(problems, model.Problem{Reason: q.ID.Name + " has no tap, so it is polled: " + p.Reason, Fix: p.Fix})
		}
	}
	return problems
}
