package topology

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// feed is some work queues whose failures go the same way. It is summed up
// once, however many retry and dead-letter queues it reaches.
type feed struct {
	ids []model.QueueID
	// lead has the strictest contract.
	lead *queue
	// shared means that they have several owners.
	shared, covered, tap bool
}

func (f *feed) add(q *queue) {
	f.ids = append(f.ids, q.ID)
	f.merge(&feed{lead: q, covered: q.HasContract, tap: q.Contract.Tap})
}

func (f *feed) merge(other *feed) {
	f.shared = f.shared || other.shared || f.lead != nil && f.lead.Contract.Owner != other.lead.Contract.Owner
	f.covered, f.tap = f.covered || other.covered, f.tap || other.tap
	if f.lead == nil || other.lead.leads(f.lead) {
		f.lead = other.lead
	}
}

func (q *queue) leads(other *queue) bool {
	if q.Contract.Tier == other.Contract.Tier && q.HasContract != other.HasContract {
		return q.HasContract
	}
	return strictestFirst(q.Contract, other.Contract) < 0
}

// holdsFailures reports whether the queue serves a work queue.
func (q *queue) holdsFailures() bool {
	return q.watched && (q.Role == model.RetryRole || q.Role == model.DeadLetterRole)
}

// linkFeeders joins work queues to their retry and dead-letter queues, which then inherit from them.
func (v *vhost) linkFeeders(routes []*route, defaults *model.Contract) {
	for _, r := range routes {
		r.links = slices.DeleteFunc(r.links, func(q *queue) bool { return !q.holdsFailures() })
	}
	for _, r := range routes {
		var work []*queue
		for _, q := range r.sources {
			switch q.Role {
			case model.WorkRole:
				work = append(work, q)
			case model.RetryRole:
				r.returning++
			}
		}
		v.connect(work, r.links)
	}
	for i, q := range v.queues {
		if q.watched && q.Role == model.WorkRole {
			v.connect(v.queues[i:i+1], append(v.appFilled(q), q.likely...))
		}
	}
	for i, q := range v.queues {
		if q.holdsFailures() && len(q.feeds) == 0 {
			v.connectUnfed(v.queues[i : i+1])
		}
	}
	for _, q := range v.queues {
		if len(q.feeds) > 0 {
			q.inherit(defaults)
		}
		q.WantsTap = q.watched && q.Role == model.DeadLetterRole && (q.WantsTap || q.Contract.Tap)
	}
}

// connectUnfed finds the work queues of one queue that the broker sends nothing to. The
// application fills a retry queue for those it returns to; else the name must tell.
func (v *vhost) connectUnfed(one []*queue) {
	q := one[0]
	isWork := func(q *queue) bool { return q != nil && q.watched && q.Role == model.WorkRole }
	var work []*queue
	toNamesake := isWork(q.namesake) && q.route.reaches(q.namesake)
	if r := q.route; q.Role == model.RetryRole && r != nil && !toNamesake && (r.returning <= few || len(r.Queues) <= few) {
		work = slices.DeleteFunc(slices.Concat(r.sure, r.maybe), func(q *queue) bool { return !isWork(q) })
		slices.SortFunc(work, inOrder)
	}
	if len(work) > 0 || !isWork(q.namesake) {
		v.connect(work, one)
		return
	}
	// Behind a broken route, the queue keeps its owner and its incident, but no failure gets there.
	reached := q.namesake.DeadLetterQueues
	v.connect([]*queue{q.namesake}, one)
	if q.namesake.DeadLetterRoute.Reach == model.ReachNever {
		q.namesake.DeadLetterQueues = reached
	}
}

// connect records that the work queues' failures reach first, and whatever those pass them on to.
func (v *vhost) connect(work, first []*queue) {
	if len(work) == 0 || len(first) == 0 {
		return
	}
	f := &feed{}
	for _, q := range work {
		f.add(q)
	}
	var retries, deadLetters []model.QueueID
	for _, q := range v.downstream(first) {
		q.feeds = append(q.feeds, f)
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

// downstream returns, in order, the retry and dead-letter queues among first and beyond them.
func (v *vhost) downstream(first []*queue) (found []*queue) {
	v.stamp++
	add := func(queues []*queue) {
		for _, q := range queues {
			if q.mark != v.stamp && q.holdsFailures() {
				q.mark, found = v.stamp, append(found, q)
			}
		}
	}
	add(first)
	// A chain is followed only so far, or one long chain fed at each link would cost its square.
	for i := 0; i < len(found) && i < few; i++ {
		if q := found[i]; q.route != nil && q.passesOn() {
			add(q.route.links)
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

// inherit gives a retry or dead-letter queue the contract and the subject of what feeds it.
func (q *queue) inherit(defaults *model.Contract) {
	all := *q.feeds[0]
	all.ids = slices.Clip(all.ids)
	for _, f := range q.feeds[1:] {
		all.merge(f)
		all.ids = append(all.ids, f.ids...)
	}
	if len(q.feeds) > 1 {
		all.ids = sorted(all.ids)
	}
	q.SourceQueues, q.WantsTap = all.ids, all.tap
	if len(q.SourceQueues) == 1 {
		q.Subject = all.lead.Subject
	}
	switch {
	case q.keepsContract || !all.covered:
	case all.shared:
		q.Contract, q.HasContract, q.Tied = sharedContract(all.lead.Contract, defaults), false, nil
	default:
		q.Contract, q.HasContract, q.Tied = all.lead.Contract, all.lead.HasContract, nil
	}
}

// sharedContract is for a queue that several owners feed. It goes to the
// default owner, but a critical queue's dead letters stay critical.
func sharedContract(strictest, defaults *model.Contract) *model.Contract {
	if !strictest.Tier.Stricter(defaults.Tier) {
		return defaults
	}
	c := model.TierContract(strictest.Tier)
	c.Owner, c.Runbook, c.Disable, c.Tap = defaults.Owner, defaults.Runbook, defaults.Disable, defaults.Tap
	// It promises what the feeder does, which may be less than its tier would.
	c.Survives, c.Failures, c.MaxDeadLetters, c.Severity = strictest.Survives, strictest.Failures, strictest.MaxDeadLetters, strictest.Severity
	return &c
}
