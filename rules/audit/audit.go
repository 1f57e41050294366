// Package audit compares what each contract promises with how the broker and its clients are set up. Its rules do no
// I/O and need no history. Their findings go to a digest, and stay until the set-up changes.
package audit

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// Judged are the rules that Judge evaluates.
const Judged = model.AuditRules &^ (1<<model.EarlyAck | 1<<model.ImportFails)

// Facts are the rules' input. Only Inventory is required.
type Facts struct {
	Inventory *model.Inventory
	Snapshot  *model.Snapshot
	Topology  *model.Topology
	// Publishers are what instrumented applications have published.
	Publishers []Publisher
}

// Publisher is one app's publishing to one exchange.
type Publisher struct {
	App *model.App
	model.Publishing
}

var rules = []struct {
	rule  model.Rule
	judge func(*auditor, *queue)
	// byPolicy marks a rule whose result depends on the applied policy.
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
	{model.QueueCanExpire, queueCanExpire, true},
	{model.DeliveryLimitDrops, deliveryLimitDrops, true},
	{model.RetryCycle, retryCycle, true},
	{model.Unowned, unowned, false},
	{model.ContractTie, contractTie, false},
	{model.RoleUnclear, roleUnclear, true},
	{model.PolicyTied, policyTie, false},
	{model.LimitIgnored, limitIgnored, true},
	{model.DeprecatedFeature, deprecatedFeature, false},
}

// queue is a profile with its statistics, which are all unknown if the sweep does not list it.
type queue struct {
	*model.Profile
	stats *model.QueueStats
	// next is the subject's next queue.
	next *queue
	// isMember means that it is judged as part of another queue's subject.
	isMember bool
}

// auditor holds the state of one call of Judge.
type auditor struct {
	Facts
	version model.Version
	clients clients
	// omitCommands leaves commands out of findings on uncovered queues, when there are too many to fix one by one.
	omitCommands bool
	policyNames  rabbitmqctl.PolicyNames
	policyUse    map[string]*policyUse
	routes       map[*model.Hop]*routeSummary
	globs        globCache

	// rule is being judged. breaches and unknown are the results for the current subject so far.
	rule     model.Rule
	breaches []model.Finding
	unknown  model.RuleSet
	fix      policyFix
}

// A summary lists at most this many names. Channel names are long.
const maxListed, maxChannelsListed = 3, 2

// maxUncovered is the largest number of uncovered queues that still get commands.
const maxUncovered = 1000

// Judge emits one judgement for each subject, including healthy ones.
func Judge(facts Facts, emit func(model.Judgement)) {
	if facts.Inventory == nil {
		return
	}
	facts.Snapshot = cmp.Or(facts.Snapshot, &model.Snapshot{})
	version := topology.VersionOrDefault(facts.Inventory.Version)
	a := &auditor{Facts: facts, version: version, routes: map[*model.Hop]*routeSummary{}}
	queues := a.listQueues()
	a.clients = indexClients(facts, queues)
	for i := range queues {
		if queues[i].isMember {
			continue
		}
		a.breaches, a.unknown = a.breaches[:0], 0
		for q := &queues[i]; q != nil; q = q.next {
			a.judge(q)
		}
		breaches := slices.Concat(a.breaches) // a copy, and nil if there are none
		emit(model.Judgement{Subject: queues[i].Subject, Judged: Judged, Unknown: a.unknown, Breaches: breaches})
	}
}

var noStats = &model.QueueStats{}

// listQueues pairs profiles with their statistics, and links the queues of each subject.
func (a *auditor) listQueues() []queue {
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
	a.omitCommands = uncovered > maxUncovered
	for i := len(queues) - 1; i >= 0; i-- {
		q := &queues[i]
		if q.Subject.Name == q.ID.Name {
			continue
		}
		if at, found := findNear(queues, i, model.QueueID{Vhost: q.Subject.Vhost, Name: q.Subject.Name}); found {
			q.isMember, q.next, queues[at].next = true, queues[at].next, q
		}
	}
	return queues
}

// findNear first tries the few queues before from, because a work queue's name usually starts that of its DLQ.
func findNear(queues []queue, from int, id model.QueueID) (at int, found bool) {
	const near = 3
	for at = from - 1; at >= max(from-near, 0); at-- {
		if queues[at].ID == id {
			return at, true
		}
	}
	return slices.BinarySearchFunc(queues, id, func(q queue, id model.QueueID) int { return q.ID.Compare(id) })
}

func (a *auditor) judge(q *queue) {
	for _, r := range rules {
		a.rule = r.rule
		switch {
		case q.Contract.Disable.Has(r.rule):
		case !q.Resolved && (r.byPolicy || q.UnresolvedReason == ""):
			a.markUnknown()
		default:
			r.judge(a, q)
		}
	}
	a.writePolicyCommand(q)
}

// markUnknown makes the current rule unknown for the subject.
func (a *auditor) markUnknown() { a.unknown |= model.Rules(a.rule) }

// breach records a breach of the current rule. The caller may change the finding until the next call.
// Findings with the same Fix, Cause and Part are shown as one, so only the summary should name the queue.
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
