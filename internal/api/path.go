package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	// maxSteps limits a path, because a fanout exchange can lead to thousands of queues.
	maxSteps = 40
	// maxStepsIfBroken is a higher limit for broken steps, which are the most important ones to show.
	maxStepsIfBroken = 2 * maxSteps

	viaApp       = "moved by the app"
	viaRejection = "rejected or expired"
)

// Step is one node in the tree that shows where a queue's failed messages go.
type Step struct {
	// Kind is "queue", "exchange", or "end" where messages go no further.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Note is a queue's role, or an exchange's type.
	Note string `json:"note,omitempty"`
	// Via says how a message gets here.
	Via string `json:"via,omitempty"`
	// Broken says why messages are lost here, and UnknownReason says why that cannot be decided.
	Broken        string      `json:"broken,omitempty"`
	UnknownReason string      `json:"doubt,omitempty"`
	Depth         model.Count `json:"depth"`
	// Repeated marks a queue that is already in the tree.
	Repeated bool    `json:"again,omitempty"`
	Next     []*Step `json:"next,omitempty"`

	Link    string `json:"-"`
	Current bool   `json:"-"`
	Start   bool   `json:"-"`
}

type pathBuilder struct {
	view           *View
	row            *Row
	visited        map[model.QueueID]bool
	steps, omitted int
	// consumedRetry is a retry queue that the broker fills and only a consumer empties.
	// The steps that the app takes start there, because that consumer moves the messages.
	consumedRetry *Step
}

// path starts at the work queue, so that a retry or dead-letter queue is shown as part of the whole path.
func (v *View) path(q *Row) (start *Step, omitted int) {
	b, work := &pathBuilder{view: v, row: q, visited: map[model.QueueID]bool{}}, q.workQueue().Profile
	start = b.fillQueue(&Step{Start: true}, work.ID)
	app := cmp.Or(b.consumedRetry, start)
	for _, id := range slices.Concat(work.RetryQueues, work.DeadLetterQueues) {
		if !b.visited[id] && b.reserveStep() {
			app.Next = append(app.Next, b.fillQueue(&Step{Via: viaApp}, id))
		}
	}
	if work.Role != model.WorkRole {
		return start, b.omitted
	}
	for _, name := range work.AppDeadLetterQueues() {
		if q.Report.Queue(model.QueueID{Vhost: work.ID.Vhost, Name: name}) == nil && b.reserveStep() {
			app.Next = append(app.Next, missingQueueStep(q.Report, work, name))
		}
	}
	if len(start.Next) == 0 {
		start.Next = []*Step{b.lostStep(work)}
	}
	return start, b.omitted
}

// workQueue is the subject of the queue's incidents. That is the queue itself, unless it serves exactly one other.
func (q *Row) workQueue() *model.QueueReport {
	subject := q.Profile.Subject
	return cmp.Or(q.Report.Queue(model.QueueID{Vhost: subject.Vhost, Name: subject.Name}), q.QueueReport)
}

// missingQueueStep is broken only if a finding says so: some libraries declare the queue at the first failure.
func missingQueueStep(r *model.Report, work *model.Profile, name string) *Step {
	if r.HasFinding(work.ID, model.NoDeadLetterPath, name) {
		return &Step{Kind: "queue", Name: name, Via: viaApp, Broken: "the queue does not exist"}
	}
	return &Step{Kind: "queue", Name: name, Via: viaApp, UnknownReason: "the queue does not exist yet"}
}

func (b *pathBuilder) lostStep(work *model.Profile) *Step {
	r, end := b.row.Report, &Step{Kind: "end", Name: "lost", Via: viaRejection}
	failed := func(l model.Loss) bool { return promiseBrokenBy(l, work.Role) == failuresKey }
	if !work.Resolved {
		end.Name, end.UnknownReason = "unknown", cmp.Or(work.UnresolvedReason, "its policies have not been read yet")
	} else if r.HasFinding(work.ID, model.NoDeadLetterPath, "") || b.countLost(work.ID, failed) > 0 {
		end.Broken = "the queue has no dead-letter exchange"
	}
	return end
}

// reserveStep counts one more step, and reports whether it fits.
func (b *pathBuilder) reserveStep() bool {
	b.steps++
	if b.steps > maxSteps {
		b.omitted++
	}
	return b.steps <= maxSteps
}

// fillQueue completes a queue's step. On the first visit, it also adds the route of the queue's dead letters.
func (b *pathBuilder) fillQueue(step *Step, id model.QueueID) *Step {
	step.Kind, step.Name, step.Repeated, step.Current = "queue", id.Name, b.visited[id], id == b.row.Profile.ID
	b.visited[id] = true
	r := b.row.Report
	q := r.Queue(id)
	if q == nil {
		return step
	}
	step.Note, step.Depth, step.Link = string(q.Profile.Role), r.Depth(q), display.QueuePath(r.Cluster, id)
	if q.Profile.Role == model.RetryRole && q.Profile.DeadLetterRoute.Reach == model.ReachUnset {
		b.consumedRetry = cmp.Or(b.consumedRetry, step)
	}
	if !step.Repeated {
		step.Broken = cmp.Or(step.Broken, b.lossAt(q.Profile))
		b.addRoute(step, q.Profile)
	}
	return step
}

// lossAt describes the failed messages that a queue's length limit or TTL has cost in the last day, or returns "".
func (b *pathBuilder) lossAt(p *model.Profile) string {
	lost := b.countLost(p.ID, func(l model.Loss) bool {
		return l.FullDLQ == "" && lostByLimit(l) && promiseBrokenBy(l, p.Role) == failuresKey
	})
	// What a full queue drops is in the account of the queue that sent it.
	sources := maps.Clone(b.visited)
	for _, id := range p.SourceQueues {
		sources[id] = true
	}
	for id := range sources {
		lost += b.countLost(id, func(l model.Loss) bool { return l.FullDLQ == p.ID.Name })
	}
	if lost == 0 {
		return ""
	}
	return "it dropped " + display.Plural(lost, "message") + " in the last day"
}

// countLost adds up a queue's unintended losses of the last day that match.
func (b *pathBuilder) countLost(id model.QueueID, match func(model.Loss) bool) (sum int64) {
	if q := b.row.Report.Queue(id); q != nil {
		for _, l := range b.view.recentLosses(q) {
			if !l.Intended && match(l.Loss) {
				sum += l.Count
			}
		}
	}
	return sum
}

func (b *pathBuilder) addRoute(from *Step, p *model.Profile) {
	parents := []*Step{from}
	for _, hop := range p.DeadLetterRoute.Hops {
		if hop.Broken != "" && b.steps <= maxStepsIfBroken {
			b.steps++
		} else if !b.reserveStep() {
			continue
		}
		step := &Step{
			Kind: "exchange", Name: cmp.Or(hop.Name, "(default)"), Note: hop.Type, Via: hop.Via,
			Broken: hop.Broken, UnknownReason: hop.UnknownReason,
		}
		if hop.Depth == 0 {
			step.Via = deadLetterCause(p)
		}
		parents = parents[:min(hop.Depth+1, len(parents))]
		parent := parents[len(parents)-1]
		parent.Next, parents = append(parent.Next, step), append(parents, step)
		if hop.IsQueue {
			b.fillQueue(step, model.QueueID{Vhost: p.ID.Vhost, Name: hop.Name})
		}
	}
}

// deadLetterCause says when the broker dead-letters a message from the queue.
func deadLetterCause(p *model.Profile) string {
	ttl, limit := p.Effective.MessageTTL, p.Effective.DeliveryLimit
	switch {
	case ttl.Known && p.Role != model.WorkRole:
		return "after " + display.Duration(topology.Millis(ttl.Value))
	case limit.Known:
		return "rejected, or after " + humanize.Comma(limit.Value) + " retries"
	}
	return viaRejection
}
