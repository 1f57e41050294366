package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	maxPoints = 100
	// chartLead is how long before the first evidence a chart starts.
	chartLead = 5 * time.Minute
)

// Chart holds a queue's depths across an incident. When it is full, its step doubles.
type Chart struct {
	// Step is the time that one point covers, in seconds. A point has the highest values of that time.
	Step   int64   `json:"step_seconds"`
	Points []Point `json:"points"`
}

// Point is one value of each line of a chart.
type Point struct {
	// At is in Unix seconds.
	At      int64 `json:"at"`
	Ready   int64 `json:"ready,omitempty"`
	Unacked int64 `json:"unacknowledged,omitempty"`
	// DeadLetters is the depth of the queue's dead-letter queues.
	DeadLetters int64 `json:"dead_letters,omitempty"`
	// AfterGap means that the depths are unknown since the point before.
	AfterGap bool `json:"after_gap,omitempty"`
}

func (c *Chart) merge(other Chart) {
	if len(other.Points) == 0 {
		return
	}
	c.Step, c.Points = max(c.Step, other.Step, 1), slices.Concat(c.Points, other.Points)
	slices.SortStableFunc(c.Points, func(a, b Point) int { return cmp.Compare(a.At, b.At) })
	for c.compact(); len(c.Points) > maxPoints; c.compact() {
		c.Step *= 2
	}
}

func (c *Chart) compact() {
	kept := c.Points[:1]
	for _, p := range c.Points[1:] {
		last := &kept[len(kept)-1]
		if p.At/c.Step != last.At/c.Step {
			kept = append(kept, p)
			continue
		}
		last.Ready, last.Unacked = max(last.Ready, p.Ready), max(last.Unacked, p.Unacked)
		last.DeadLetters, last.AfterGap = max(last.DeadLetters, p.DeadLetters), last.AfterGap || p.AfterGap
	}
	c.Points = kept
}

// charted are the queues of one subject. work is nil if the subject is itself a dead-letter queue.
type charted struct {
	work *model.QueueReport
	dlqs []*model.QueueReport
}

// chartedQueues returns false if the subject is no queue, or its depth is unknown.
func chartedQueues(r *model.Report, subject model.Subject) (c charted, ok bool) {
	q := r.Queue(model.QueueID{Vhost: subject.Vhost, Name: subject.Name})
	if subject.Kind != model.QueueSubject || q == nil || !q.Stats.Ready.Known || q.Profile.Role == model.StreamRole {
		return c, false
	}
	if q.Profile.Role == model.DeadLetterRole {
		return charted{dlqs: []*model.QueueReport{q}}, true
	}
	c.work = q
	for _, id := range q.Profile.DeadLetterQueues {
		if dlq := r.Queue(id); dlq != nil {
			c.dlqs = append(c.dlqs, dlq)
		}
	}
	return c, true
}

func (c charted) current(r *model.Report) Point {
	p := Point{At: r.At.Unix()}
	if c.work != nil {
		p.Ready, p.Unacked = r.Ready(c.work).Value, c.work.Stats.Unacked.Value
	}
	for _, dlq := range c.dlqs {
		p.DeadLetters += r.Depth(dlq).Value
	}
	return p
}

// past returns a point for each time since from at which one of the queues has a sample.
func (c charted) past(from time.Time) (points []Point) {
	queues := c.dlqs
	if c.work != nil {
		queues = append(slices.Clip(queues), c.work)
	}
	for _, q := range queues {
		for i, s := range q.History {
			if i+1 < len(q.History) && q.History[i+1].At <= from.UnixMilli() {
				continue
			}
			at := max(s.At, from.UnixMilli())
			p := Point{At: at / 1000, AfterGap: s.UnseenSeconds > 0}
			if c.work != nil {
				work := sampleAt(c.work, at)
				p.Ready, p.Unacked = int64(work.Ready), int64(work.Unacked)
			}
			for _, dlq := range c.dlqs {
				held := sampleAt(dlq, at)
				p.DeadLetters += int64(held.Ready) + int64(held.Unacked)
			}
			points = append(points, p)
		}
	}
	return points
}

// sampleAt returns the latest sample that is not after the time, or else the first.
func sampleAt(q *model.QueueReport, unixMilli int64) (found model.Sample) {
	for i, s := range q.History {
		if i == 0 || s.At <= unixMilli {
			found = s
		}
	}
	return found
}
