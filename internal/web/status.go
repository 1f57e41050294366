package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Status is the whole service in brief.
type Status struct {
	At time.Time `json:"at"`
	// OK means no open incident, nothing unseen, and no trouble with notifying.
	OK bool `json:"ok"`
	// Blind means that something cannot be seen, so there may be incidents that nobody knows of.
	Blind bool `json:"blind"`
	// Open counts incidents, and Critical those of them that are critical.
	Open     int `json:"open_incidents"`
	Critical int `json:"critical_incidents"`
	// Pending counts breaches that have not lasted long enough to fire.
	Pending  int             `json:"pending_findings"`
	Audit    int             `json:"audit_findings"`
	Silences int             `json:"silences"`
	Leader   bool            `json:"leader"`
	Clusters []ClusterStatus `json:"clusters"`
	// Problems are the first 50 things that keep Thumper from seeing or from notifying.
	Problems []Problem `json:"problems"`
}

// ClusterStatus is one cluster in brief.
type ClusterStatus struct {
	Name string `json:"name"`
	// Up is false while its numbers are stale or missing.
	Up        bool         `json:"up"`
	LastSweep time.Time    `json:"last_sweep,omitzero"`
	Broker    model.Broker `json:"broker"`
	Queues    int          `json:"queues"`
	Nodes     int          `json:"nodes"`
	// Unknown counts, by rule, the subjects that could not be judged.
	Unknown map[model.Rule]int `json:"unknown"`
}

// Problem is something that Thumper cannot see or do.
type Problem struct {
	// Cluster is empty for a problem with notifying.
	Cluster string `json:"cluster,omitempty"`
	What    string `json:"what"`
	model.Problem
}

// SourceStatus is the health of one source of one cluster.
type SourceStatus struct {
	Cluster string `json:"cluster"`
	model.SourceStatus
}

// Name is the source as people call it.
func (s SourceStatus) Name() string {
	if s.App != "" {
		return "app " + s.App
	}
	return string(s.Source)
}

// Condition is "up", "failing", "stale" or "waiting".
func (s SourceStatus) Condition() string {
	switch {
	case s.Up:
		return "up"
	case s.Problem != nil:
		return "failing"
	case s.LastSuccess.IsZero():
		return "waiting"
	}
	return "stale"
}

func sweepOf(r *model.Report) model.SourceStatus {
	for _, source := range r.Sources {
		if source.Source == model.SweepSource {
			return source
		}
	}
	return model.SourceStatus{Source: model.SweepSource}
}

// abandoned reports whether newer Reports are long overdue. A Report cannot say that of itself.
func (m *moment) abandoned(r *model.Report) bool {
	return r.Tried && m.now.Sub(r.At) > 3*sweepOf(r).Period+30*time.Second
}

func (m *moment) fresh(r *model.Report) bool { return r.Up && !m.abandoned(r) }

func (m *moment) sources(f *filter) []SourceStatus {
	var all []SourceStatus
	for _, r := range m.reports {
		for _, source := range r.Sources {
			source.Up = source.Up && !m.abandoned(r)
			if fits(f.Cluster, r.Cluster) {
				all = append(all, SourceStatus{r.Cluster, source})
			}
		}
	}
	return all
}

// status counts what is the owner's, or everyone's for "". What cannot be seen concerns every owner.
func (m *moment) status(owner string) Status {
	s := Status{At: m.now, Leader: m.notifier.Leader, Clusters: convert(m.reports, m.clusterStatus), Problems: []Problem{}}
	mine := &filter{Owner: owner}
	for i := range m.incidents {
		if incident := &m.incidents[i]; mine.incident(incident) {
			s.Open++
			if incident.Severity == model.Critical {
				s.Critical++
			}
		}
	}
	for _, r := range m.reports {
		for i := range r.Findings {
			if f := &r.Findings[i]; f.State == model.Pending && fits(owner, f.Owner) {
				s.Pending++
			}
		}
		for _, f := range r.Audit {
			if fits(owner, f.Owner) {
				s.Audit++
			}
		}
	}
	s.Silences = len(m.silences(mine))
	s.Problems = append(s.Problems, m.unseen()...)
	s.Blind = len(s.Problems) > 0
	s.Problems = first(append(s.Problems, m.undelivered(owner)...), 50)
	s.OK = s.Open == 0 && len(s.Problems) == 0
	return s
}

func (m *moment) clusterStatus(r *model.Report) ClusterStatus {
	c := ClusterStatus{
		Name: r.Cluster, Up: m.fresh(r), LastSweep: sweepOf(r).LastSuccess, Broker: r.Broker,
		Queues: len(r.Queues), Nodes: len(r.Nodes), Unknown: map[model.Rule]int{},
	}
	for rule := range model.AllRules.All() {
		if n := r.Unknown[rule]; n > 0 {
			c.Unknown[rule] = n
		}
	}
	return c
}

// unseen lists what cannot be seen, whole clusters first.
func (m *moment) unseen() []Problem {
	var whole, parts []Problem
	for _, cluster := range m.config.Clusters {
		if !slices.ContainsFunc(m.reports, func(r *model.Report) bool { return r.Cluster == cluster.Name }) {
			whole = append(whole, Problem{cluster.Name, "cluster", m.whyDown(model.SourceStatus{})})
		}
	}
	for _, r := range m.reports {
		if !m.fresh(r) {
			whole = append(whole, Problem{r.Cluster, "cluster", m.whyDown(sweepOf(r))})
			continue
		}
		told := map[model.Problem]bool{}
		for _, source := range r.Sources {
			if !source.Up {
				told[m.whyDown(source)] = true
				parts = append(parts, Problem{r.Cluster, SourceStatus{SourceStatus: source}.Name(), m.whyDown(source)})
			}
		}
		for _, problem := range r.Unseen {
			if !told[problem] {
				parts = append(parts, Problem{r.Cluster, "part", problem})
			}
		}
	}
	return append(whole, parts...)
}

func (m *moment) whyDown(source model.SourceStatus) model.Problem {
	switch {
	case source.Problem != nil:
		return *source.Problem
	case source.LastSuccess.IsZero():
		return model.Problem{Reason: "no answer yet"}
	}
	return model.Problem{Reason: "no answer for " + display.Duration(m.now.Sub(source.LastSuccess).Round(time.Second))}
}

func (m *moment) undelivered(owner string) []Problem {
	var all []Problem
	if reason := m.notifier.LedgerProblem; reason != "" {
		all = append(all, Problem{What: "ledger", Problem: model.Problem{Reason: reason}})
	}
	for _, r := range m.notifier.Receivers {
		if r.Problem != "" && fits(owner, r.Owner) {
			what := fmt.Sprintf("%s of %s", cmp.Or(r.Kind, "log"), r.Owner)
			all = append(all, Problem{What: what, Problem: model.Problem{Reason: r.Problem}})
		}
	}
	return all
}

// Title says in a few words what the problem is about.
func (p Problem) Title() string {
	switch {
	case p.What == "ledger":
		return "Cannot save the ledger"
	case p.Cluster == "":
		return "Cannot notify through " + p.What
	case p.What == "cluster":
		return "Cannot see cluster " + p.Cluster
	case p.What == "part":
		return "Cannot see part of " + p.Cluster
	}
	return fmt.Sprintf("Cannot see part of %s (%s)", p.Cluster, p.What)
}

// Headline is the status in one line. It says that all is well only if that is known.
func (s Status) Headline() string {
	switch {
	case s.Open > 0 && s.Critical > 0:
		return fmt.Sprintf("%s, %s critical", display.Plural(int64(s.Open), "open incident"), comma(s.Critical))
	case s.Open > 0:
		return display.Plural(int64(s.Open), "open incident")
	case s.Blind:
		return "Unknown: Thumper cannot see everything"
	case !s.OK:
		return "No open incidents, but notifying is in trouble"
	}
	return "No open incidents"
}
