package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/model"
)

// clusterBlind reports that the cluster, or a part of it that every queue's rules need, cannot be seen.
func clusterBlind(w *Window) (v verdict) {
	if !w.up(sweepID) {
		problem := w.problem(sweepID)
		if problem == nil {
			return unknown
		}
		f := blind(w.clusterFinding(model.Blind), "cannot see the cluster", problem)
		f.Severity, f.For = model.Critical, min(f.For, time.Minute)
		f.Cause = "Until it can, no queue is being watched, and no incident resolves."
		if len(w.nodes) > 1 {
			f.Cause += " If requests time out, a node may be cut off: the others then hang for a minute or more."
		}
		return verdict{unknown: true, breaches: []model.Finding{f}}
	}
	for _, part := range []struct {
		name    string
		problem *model.Problem
	}{{"nodes", w.snapshot.NodesProblem}, {"topology", w.problem(topologyID)}} {
		if part.problem != nil {
			f := blind(w.clusterFinding(model.Blind), "cannot see the "+part.name, part.problem)
			f.Part = part.name
			v.breaches = append(v.breaches, f)
		}
	}
	return v
}

// vhostBlind reports a vhost whose queues the broker hides, which is not an empty one.
func vhostBlind(v *vhost) verdict {
	if !v.w.up(sweepID) || v.problem == nil {
		return verdict{unknown: !v.w.up(sweepID)}
	}
	f := blind(v.finding(v.w.defaults, model.Blind), "cannot see vhost "+v.name, v.problem)
	f.Severity = model.Warning
	return breach(f)
}

// appBlind reports an app whose metrics cannot be read, from some replicas or from all.
func appBlind(a *app) verdict {
	f := a.Contract.Finding(model.Blind, a.subject())
	f.Severity = atMost(f.Severity, model.Warning)
	switch problem := a.w.problem(a.id()); {
	case problem != nil:
		return breach(blind(f, "cannot see app "+a.Name, problem))
	case a.latest == nil:
		return unknown
	case a.latest.Problem != nil:
		return breach(blind(f, fmt.Sprintf("cannot see %d of the %d replicas of app %s", a.latest.Unreached, a.latest.Replicas, a.Name), a.latest.Problem))
	}
	return ok
}

func blind(f model.Finding, what string, why *model.Problem) model.Finding {
	f.Summary, f.Fix = "Thumper "+what+": "+why.Reason, why.Fix
	return f
}
