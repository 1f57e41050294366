package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// maxSteps bounds a drawing: a fanout can lead to thousands of queues.
const maxSteps = 40

const byApplication = "moved by the app"

// Step is one box in the drawing of where a queue's failures go.
type Step struct {
	// Kind is "queue", "exchange", or "end" where messages go no further.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Note is a queue's role, or an exchange's type.
	Note string `json:"note,omitempty"`
	// Via says how a message gets here.
	Via string `json:"via,omitempty"`
	// Broken says why messages are lost here, and Doubt why that cannot be decided.
	Broken string      `json:"broken,omitempty"`
	Doubt  string      `json:"doubt,omitempty"`
	Depth  model.Count `json:"depth"`
	// Again marks a queue that the drawing has shown before.
	Again bool    `json:"again,omitempty"`
	Next  []*Step `json:"next,omitempty"`

	Link    string `json:"-"`
	Current bool   `json:"-"`
	Start   bool   `json:"-"`
}

type drawing struct {
	report  *model.Report
	current model.QueueID
	drawn   map[model.QueueID]bool
	steps   int
	left    int
	// mover is a retry queue that the broker fills and only a consumer can empty. That consumer moves failures on.
	mover *Step
}

// pathOf draws from the work queue, so that a retry or dead-letter queue's page shows where it stands in the whole.
func pathOf(q *row) (start *Step, left int) {
	d := &drawing{report: q.report, current: q.Profile.ID, drawn: map[model.QueueID]bool{}}
	from := workQueue(q).Profile
	start = &Step{Start: true}
	d.queue(start, from.ID)
	mover := cmp.Or(d.mover, start)
	for _, id := range slices.Concat(from.RetryQueues, from.DeadLetterQueues) {
		if !d.drawn[id] && d.room() {
			step := &Step{Via: byApplication}
			d.queue(step, id)
			mover.Next = append(mover.Next, step)
		}
	}
	for _, name := range topology.AppDeadLetterQueues(from.Contract, from.ID.Name) {
		if id := (model.QueueID{Vhost: from.ID.Vhost, Name: name}); from.Role == model.WorkRole && d.report.Queue(id) == nil && d.room() {
			mover.Next = append(mover.Next, absentQueue(d.report, from.Subject, name))
		}
	}
	if len(start.Next) == 0 && from.Role == model.WorkRole {
		start.Next = []*Step{deadEnd(from)}
	}
	return start, d.left
}

// workQueue is the queue whose incident this one shares: itself, unless it serves exactly one other.
func workQueue(q *row) *model.QueueReport {
	if work := q.report.Queue(model.QueueID{Vhost: q.Profile.Subject.Vhost, Name: q.Profile.Subject.Name}); work != nil {
		return work
	}
	return q.QueueReport
}

// absentQueue is broken only if the audit says so: some libraries declare theirs on the first failure.
func absentQueue(r *model.Report, subject model.Subject, name string) *Step {
	lost := func(f *model.Finding) bool {
		return f.Rule == model.NoDeadLetterPath && f.Part == name && f.Subject == subject
	}
	if slices.ContainsFunc(r.Audit, lost) || slices.ContainsFunc(r.Findings, func(t model.TrackedFinding) bool { return lost(&t.Finding) }) {
		return &Step{Kind: "queue", Name: name, Via: byApplication, Broken: "the queue does not exist"}
	}
	return &Step{Kind: "queue", Name: name, Via: byApplication, Doubt: "the queue does not exist yet"}
}

func deadEnd(p *model.Profile) *Step {
	end := &Step{Kind: "end", Name: "discarded", Via: "rejected or expired"}
	switch {
	case !p.Resolved:
		end.Name, end.Doubt = "unknown", cmp.Or(p.UnresolvedReason, "its policies have not been read yet")
	case p.Contract.Failures == model.FailuresDeadLetter && !onlyHolds(p):
		end.Broken = "the queue has no dead-letter exchange"
	}
	return end
}

func (d *drawing) room() bool {
	d.steps++
	if d.steps > maxSteps {
		d.left++
	}
	return d.steps <= maxSteps
}

// queue fills in a queue's box and, the first time, the route that its dead letters take.
func (d *drawing) queue(step *Step, id model.QueueID) {
	step.Kind, step.Name, step.Again, step.Current = "queue", id.Name, d.drawn[id], id == d.current
	d.drawn[id] = true
	q := d.report.Queue(id)
	if q == nil {
		return
	}
	step.Note, step.Depth, step.Link = string(q.Profile.Role), q.Stats.Depth(), display.QueuePath(d.report.Cluster, id)
	if ready := d.report.Ready(q); ready.Known && step.Depth.Known {
		step.Depth.Value = ready.Value + q.Stats.Unacked.Value
	}
	if q.Profile.Role == model.RetryRole && q.Profile.DeadLetterRoute.Reach == model.ReachUnset {
		d.mover = cmp.Or(d.mover, step)
	}
	if !step.Again {
		d.route(step, q.Profile)
	}
}

func (d *drawing) route(from *Step, p *model.Profile) {
	parents := []*Step{from}
	for _, hop := range p.DeadLetterRoute.Hops {
		// A broken hop is the point of the drawing, so it may pass the bound by a few.
		if (hop.Broken == "" || d.steps > 2*maxSteps) && !d.room() {
			continue
		}
		step := &Step{Kind: "exchange", Name: hop.Name, Note: hop.Type, Via: hop.Via, Broken: hop.Broken, Doubt: hop.UnknownReason}
		if hop.Broken != "" {
			d.steps++
		}
		if hop.Depth == 0 {
			step.Via = leaving(p)
		}
		parents = parents[:min(hop.Depth+1, len(parents))]
		parent := parents[len(parents)-1]
		parent.Next, parents = append(parent.Next, step), append(parents, step)
		if hop.IsQueue {
			d.queue(step, model.QueueID{Vhost: p.ID.Vhost, Name: hop.Name})
		} else if hop.Name == "" {
			step.Name = "(default)"
		}
	}
}

// leaving says why a queue gives a message up.
func leaving(p *model.Profile) string {
	switch ttl, limit := p.Effective.MessageTTL, p.Effective.DeliveryLimit; {
	case ttl.Known && p.Role != model.WorkRole:
		return "after " + display.Duration(topology.Millis(ttl.Value))
	case limit.Known:
		return fmt.Sprintf("rejected, or past %s retries", formatCount(limit))
	}
	return "rejected or expired"
}
