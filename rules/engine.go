package rules

import (
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/rules/window"
)

// sweepRules are the rules that judge a queue subject at each sweep.
var sweepRules = func() model.RuleSet {
	names := model.Rules(model.QueueMissing)
	for _, r := range queueRules {
		names |= model.Rules(r.name)
	}
	return names
}()

type engine struct {
	*window.Window
	send func(model.Judgement)
	// unknownCounts, if set, counts the subjects that each rule could not judge.
	unknownCounts *[model.RuleCount]int
}

// Judge runs the rules on the subjects that have changed, and passes each judgement to emit.
func Judge(w *window.Window, change window.Change, emit func(model.Judgement)) {
	e := engine{Window: w, send: emit}
	if change.Inventory {
		e.audit()
	}
	if change.Sweep {
		e.sweep()
	} else if change.Cluster {
		e.cluster()
	}
	if change.Alarms {
		e.nodes(alarmRules)
	}
	for _, g := range change.Probed {
		e.group(g, probeRules)
	}
	for _, g := range change.Tapped {
		e.group(g, tapRules)
	}
	for _, a := range change.Apps {
		j := model.Judgement{Subject: a.Subject(), Judged: model.AllRules, StaleAfter: a.Source.StaleAfter()}
		run(&j, appRules, a, a.Contract.Disable)
		emit(j)
	}
}

// run adds the verdicts on one thing to j, and returns the rules that were unknown.
func run[T any](j *model.Judgement, rules []rule[T], thing T, skipped model.RuleSet) (unknown model.RuleSet) {
	wanted := j.Judged &^ skipped
	for _, r := range rules {
		if wanted.Has(r.name) {
			v := r.judge(thing)
			j.Breaches = append(j.Breaches, v.breaches...)
			if v.unknown {
				unknown |= model.Rules(r.name)
			}
		}
	}
	j.Unknown |= unknown
	return unknown
}

func (e engine) judgement(subject model.Subject, rules model.RuleSet) model.Judgement {
	return model.Judgement{Subject: subject, Judged: rules, StaleAfter: e.Sweep.StaleAfter()}
}

func (e engine) emit(j model.Judgement) {
	if e.unknownCounts != nil {
		for r := range j.Unknown.All() {
			e.unknownCounts[r]++
		}
	}
	e.send(j)
}

func (e engine) audit() {
	facts := audit.Facts{Inventory: e.Inventory, Snapshot: e.Snapshot, Topology: e.Topology}
	for _, a := range e.Apps {
		for _, t := range a.Targets(window.AllRecent) {
			facts.Publishers = append(facts.Publishers, audit.Publisher{App: &a.App, Publishing: t.Publishing})
		}
	}
	e.AuditUnknown, e.unknownCounts = [model.RuleCount]int{}, &e.AuditUnknown
	audit.Judge(facts, func(j model.Judgement) {
		g := e.Groups[j.Subject]
		if g != nil {
			g.RecordAudit(&j)
		}
		if g != nil && g.Path != nil { // pathRules report it instead, at each sweep
			j.Judged &^= model.Rules(model.NoDeadLetterPath)
			j.Breaches = slices.DeleteFunc(j.Breaches, func(f model.Finding) bool { return f.Rule == model.NoDeadLetterPath })
		}
		e.emit(j)
	})
}

func (e engine) sweep() {
	e.Unknown, e.unknownCounts = e.AuditUnknown, &e.Unknown
	e.cluster()
	e.nodes(model.AllRules)
	for _, v := range e.Vhosts {
		j := e.judgement(e.Subject(model.VhostSubject, v.Name), model.AllRules)
		run(&j, vhostRules, v, e.Contracts.Defaults.Disable)
		e.emit(j)
	}
	for _, q := range e.Queues {
		if q == q.Group.Queues[0] {
			e.group(q.Group, sweepRules)
		}
	}
	for subject, missing := range e.Missing {
		if e.Groups[subject] != nil {
			continue
		}
		j := e.judgement(subject, model.AllRules)
		if e.Sweep.Up && !e.Hidden(missing.ID.Vhost) {
			run(&j, missingQueueRules, missing, missing.Contract.Disable)
		} else {
			j.Unknown = sweepRules | model.AuditRules // the queue may still exist, and still be in breach
		}
		e.emit(j)
	}
}

func (e engine) cluster() {
	j := e.judgement(e.Subject(model.ClusterSubject, e.Cluster.Name), model.AllRules)
	run(&j, clusterRules, e.Window, e.Contracts.Defaults.Disable)
	e.emit(j)
}

func (e engine) nodes(rules model.RuleSet) {
	for _, n := range e.Nodes {
		j := e.judgement(e.Subject(model.NodeSubject, n.Name), rules)
		run(&j, nodeRules, n, e.Contracts.Defaults.Disable)
		e.emit(j)
	}
}

func (e engine) group(g *window.Group, rules model.RuleSet) {
	j := e.judgement(g.Subject, rules)
	topologyFailing := e.TopologySource.Problem != nil
	for _, q := range g.Queues {
		var postponed model.RuleSet
		if q.AwaitsTopology() && !topologyFailing {
			postponed = rules &^ model.Rules(model.QueueMissing)
			if q.Stats.Down() { // this needs no topology, and the broker may have none until the queue is back
				postponed &^= model.Rules(model.QueueDown)
			}
		}
		j.Unknown |= postponed
		q.Unknown = q.Unknown&^rules | postponed | run(&j, queueRules, q, q.Contract.Disable|postponed)
	}
	if topologyFailing {
		keepUnresolvedUnknown(g, &j)
	}
	if g.Path != nil && rules == sweepRules {
		j.Judged |= model.Rules(model.NoDeadLetterPath)
		run(&j, pathRules, g, 0)
	}
	e.emit(j)
}

// keepUnresolvedUnknown is for queues that are judged by their names and arguments, because there is no topology.
// Such a verdict may raise a finding and end it again, but it may not end a finding that was raised with a topology.
func keepUnresolvedUnknown(g *window.Group, j *model.Judgement) {
	for _, q := range g.Queues {
		if !q.AwaitsTopology() {
			continue
		}
		for i := range j.Breaches {
			q.BreachedUnresolved |= model.Rules(j.Breaches[i].Rule)
		}
		uncertain := j.Judged & topologyRules &^ q.BreachedUnresolved &^ q.Contract.Disable
		j.Unknown, q.Unknown = j.Unknown|uncertain, q.Unknown|uncertain
	}
}
