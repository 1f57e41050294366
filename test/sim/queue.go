package sim

import (
	"github.com/thumper/thumper/model"
)

// Queue keeps a second-by-second record, so that a sweep can see its depths and its counters late.
type Queue struct {
	model.Declaration
	model.Counters
	Ready, Unacked, Consumers int64
	// Override changes what a sweep reports.
	Override              func(*model.QueueStats)
	DepthLag, CountersLag int
	past                  []model.QueueStats
	// Read is what thumper dlq commands have declared for the queue.
	Read model.DLQRead
}

func (q *Queue) Publish(n int64) { q.Ready, q.Published = q.Ready+n, q.Published+n }

func (q *Queue) Deliver(n int64) int64 {
	n = min(n, q.Ready)
	q.Ready, q.Unacked, q.Delivered = q.Ready-n, q.Unacked+n, q.Delivered+n
	return n
}

func (q *Queue) Ack(n int64) { q.Unacked, q.Acked = q.Unacked-n, q.Acked+n }

// Work delivers and acks up to n.
func (q *Queue) Work(n int64) { q.Ack(q.Deliver(n)) }

func (q *Queue) AutoAck(n int64) {
	n = q.Deliver(n)
	q.Unacked, q.AutoAcked = q.Unacked-n, q.AutoAcked+n
}

// Reject delivers up to n and removes them, which raises no further counter. It returns how many.
func (q *Queue) Reject(n int64) int64 {
	n = q.Deliver(n)
	q.Unacked -= n
	return n
}

// RejectInto rejects up to n, and dead-letters them.
func (q *Queue) RejectInto(dlq *Queue, n int64) {
	n = q.Reject(n)
	dlq.Ready += n
}

// Requeue delivers up to n, and makes them ready again.
func (q *Queue) Requeue(n int64) { q.RejectInto(q, n) }

func (q *Queue) record() {
	q.past = append(q.past[max(len(q.past)-20, 0):], model.QueueStats{
		Ready: model.Some(q.Ready), Unacked: model.Some(q.Unacked), Consumers: model.Some(q.Consumers),
		Counters: model.Some(q.Counters), State: "running", Node: "rabbit@a",
	})
}

func (q *Queue) seen() model.Queue {
	stats := q.past[max(len(q.past)-1-q.DepthLag, 0)]
	stats.Counters = q.past[max(len(q.past)-1-q.CountersLag, 0)].Counters
	if q.Override != nil {
		q.Override(&stats)
	}
	return model.Queue{Declaration: q.Declaration, Stats: stats}
}
