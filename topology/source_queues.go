package topology

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// sourceGroup is a set of work queues whose failures take the same route. It is summarised once, however many retry
// and dead-letter queues it reaches.
type sourceGroup struct {
	ids []model.QueueID
	// strictest is the queue with the strictest contract.
	strictest *queue
	// shared means that the queues have several owners. covered and tap hold if they hold for any queue.
	shared, covered, tap bool
}

// merge adds another group's summary. The caller adds its IDs.
func (g *sourceGroup) merge(other *sourceGroup) {
	otherOwner := g.strictest != nil && g.strictest.Contract.Owner != other.strictest.Contract.Owner
	g.shared = g.shared || other.shared || otherOwner
	g.covered, g.tap = g.covered || other.covered, g.tap || other.tap
	if g.strictest == nil || other.strictest.stricterThan(g.strictest) {
		g.strictest = other.strictest
	}
}

func (q *queue) stricterThan(other *queue) bool {
	if q.Contract.NotifyOff != other.Contract.NotifyOff { // notify: false must not hide another queue's dead letters
		return other.Contract.NotifyOff
	}
	if q.Contract.Tier == other.Contract.Tier && q.HasContract != other.HasContract {
		return q.HasContract
	}
	return strictestFirst(q.Contract, other.Contract) < 0
}

func (q *queue) isRetryOrDLQ() bool {
	return q.watched && (q.Role == model.RetryRole || q.Role == model.DeadLetterRole)
}

// linkSourceQueues links work queues to their retry and dead-letter queues, which then inherit from them.
func (v *vhost) linkSourceQueues(routes []*route, defaults *model.Contract) {
	for _, r := range routes {
		r.targets = slices.DeleteFunc(r.targets, func(q *queue) bool { return !q.isRetryOrDLQ() })
	}
	for _, r := range routes {
		var work []*queue
		for _, q := range r.sources {
			switch q.Role {
			case model.WorkRole:
				work = append(work, q)
			case model.RetryRole:
				r.retrySources++
			}
		}
		v.connect(work, r.targets)
	}
	for _, q := range v.queues {
		if q.watched && q.Role == model.WorkRole {
			v.connect([]*queue{q}, append(v.appDeadLetterQueues(q), q.likelyTargets...))
		}
	}
	for _, q := range v.queues {
		if q.isRetryOrDLQ() && len(q.sourceGroups) == 0 {
			v.connectUnreached(q)
		}
	}
	for _, q := range v.queues {
		if len(q.sourceGroups) > 0 {
			q.inherit(defaults)
		}
		q.WantsTap = q.watched && q.Role == model.DeadLetterRole && (q.WantsTap || q.Contract.Tap)
	}
}

// linkStreamSources lists, for each stream, the queues that dead-letter to it.
func linkStreamSources(routes []*route) {
	for _, r := range routes {
		for _, target := range slices.Concat(r.certain, r.possible) {
			if target.Role != model.StreamRole {
				continue
			}
			for _, source := range r.sources {
				target.StreamSources = append(target.StreamSources, source.ID)
			}
		}
	}
}

// connectUnreached finds the work queues of a queue that the broker sends nothing to. A retry queue belongs to the
// queues that it returns messages to. Otherwise the name decides.
func (v *vhost) connectUnreached(q *queue) {
	isWork := func(q *queue) bool { return q != nil && q.watched && q.Role == model.WorkRole }
	var work []*queue
	returnsToBase := isWork(q.base) && q.route.reaches(q.base)
	r := q.route
	if q.Role == model.RetryRole && r != nil && !returnsToBase && min(r.retrySources, len(r.Queues)) <= maxRelated {
		work = slices.DeleteFunc(slices.Concat(r.certain, r.possible), func(q *queue) bool { return !isWork(q) })
		slices.SortFunc(work, inOrder)
	}
	if len(work) > 0 || !isWork(q.base) {
		v.connect(work, []*queue{q})
		return
	}
	// Behind a broken route, the queue keeps its owner and its incident, although no failure reaches it.
	reached := q.base.DeadLetterQueues
	v.connect([]*queue{q.base}, []*queue{q})
	if q.base.DeadLetterRoute.Reach == model.ReachNever {
		q.base.DeadLetterQueues = reached
	}
}

// connect records that the work queues' failures reach the queues in first, and the queues that those dead-letter to.
func (v *vhost) connect(work, first []*queue) {
	if len(work) == 0 || len(first) == 0 {
		return
	}
	g := &sourceGroup{}
	for _, q := range work {
		g.ids = append(g.ids, q.ID)
		g.merge(&sourceGroup{strictest: q, covered: q.HasContract, tap: q.Contract.Tap})
	}
	var retries, deadLetters []model.QueueID
	for _, q := range v.downstream(first) {
		q.sourceGroups = append(q.sourceGroups, g)
		if q.Role == model.RetryRole {
			retries = append(retries, q.ID)
		} else {
			deadLetters = append(deadLetters, q.ID)
		}
	}
	for _, q := range work {
		q.RetryQueues, q.DeadLetterQueues = union(q.RetryQueues, retries), union(q.DeadLetterQueues, deadLetters)
	}
}

// downstream returns, sorted, the retry and dead-letter queues in first and the ones that they lead to.
func (v *vhost) downstream(first []*queue) (found []*queue) {
	v.pass++
	add := func(queues []*queue) {
		for _, q := range queues {
			if q.visitedIn != v.pass && q.isRetryOrDLQ() {
				q.visitedIn, found = v.pass, append(found, q)
			}
		}
	}
	add(first)
	// The length is limited, because a long chain with a source at each link would take quadratic time.
	for i := 0; i < len(found) && i < maxRelated; i++ {
		if found[i].route != nil && found[i].deadLettersOnward() {
			add(found[i].route.targets)
		}
	}
	slices.SortFunc(found, inOrder)
	return found
}

// union merges two sorted lists. It changes neither, and may return either.
func union(a, b []model.QueueID) []model.QueueID {
	switch {
	case len(b) == 0:
		return a
	case len(a) == 0:
		return slices.Clip(b)
	}
	return sorted(slices.Concat(a, b))
}

func sorted(ids []model.QueueID) []model.QueueID {
	slices.SortFunc(ids, model.QueueID.Compare)
	return slices.Clip(slices.Compact(ids))
}

// inherit gives a retry or dead-letter queue the contract and the subject of its source queues.
func (q *queue) inherit(defaults *model.Contract) {
	all := *q.sourceGroups[0]
	all.ids = slices.Clip(all.ids)
	for _, g := range q.sourceGroups[1:] {
		all.merge(g)
		all.ids = append(all.ids, g.ids...)
	}
	if len(q.sourceGroups) > 1 {
		all.ids = sorted(all.ids)
	}
	q.SourceQueues, q.WantsTap = all.ids, all.tap
	if len(q.SourceQueues) == 1 {
		q.Subject = all.strictest.Subject
	}
	switch {
	case q.keepsContract || !all.covered:
	case all.shared:
		q.Contract, q.HasContract, q.Tied = sharedContract(all.strictest.Contract, defaults), false, nil
	default:
		q.Contract, q.HasContract, q.Tied = all.strictest.Contract, all.strictest.HasContract, nil
	}
}

// sharedContract is for a queue whose sources have several owners. It belongs to the default owner, but a critical
// queue's dead letters stay critical. It notifies unless none of its sources does.
func sharedContract(strictest, defaults *model.Contract) *model.Contract {
	if !strictest.Tier.Stricter(defaults.Tier) {
		if strictest.NotifyOff == defaults.NotifyOff {
			return defaults
		}
		c := *defaults
		c.NotifyOff = strictest.NotifyOff
		return &c
	}
	c := model.TierContract(strictest.Tier)
	c.Owner, c.Runbook, c.Disable, c.Tap = defaults.Owner, defaults.Runbook, defaults.Disable, defaults.Tap
	// It makes the source queue's promises, which may be weaker than those of its tier.
	c.Survives, c.Failures = strictest.Survives, strictest.Failures
	c.MaxLost, c.MayLose = strictest.MaxLost, strictest.MayLose
	c.MaxDeadLetters, c.Severity = strictest.MaxDeadLetters, strictest.Severity
	c.Rules, c.NotifyOff = strictest.Rules, strictest.NotifyOff
	return &c
}
