package rules

import (
	"cmp"
	"slices"
	"time"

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
		run(e, &j, appRules, a, &a.Validity, a.Contract.Disable)
		e.emit(j)
	}
}

// run adds the verdicts on one thing to j, and returns the rules that were unknown.
// input is the validity of the thing's data.
func run[T any](
	e engine, j *model.Judgement, rules []rule[T], thing T, input *window.Validity, skipped model.RuleSet,
) (unknown model.RuleSet) {
	wanted := j.Judged &^ skipped
	for _, r := range rules {
		if !wanted.Has(r.name) {
			continue
		}
		v := r.judge(thing)
		for _, f := range v.breaches {
			if confirmed := e.Confirmed(f.Overdue); confirmed < f.Overdue {
				f.Overdue, f.OwnClock = confirmed, true
			}
			j.Breaches = append(j.Breaches, f)
		}
		if v.unknown {
			unknown |= model.Rules(r.name)
		} else if r.lookback != current && !v.certain {
			since := cmp.Or(v.input, input).ValidSince
			if e.Since(since) < cmp.Or(v.lookback, r.lookback) {
				markPartial(j, model.Rules(r.name), since)
			}
		}
	}
	j.Unknown |= unknown
	return unknown
}

func markPartial(j *model.Judgement, rules model.RuleSet, validSince time.Time) {
	j.Partial |= rules
	if validSince.After(j.ValidSince) {
		j.ValidSince = validSince
	}
}

func (e engine) judgement(subject model.Subject, rules model.RuleSet) model.Judgement {
	return model.Judgement{Subject: subject, Judged: rules, StaleAfter: e.Sweep.StaleAfter()}
}

func (e engine) emit(j model.Judgement) {
	if e.unknownCounts != nil {
		for r := range (j.Unknown | j.Partial).All() {
			e.unknownCounts[r]++
		}
	}
	j.ApplyRuleSettings()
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
	clear(e.Gaps)
	e.nodes(model.AllRules)
	for _, v := range e.Vhosts {
		j := e.judgement(e.Subject(model.VhostSubject, v.Name), model.AllRules)
		run(e, &j, vhostRules, v, &v.Validity, e.Contracts.Defaults.Disable)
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
			run(e, &j, missingQueueRules, missing, &e.Validity, missing.Contract.Disable)
		} else {
			j.Unknown = sweepRules | model.AuditRules // the queue may still exist, and still be in breach
		}
		e.deletedQueues(&j)
		e.emit(j)
	}
	for subject := range e.Deleted {
		if _, missing := e.Missing[subject]; !missing && e.Groups[subject] == nil {
			j := e.judgement(subject, model.AllRules)
			e.deletedQueues(&j)
			e.emit(j)
		}
	}
	j := e.judgement(restartSubject(e.Window), model.AllRules)
	run(e, &j, restartRules, e.Window, &e.Validity, e.Contracts.Defaults.Disable)
	e.emit(j)
	e.cluster() // last, because it reports the queues that could not be judged
}

// deletedQueues adds what the subject's deleted queues have lost.
func (e engine) deletedQueues(j *model.Judgement) {
	for _, q := range e.Deleted[j.Subject] {
		run(e, j, deletedQueueRules, q, &q.Validity, q.Contract.Disable)
		j.Stuck |= awaitingAccount(q)
	}
}

func (e engine) cluster() {
	j := e.judgement(e.Subject(model.ClusterSubject, e.Cluster.Name), model.AllRules)
	run(e, &j, clusterRules, e.Window, &e.Validity, e.Contracts.Defaults.Disable)
	e.emit(j)
}

func (e engine) nodes(rules model.RuleSet) {
	for _, n := range e.Nodes {
		j := e.judgement(e.Subject(model.NodeSubject, n.Name), rules)
		run(e, &j, nodeRules, n, &n.Validity, e.Contracts.Defaults.Disable)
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
		others := j.Partial
		j.Partial = 0
		unknown := postponed | run(e, &j, queueRules, q, &q.Validity, q.Contract.Disable|postponed)
		if q.AwaitsTopology() && topologyFailing { // it is judged by its name and arguments alone
			markPartial(&j, rules&topologyRules&^q.Contract.Disable, q.ValidSince)
		}
		// This is not part of the verdict, so that a finding about the stream's other consumers can end.
		if q.SomeConsumersUnjudged() {
			unknown |= rules & model.Rules(model.StreamLag) &^ q.Contract.Disable
		}
		q.Unknown = q.Unknown&^rules | unknown | j.Partial
		j.Partial |= others
		if rules == sweepRules {
			q.RecordUnjudged(unjudged(q, unknown))
			j.Stuck |= awaitingProgress(q) | awaitingAccount(q)
		}
	}
	if rules == sweepRules {
		e.deletedQueues(&j)
	}
	if g.Path != nil && rules == sweepRules {
		j.Judged |= model.Rules(model.NoDeadLetterPath)
		run(e, &j, pathRules, g, &e.Validity, 0)
	}
	e.emit(j)
}
