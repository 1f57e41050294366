package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

const maxProblems = 50

// Status counts what belongs to the owner, or to all owners for "". What cannot be seen affects every owner.
func (v *View) Status(owner string) wire.Status {
	f, problems := &Filter{Owner: owner}, v.unseenProblems()
	blind := len(problems) > 0
	problems = append(problems, v.notifierProblems(f)...)
	s := wire.Status{
		At: v.Now, Blind: blind, Leader: v.notifier.Leader, Silences: len(v.Silences(f)),
		Clusters: []wire.ClusterStatus{}, Problems: problems[:min(len(problems), maxProblems)],
	}
	for i := range v.incidents {
		if incident := &v.incidents[i]; f.matchesIncident(incident) {
			s.Open++
			switch severityFor(incident, owner) {
			case model.Critical:
				s.Critical++
			case model.Warning:
				s.Warning++
			}
		}
	}
	for _, r := range v.Reports {
		s.Clusters = append(s.Clusters, v.clusterStatus(r))
		// Every page shows these counts, so they do not build the lists.
		for i := range r.Findings {
			if r.Findings[i].State == model.Pending && matches(owner, r.Findings[i].Owner) {
				s.Pending++
			}
		}
		for _, q := range r.Queues {
			if (q.Gap || !q.Stats.Ready.Known) && q.Profile.HasContract && matches(owner, q.Profile.Contract.Owner) {
				s.Unjudged++
			}
		}
		s.Audit += auditgroup.Count(r.Audit, owner)
	}
	s.OK = s.Open == 0 && s.Unjudged == 0 && len(problems) == 0
	return s
}

// severityFor leaves out the findings of other owners, unless owner is "".
func severityFor(i *model.Incident, owner string) model.Severity {
	if owner == "" {
		return i.Severity
	}
	worst := model.Info
	for n := range i.Findings {
		if f := &i.Findings[n]; f.Owner == owner && f.Ended.IsZero() && f.Severity.Rank() > worst.Rank() {
			worst = f.Severity
		}
	}
	return worst
}

func (v *View) clusterStatus(r *model.Report) wire.ClusterStatus {
	c := wire.ClusterStatus{
		Name: r.Cluster, Up: r.Fresh(v.Now), LastSweep: r.Sweep().LastSuccess, Broker: r.Broker,
		Queues: len(r.Queues), Nodes: len(r.Nodes), Unknown: map[model.Rule]int{},
	}
	for rule, n := range r.Unknown {
		if n > 0 {
			c.Unknown[model.Rule(rule)] = n
		}
	}
	return c
}

// unseenProblems lists what cannot be seen, whole clusters first. It never returns nil, which JSON would write as null.
func (v *View) unseenProblems() []wire.Problem {
	whole, parts := []wire.Problem{}, []wire.Problem{}
	for _, c := range v.Config.Clusters {
		if !slices.ContainsFunc(v.Reports, func(r *model.Report) bool { return r.Cluster == c.Name }) {
			whole = append(whole, wire.Problem{Cluster: c.Name, What: wire.WholeCluster, Problem: noAnswerYet})
		}
	}
	for _, r := range v.Reports {
		if !r.Fresh(v.Now) {
			whole = append(whole, wire.Problem{Cluster: r.Cluster, What: wire.WholeCluster, Problem: v.whyDown(r.Sweep())})
			continue
		}
		listed := map[model.Problem]bool{}
		for _, source := range r.Sources {
			if !source.Up {
				name, problem := wire.SourceStatus{SourceStatus: source}.Title(), v.whyDown(source)
				listed[problem] = true
				parts = append(parts, wire.Problem{Cluster: r.Cluster, What: name, Problem: problem})
			}
		}
		for _, problem := range r.Unseen {
			if !listed[problem] {
				listed[problem] = true
				parts = append(parts, wire.Problem{Cluster: r.Cluster, What: wire.PartOfCluster, Problem: problem})
			}
		}
		parts = append(parts, v.blindProblems(r, listed)...)
	}
	return append(whole, parts...)
}

// blindProblems lists the current blind findings, except those whose reason is listed already.
func (v *View) blindProblems(r *model.Report, listed map[model.Problem]bool) (problems []wire.Problem) {
findings:
	for i := range r.Findings {
		f := &r.Findings[i]
		// Other owners get a copy of some findings about the cluster.
		isCopy := f.Subject.Kind == model.ClusterSubject && f.Owner != v.Config.Routing.DefaultOwner
		if f.Rule != model.Blind || f.Clearing || isCopy {
			continue
		}
		for problem := range listed {
			if strings.HasSuffix(f.Summary, problem.Reason) {
				continue findings
			}
		}
		problem := model.Problem{Reason: f.Summary, Fix: f.Fix}
		problems = append(problems, wire.Problem{Cluster: r.Cluster, What: wire.PartOfCluster, Problem: problem})
	}
	return problems
}

var noAnswerYet = model.Problem{Reason: "no answer yet"}

func (v *View) whyDown(source model.SourceStatus) model.Problem {
	switch {
	case source.Problem != nil:
		return *source.Problem
	case source.LastSuccess.IsZero():
		return noAnswerYet
	}
	return model.Problem{Reason: "no answer for " + v.Since(source.LastSuccess)}
}

func (v *View) notifierProblems(f *Filter) (all []wire.Problem) {
	if reason := v.notifier.LedgerProblem; reason != "" {
		all = append(all, wire.Problem{What: wire.Ledger, Problem: model.Problem{Reason: reason}})
	}
	if reason := v.notifier.HistoryProblem; reason != "" {
		all = append(all, wire.Problem{What: wire.History, Problem: model.Problem{Reason: reason}})
	}
	for _, r := range v.Receivers(f) {
		if r.Problem != "" {
			what := fmt.Sprintf("%s of %s", cmp.Or(r.Kind, "log"), r.Owner)
			all = append(all, wire.Problem{What: what, Problem: model.Problem{Reason: r.Problem}})
		}
	}
	return all
}
