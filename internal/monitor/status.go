package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Config returns the running config.
func (m *Monitor) Config() *config.Config { return m.state.Load().config }

// Reloads returns the results of the reloads so far.
func (m *Monitor) Reloads() model.Reloads { return m.state.Load().reloads }

// Reports returns each cluster's latest Report, in the config's order.
func (m *Monitor) Reports() []*model.Report {
	watchers := m.state.Load().watchers
	reports := make([]*model.Report, len(watchers))
	for i, w := range watchers {
		reports[i] = w.report.Load()
	}
	return reports
}

// Incidents returns the open incidents, worst first, with their acknowledgements and silences.
func (m *Monitor) Incidents() []model.Incident {
	all := slices.Clone(m.state.Load().incidents)
	for _, r := range m.Reports() {
		all = append(all, r.Incidents...)
	}
	slices.SortStableFunc(all, func(a, b model.Incident) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return m.options.Notifier.Annotate(all)
}

// Ready reports whether every cluster has been tried.
func (m *Monitor) Ready() bool { return m.every(func(r *model.Report) bool { return r.Tried }) }

// Watching reports whether every cluster's sweeps succeed, and its loop still judges them.
func (m *Monitor) Watching() bool {
	return m.every(func(r *model.Report) bool { return r.Fresh(time.Now()) })
}

// Visibility returns which clusters this replica can see, and which it cannot.
func (m *Monitor) Visibility() store.Visibility {
	v := store.Visibility{Sweeps: map[string]int64{}}
	for _, r := range m.Reports() {
		if r.Fresh(time.Now()) {
			v.Sweeps[r.Cluster] = r.Sweeps
		} else if r.Tried {
			v.Blind = append(v.Blind, r.Cluster)
		}
	}
	return v
}

func (m *Monitor) every(condition func(*model.Report) bool) bool {
	reports := m.Reports()
	return len(reports) > 0 && !slices.ContainsFunc(reports, func(r *model.Report) bool { return !condition(r) })
}
