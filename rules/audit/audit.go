// Package audit compares what each contract promises with how the broker and
// its clients are set up. Its rules do no I/O and need no history: their
// findings go to a digest, and stand until someone changes something.
package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// Judged are the rules that Judge answers for.
const Judged = model.AuditRules &^ (1 << model.EarlyAck)

// Facts are what the rules judge. Only Inventory must be there.
type Facts struct {
	Inventory *model.Inventory
	Snapshot  *model.Snapshot
	Topology  *model.Topology
	// Publishers are what instrumented applications have published.
	Publishers []Publisher
}

// Publisher is one app's work on one exchange.
type Publisher struct {
	App *model.App
	model.Publishing
}

var rules = []struct {
	rule  model.Rule
	judge func(*auditor, *queue)
	// byPolicy marks a rule whose answer depends on the policy in force.
	byPolicy bool
}{
	{model.NotDurable, notDurable, false},
	{model.TransientMessages, transientMessages, false},
	{model.NotReplicated, notReplicated, false},
	{model.AutoAck, autoAck, false},
	{model.NoConfirms, noConfirms, false},
	{model.UnlimitedPrefetch, unlimitedPrefetch, false},
	{model.NoDeadLetterPath, noDeadLetterPath, true},
	{model.DLQCanDrop, dlqCanDrop, true},
	{model.DeliveryLimitDrops, deliveryLimitDrops, true},
	{model.RetryCycle, retryCycle, true},
	{model.Unowned, unowned, false},
	{model.ContractTie, contractTie, false},
}

// queue is a profile with its numbers, which are all absent if the sweep does not list it.
type queue struct {
	*model.Profile
	stats *model.QueueStats
	// next is the subject's next queue.
	next *queue
	// member means that it is judged as part of another queue's subject.
	member bool
}

// auditor is one pass over the facts.
type auditor struct {
	Facts
	version model.Version
	clients clients
	// terse leaves commands out of findings on uncovered queues, of which there are too many to fix one by one.
	terse       bool
	policyNames rabbitmqctl.PolicyNames
	routes      map[*model.Hop]*routeFacts

	// rule is the one being judged, and the rest the subject's verdicts so far.
	rule     model.Rule
	breaches []model.Finding
	unknown  model.RuleSet
}

// mostUncovered is how many uncovered queues still get commands.
const mostUncovered = 1000

// Judge emits one judgement for each subject, also when all is well.
func Judge(facts Facts, emit func(model.Judgement)) {
	if facts.Inventory == nil {
		return
	}
	if facts.Snapshot == nil {
		facts.Snapshot = &model.Snapshot{}
	}
	a := &auditor{Facts: facts, version: topology.VersionOrDefault(facts.Inventory.Version), routes: map[*model.Hop]*routeFacts{}}
	queues := a.gather()
	a.clients = readClients(facts, queues)
	for i := range queues {
		if queues[i].member {
			continue
		}
		a.breaches, a.unknown = a.breaches[:0], 0
		for q := &queues[i]; q != nil; q = q.next {
			a.judge(q)
		}
		j := model.Judgement{Subject: queues[i].Subject, Judged: Judged, Unknown: a.unknown}
		if len(a.breaches) > 0 {
			j.Breaches = slices.Clone(a.breaches)
		}
		emit(j)
	}
}

var noStats = &model.QueueStats{}

// gather pairs profiles with their numbers, and chains the queues of each subject.
func (a *auditor) gather() []queue {
	queues, listed, uncovered := make([]queue, len(a.Inventory.Profiles)), a.Snapshot.Queues, 0
	for i, p := range a.Inventory.Profiles {
		for len(listed) > 0 && listed[0].ID != p.ID && listed[0].ID.Compare(p.ID) < 0 {
			listed = listed[1:]
		}
		queues[i] = queue{Profile: p, stats: noStats}
		if len(listed) > 0 && listed[0].ID == p.ID {
			queues[i].stats, listed = &listed[0].Stats, listed[1:]
		}
		if !p.HasContract {
			uncovered++
		}
	}
	a.terse = uncovered > mostUncovered
	for i := len(queues) - 1; i >= 0; i-- {
		q := &queues[i]
		if q.Subject.Name == q.ID.Name {
			continue
		}
		head := model.QueueID{Vhost: q.Subject.Vhost, Name: q.Subject.Name}
		if at, ok := slices.BinarySearchFunc(queues, head, func(q queue, id model.QueueID) int { return q.ID.Compare(id) }); ok {
			q.member, q.next, queues[at].next = true, queues[at].next, q
		}
	}
	return queues
}

func (a *auditor) judge(q *queue) {
	for _, r := range rules {
		a.rule = r.rule
		switch {
		case q.Contract.Disable.Has(r.rule):
		case !q.Resolved && (r.byPolicy || q.UnresolvedReason == ""):
			a.cannotTell()
		default:
			r.judge(a, q)
		}
	}
}

// cannotTell makes the present rule unknown for the subject.
func (a *auditor) cannotTell() { a.unknown |= model.Rules(a.rule) }

// breach records a breach of the present rule. The finding may be added to until the next one.
func (a *auditor) breach(q *queue, summary, fix string) *model.Finding {
	a.breaches = append(a.breaches, q.Finding(a.rule))
	f := &a.breaches[len(a.breaches)-1]
	f.Summary, f.Fix, f.Audit, f.For, f.ResolveAfter = summary, fix, true, 0, 0
	if f.Severity == model.Critical && a.rule != model.NoDeadLetterPath {
		f.Severity = model.Warning
	}
	return f
}

// profile finds a queue of the same vhost, or nil.
func (a *auditor) profile(q *queue, name string) *model.Profile {
	return a.Inventory.Profile(model.QueueID{Vhost: q.ID.Vhost, Name: name})
}
