package rules

import (
	"github.com/thumper/thumper/model"
)

// verdict is a rule's answer. The zero verdict is ok.
type verdict struct {
	unknown  bool
	breaches []model.Finding
}

var (
	ok      = verdict{}
	unknown = verdict{unknown: true}
)

func breach(f model.Finding) verdict { return verdict{breaches: []model.Finding{f}} }

func (v verdict) and(other verdict) verdict {
	return verdict{unknown: v.unknown || other.unknown, breaches: append(v.breaches, other.breaches...)}
}

// rule judges one thing of type T.
type rule[T any] struct {
	name  model.Rule
	judge func(T) verdict
}

var queueRules = []rule[*queue]{
	{model.Backlog, backlog},
	{model.Unacked, unacked},
	{model.Wait, wait},
	{model.NoConsumers, noConsumers},
	{model.Stalled, stalled},
	{model.FallingBehind, fallingBehind},
	{model.DeadLetters, deadLetters},
	{model.RedeliveryLoop, redeliveryLoop},
	{model.RetryStorm, retryStorm},
	{model.QueueFull, queueFull},
	{model.BindingLost, bindingLost},
	{model.QueueDown, queueDown},
	{model.LinkDown, queueLinkDown},
	{model.SilentPublisher, silentPublisher},
	{model.Unroutable, caughtUnroutable},
	{model.ConsumerErrors, consumerErrors},
	{model.Retries, retries},
	{model.EarlyAck, earlyAck},
}

var nodeRules = []rule[*node]{
	{model.MemoryAlarm, memoryAlarm},
	{model.DiskAlarm, diskAlarm},
	{model.Headroom, headroom},
	{model.NodeDown, nodeDown},
}

var vhostRules = []rule[*vhost]{
	{model.Blind, vhostBlind},
	{model.Unroutable, vhostUnroutable},
	{model.LinkDown, vhostLinkDown},
}

var clusterRules = []rule[*Window]{
	{model.Blind, clusterBlind},
	{model.Partition, partition},
	{model.BlockedConnections, blockedConnections},
	{model.ConnectionChurn, connectionChurn},
}

var appRules = []rule[*app]{
	{model.Blind, appBlind},
	{model.ConfirmLatency, confirmLatency},
	{model.PublishFailures, publishFailures},
	{model.Unroutable, appUnroutable},
}

var (
	// sweptRules are judged of a queue subject at each sweep, and liveRules at each changed probe.
	sweptRules = namesOf(queueRules) | model.Rules(model.QueueMissing)
	liveRules  = model.Rules(model.Backlog, model.DeadLetters)
	alarmRules = model.Rules(model.MemoryAlarm, model.DiskAlarm)
	// wiredRules rest on bindings and policies.
	wiredRules        = model.Rules(model.DeadLetters, model.RetryStorm, model.QueueFull, model.Unroutable)
	queueSubjectRules = sweptRules | model.AuditRules
)

func namesOf[T any](rules []rule[T]) (names model.RuleSet) {
	for _, r := range rules {
		names |= model.Rules(r.name)
	}
	return names
}

// apply adds to j the verdicts on one thing, and returns the rules that were unknown.
func apply[T any](j *model.Judgement, rules []rule[T], thing T, disabled model.RuleSet) (unknowns model.RuleSet) {
	wanted := j.Judged &^ disabled
	for _, r := range rules {
		if wanted.Has(r.name) {
			v := r.judge(thing)
			j.Breaches = append(j.Breaches, v.breaches...)
			if v.unknown {
				unknowns |= model.Rules(r.name)
			}
		}
	}
	j.Unknown |= unknowns
	return unknowns
}

func (w *Window) judgement(subject model.Subject, rules model.RuleSet) model.Judgement {
	return model.Judgement{Subject: subject, Judged: rules, StaleAfter: w.source(sweepID).staleAfter()}
}

func (w *Window) subject(kind model.SubjectKind, name string) model.Subject {
	return model.Subject{Kind: kind, Cluster: w.cluster.Name, Name: name}
}

// judgeAll judges everything that a sweep tells of, and counts what is unknown.
func (w *Window) judgeAll(emit func(model.Judgement)) {
	w.unknown = w.auditUnknown
	w.indexApps()
	counted := func(j model.Judgement) {
		for r := range j.Unknown.All() {
			w.unknown[r]++
		}
		emit(j)
	}
	w.judgeCluster(counted)
	w.judgeNodes(model.AllRules, counted)
	for _, v := range w.vhosts {
		j := w.judgement(v.subject(), model.AllRules)
		apply(&j, vhostRules, v, w.defaults.Disable)
		counted(j)
	}
	for _, q := range w.ordered {
		if q == q.group.members[0] {
			w.judgeGroup(q.group, sweptRules, counted)
		}
	}
	for subject, wanted := range w.missing {
		if w.groups[subject] == nil {
			counted(w.judgeMissing(wanted))
		}
	}
}

func (w *Window) judgeMissing(wanted model.MissingQueue) model.Judgement {
	j := w.judgement(w.queueSubject(wanted.ID), model.AllRules)
	if !w.up(sweepID) || w.hidden(wanted.ID.Vhost) {
		j.Unknown = queueSubjectRules // it may well be there, and still in trouble
	} else {
		apply(&j, []rule[model.MissingQueue]{{model.QueueMissing, w.queueMissing}}, wanted, wanted.Contract.Disable)
	}
	return j
}

func (w *Window) judgeGroup(g *group, rules model.RuleSet, emit func(model.Judgement)) {
	j := w.judgement(g.subject, rules)
	// Until the topology covers a new queue, its role and owner may be wrong.
	awaited := w.problem(topologyID) == nil
	for _, q := range g.members {
		var unknowns model.RuleSet
		if q.guessed() && awaited {
			unknowns = rules &^ model.Rules(model.QueueMissing)
			if q.stats.Down() { // that needs no topology, and the broker may give none until it is back
				unknowns &^= model.Rules(model.QueueDown)
				apply(&j, []rule[*queue]{{model.QueueDown, queueDown}}, q, q.Contract.Disable)
			}
			j.Unknown |= unknowns
		} else {
			unknowns = apply(&j, queueRules, q, q.Contract.Disable)
		}
		q.unknown = q.unknown&^rules | unknowns
	}
	if !awaited {
		g.distrustGuesses(&j)
	}
	if g.path != nil && rules == sweptRules {
		j.Judged |= model.Rules(model.NoDeadLetterPath)
		apply(&j, []rule[*group]{{model.NoDeadLetterPath, w.brokenPath}}, g, 0)
	}
	emit(j)
}

// distrustGuesses is for queues that are judged by their names and arguments, for
// want of a topology. Such a guess may raise a finding and end it again, but not end another's.
func (g *group) distrustGuesses(j *model.Judgement) {
	var breached model.RuleSet
	for i := range j.Breaches {
		breached |= model.Rules(j.Breaches[i].Rule)
	}
	for _, q := range g.members {
		if q.guessed() {
			q.breachedByGuess |= breached
			doubted := j.Judged & wiredRules &^ q.breachedByGuess &^ q.Contract.Disable
			j.Unknown, q.unknown = j.Unknown|doubted, q.unknown|doubted
		}
	}
}

func (w *Window) judgeNodes(rules model.RuleSet, emit func(model.Judgement)) {
	for _, n := range w.nodes {
		j := w.judgement(n.subject(), rules)
		apply(&j, nodeRules, n, w.defaults.Disable)
		emit(j)
	}
}

func (w *Window) judgeCluster(emit func(model.Judgement)) {
	j := w.judgement(w.subject(model.ClusterSubject, w.cluster.Name), model.AllRules)
	apply(&j, clusterRules, w, w.defaults.Disable)
	emit(j)
}

func (w *Window) judgeApp(a *app, emit func(model.Judgement)) {
	j := model.Judgement{Subject: a.subject(), Judged: model.AllRules, StaleAfter: w.source(a.id()).staleAfter()}
	apply(&j, appRules, a, a.Contract.Disable)
	emit(j)
}
