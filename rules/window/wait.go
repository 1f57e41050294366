package window

import (
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Wait is the age of the oldest ready message. It lies between Min and Max, which
// differ if the message arrived while the queue was not seen. Unless Known, they are out of date.
type Wait struct {
	Min, Max time.Duration
	Known    bool
}

const unbounded = time.Duration(math.MaxInt64)

// AtLeast reports whether the message may be clearly older than Min.
func (w Wait) AtLeast() bool { return w.Known && w.Max-w.Min > CounterLag }

// estimateWait needs no timestamps, because a queue is first in, first out.
// The oldest ready message cannot have been there at a time
//   - since which as many messages have been published as are ready now, or
//   - at which no more were ready than have been delivered since.
//
// The first bound misses dead letters that arrive, and the second misses messages
// that expire or are purged. Each can only overestimate the age, so the later time is used.
func (q *Queue) estimateWait(previous model.Sample) (wait Wait) {
	switch {
	case q.Role == model.StreamRole, q.Latest.Ready > 0 && !q.Counted():
		return Wait{}
	case q.Latest.Ready == 0:
		wait, q.earlier = Wait{Known: true}, nil
	default:
		wait = q.searchWait(previous, q.Latest)
	}
	if q.Uncounted { // messages may have left unseen
		wait.Min = min(wait.Min, q.Progress.Stuck)
	}
	if q.Progress.Looping(q.Window.Now) { // a requeued message is as old as before
		wait.Min, wait.Max = max(wait.Min, q.Progress.Stuck), max(wait.Max, q.Progress.Stuck)
	}
	if ttl := q.Effective.MessageTTL; ttl.Known && wait.Max.Milliseconds() > ttl.Value {
		wait.Max = time.Duration(ttl.Value) * time.Millisecond
		wait.Min = min(wait.Min, wait.Max)
	}
	return wait
}

// takenBetween counts the messages that consumers took. A redelivery is no further message,
// except that a quorum queue delivers what comes from another quorum queue as a redelivery.
func (q *Queue) takenBetween(from, to *model.Sample) int64 {
	if q.Type == model.Quorum && len(q.RetryQueues)+len(q.SourceQueues) > 0 {
		return int64(to.Delivered - from.Delivered)
	}
	return max(int64(to.Delivered-from.Delivered)-int64(to.Redelivered-from.Redelivered), 0)
}

// searchWait is a separate function because its samples escape to the heap, which an empty queue should not pay for.
func (q *Queue) searchWait(previous, now model.Sample) Wait {
	// Each bound is above 0 at a time when the message may already have been there.
	unpublished := func(s *model.Sample) float64 { return float64(now.Ready) - float64(now.Published-s.Published) }
	undelivered := func(s *model.Sample) float64 { return float64(s.Ready) - float64(q.takenBetween(s, &now)) }
	bounds := []func(*model.Sample) float64{undelivered, unpublished}
	if q.RejectsWhenFull() {
		bounds = bounds[:1] // the broker counts a refused publish too
	}
	age := func(at int64) time.Duration { return time.Duration(now.At-at) * time.Millisecond }
	// The previous sweep is not in the history if it changed nothing.
	parts, later := []History{{previous}, q.History, q.earlier}, &now
	if len(q.History) == 0 {
		parts = parts[2:]
	}
	for _, part := range parts {
		for i := range slices.Backward(part) {
			s, arrived := &part[i], int64(0)
			for _, excess := range bounds {
				if then := excess(s); then <= 0 {
					arrived = max(arrived, s.At+int64(float64(later.At-s.At)*then/(then-excess(later))))
				}
			}
			if arrived != 0 {
				unseen := time.Duration(later.UnseenSeconds) * time.Second
				return Wait{Min: max(age(arrived)-unseen, age(later.At)), Max: min(age(arrived)+unseen, age(s.At)), Known: true}
			}
			later = s
		}
	}
	return Wait{Min: age(later.At), Max: unbounded, Known: true}
}

// savedWaitSteps is into how many parts the ready messages are split when their ages are saved.
const savedWaitSteps = 4

// waiting says how many of the ready messages had arrived by some times, oldest first.
func (q *Queue) waiting() (steps []model.Waiting) {
	ready := int64(q.Latest.Ready)
	add := func(at, count int64) {
		if len(steps) == 0 || count*savedWaitSteps/ready > steps[len(steps)-1].Count*savedWaitSteps/ready {
			steps = append(steps, model.Waiting{At: at, Count: count})
		}
	}
	oldest := q.Latest.At - q.Wait.Min.Milliseconds()
	add(oldest, 1)
	for _, part := range []History{q.earlier, q.History} {
		for _, s := range part {
			count := min(int64(s.Ready)-q.takenBetween(&s, &q.Latest), ready)
			if s.At >= oldest && count > 0 {
				add(s.At, count)
			}
		}
	}
	return steps
}

// restoreWait turns the saved ages into samples for searchWait, unless the counters were reset.
func (q *Queue) restoreWait(saved *model.Progress, raw model.Counters) {
	if len(saved.Waiting) == 0 || raw.Delivered < saved.Delivered || raw.Published < saved.Published {
		return
	}
	ready := saved.Waiting[len(saved.Waiting)-1].Count
	for _, step := range saved.Waiting {
		q.earlier = append(q.earlier, model.Sample{
			At: step.At, Ready: uint32(step.Count), UnseenSeconds: math.MaxUint16,
			Published: uint32(saved.Published - (ready - step.Count)),
			Delivered: uint32(saved.Delivered), Redelivered: uint32(saved.Redelivered),
		})
	}
}
