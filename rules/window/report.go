package window

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// UpdateQueueReports builds the list of queues for the next Reports. Call it after the rules have judged a sweep or
// an inventory. A queue keeps its report if nothing in it has changed, and all keep theirs while the sweep is down.
func (w *Window) UpdateQueueReports() {
	w.contractStates.counted = false
	if !w.Sweep.Up {
		return
	}
	w.queueReports = make([]*model.QueueReport, len(w.Queues))
	for i, q := range w.Queues {
		r, unknown := q.report, q.Unknown|q.Group.auditUnknown
		stats, gap := q.Stats, !q.UnjudgedSince.IsZero()
		stats.Consumers = q.reportedConsumers()
		wait := model.Maybe[time.Duration]{}
		if q.Wait.Known {
			wait = model.Some(q.Wait.Min)
		}
		if r == nil || r.Profile != q.Profile || r.Stats != stats || r.Unknown != unknown || r.Gap != gap ||
			r.Wait != wait || r.WaitAtLeast != q.Wait.AtLeast() || r.Account != q.Account() ||
			r.DeadLetters != q.deadLetters {
			q.report = &model.QueueReport{
				Profile: q.Profile, Stats: stats, Wait: wait, WaitAtLeast: q.Wait.AtLeast(),
				History: slices.Clip(q.History), Lags: slices.Clip(q.Stream.lagHistory()), Unknown: unknown, Gap: gap,
				Account: q.Account(), DeadLetters: q.deadLetters,
			}
		}
		w.queueReports[i] = q.report
	}
	w.deletedReports = nil
	for _, deleted := range w.Deleted {
		for _, q := range deleted {
			if q.account.Lost() > 0 && w.byID[q.ID] == nil {
				w.deletedReports = append(w.deletedReports, &model.QueueReport{Profile: q.Profile, Account: q.Account()})
			}
		}
	}
	slices.SortFunc(w.deletedReports, func(a, b *model.QueueReport) int { return a.Profile.ID.Compare(b.Profile.ID) })
}

// Report returns a Report without findings and incidents.
func (w *Window) Report() *model.Report {
	r := &model.Report{
		Cluster: w.Cluster.Name, At: w.Now, Up: w.Sweep.Up, Tried: w.Sweep.Tried(), Sweeps: w.sweeps,
		Inventory: w.Inventory, Queues: w.queueReports, Deleted: w.deletedReports, Unknown: w.Unknown,
		Probed: make(map[model.QueueID]int64, len(w.probed)),
	}
	for _, s := range []*Source{&w.Sweep, &w.pluginSource, &w.TopologySource, &w.alarmsSource, &w.probeSource} {
		if s.inUse() {
			r.Sources = append(r.Sources, s.SourceStatus)
		}
	}
	for _, a := range w.Apps {
		r.Sources = append(r.Sources, a.Source.SourceStatus)
	}
	for _, q := range w.probed {
		if q.Probed() {
			r.Probed[q.ID] = q.probe.Ready
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Nodes)) {
		n := w.Nodes[name]
		node := n.Node
		node.MemoryAlarm, node.DiskAlarm = n.Alarm(model.MemoryAlarm), n.Alarm(model.DiskAlarm)
		r.Nodes = append(r.Nodes, node)
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.Tapped), model.QueueID.Compare) {
		r.Taps = append(r.Taps, w.Tapped[id].tapReport())
	}
	if w.Snapshot != nil {
		r.Broker, r.Plugin, r.Unseen = w.Snapshot.Broker, w.Snapshot.Plugin, w.unseen(r.Taps)
	}
	return r
}

// RatesProblem is the problem of a broker that keeps no counters.
var RatesProblem = model.Problem{
	Reason: "management.rates_mode is none, so the queues have no counters",
	Fix:    "Set management.rates_mode to basic in rabbitmq.conf, and restart the nodes.",
}

// Listing is a part of the cluster that is read by requests of its own. Problem is nil while those work.
type Listing struct {
	Name    string
	Problem *model.Problem
}

// OptionalListings are those that can fail without failing their source. There must be a snapshot.
func (w *Window) OptionalListings() []Listing {
	s, t := w.Snapshot, cmp.Or(w.Topology, &model.Topology{})
	return []Listing{
		{"overview", s.OverviewProblem}, {"list of vhosts", s.VhostsProblem}, {"nodes", s.NodesProblem},
		{"consumers and channels", t.ClientsProblem}, {"shovels and federation links", t.LinksProblem},
	}
}

func (w *Window) unseen(taps []model.TapReport) (problems []model.Problem) {
	snapshot := w.Snapshot
	for _, v := range snapshot.Vhosts {
		if v.Problem != nil {
			problems = append(problems, *v.Problem)
		}
	}
	for _, listing := range w.OptionalListings() {
		if listing.Problem != nil {
			problems = append(problems, *listing.Problem)
		}
	}
	if snapshot.LacksStatistics() {
		problems = append(problems, w.StatisticsProblem())
	} else if snapshot.Broker.RatesOff {
		problems = append(problems, RatesProblem)
	}
	for _, tap := range taps {
		if tap.Problem != nil {
			reason := tap.Queue.Name + " has no tap, so it is polled: " + tap.Problem.Reason
			problems = append(problems, model.Problem{Reason: reason, Fix: tap.Problem.Fix})
		}
	}
	return problems
}
