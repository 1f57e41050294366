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

func (q *Queue) estimateWait(previous model.Sample) (wait Wait) {
	switch {
	case q.Role == model.StreamRole, q.Latest.Ready > 0 && !q.Counted():
		return Wait{}
	case q.Latest.Ready == 0:
		wait, q.earlier, q.emptyAt = Wait{Known: true}, nil, q.Latest.At
	default:
		wait = q.searchWait(previous)
		if q.HasPriorities() {
			wait.Max = max(wait.Max, q.sinceEmpty())
		}
	}
	if q.Uncounted { // messages may have left unseen
		wait.Min = min(wait.Min, q.Progress.Stuck)
	}
	if p := &q.Progress; p.Looping(q.Window.Now) { // a requeued message is as old as before
		age := min(p.Stuck, q.Window.Since(q.Rejects.Last))
		wait.Min, wait.Max = max(wait.Min, age), max(wait.Max, age)
	}
	if ttl := q.Effective.MessageTTL; ttl.Known && wait.Max.Milliseconds() > ttl.Value {
		wait.Max = time.Duration(ttl.Value) * time.Millisecond
		wait.Min = min(wait.Min, wait.Max)
	}
	return wait
}

// HasPriorities reports whether the queue is declared with priorities. Newer messages can then pass the oldest for as
// long as any are ready, so first in, first out gives only the lower bound of the wait.
func (q *Queue) HasPriorities() bool {
	return q.Type == model.Classic && q.Effective.MaxPriority.Value > 0
}

// sinceEmpty is the time since the queue was last seen without a ready message.
func (q *Queue) sinceEmpty() time.Duration {
	switch {
	case q.emptyAt != 0:
		return time.Duration(q.Latest.At-q.emptyAt) * time.Millisecond
	case len(q.earlier) > 0:
		return q.restoredMaxWait()
	}
	return unbounded
}

// waitingAt is how many of the messages that are ready now were already there at s. It needs no
// timestamps, because a queue is first in, first out. They cannot be more than
//   - those that are ready now, less all that were published since,
//   - those that were ready then, less all that were taken since, or
//   - the depth then, less all that were completed since or are held now.
//
// The first bound misses dead letters that arrive, the second requeued messages, the third rejected ones, and the
// last two those that expire or are purged. Each can only be too high, so the lowest is used.
func (q *Queue) waitingAt(s *model.Sample) int64 {
	now := &q.Latest
	since := flowBetween(*s, *now)
	taken := max(since.Delivered-since.Redelivered, 0)
	if q.Type == model.Quorum && len(q.RetryQueues)+len(q.SourceQueues) > 0 {
		taken = since.Delivered // what comes from another quorum queue is delivered as a redelivery
	}
	waiting := min(int64(s.Ready)-taken, int64(now.Ready)-since.Growth-since.Completed)
	if q.RejectsWhenFull() { // the broker counts a refused publish too
		return waiting
	}
	return min(waiting, int64(now.Ready)-since.Published)
}

// skewed reports whether s rules out the ready messages only because its depth is newer than its counters.
// That lasts for less than a lag, so an older sample then disagrees.
func (q *Queue) skewed(older History, s *model.Sample) bool {
	if s.Ready == 0 {
		return false
	}
	for i := range slices.Backward(older) {
		if s.At-older[i].At >= q.Window.Lag().Milliseconds() {
			return q.waitingAt(&older[i]) > 0
		}
	}
	return false
}

// searchWait finds the latest time at which none of the ready messages was there.
func (q *Queue) searchWait(previous model.Sample) Wait {
	age := func(at int64) time.Duration { return time.Duration(q.Latest.At-at) * time.Millisecond }
	// The previous sweep is not in the history if it changed nothing.
	parts, later := []History{{previous}, q.History, q.earlier}, q.Latest
	if len(q.History) == 0 {
		parts = parts[2:]
	}
	for n, part := range parts {
		for i := range slices.Backward(part) {
			s := part[i]
			then := q.waitingAt(&s)
			switch {
			case s.At < q.resetAt && then > 0:
				return Wait{Min: age(q.resetAt), Max: unbounded, Known: true}
			case s.At < q.resetAt:
				return Wait{Min: age(later.At), Max: unbounded, Known: true}
			case then > 0 || q.skewed(part[:i], &s):
				later = s
				continue
			case n == len(parts)-1 && i < len(part)-1: // of the restored samples, only the last is exact
				return Wait{Min: age(later.At), Max: q.restoredMaxWait(), Known: true}
			}
			arrived := s.At + int64(float64(later.At-s.At)*float64(then)/float64(then-q.waitingAt(&later)))
			unseen := time.Duration(later.UnseenSeconds) * time.Second
			return Wait{Min: max(age(arrived)-unseen, age(later.At)), Max: min(age(arrived)+unseen, age(s.At)), Known: true}
		}
	}
	return Wait{Min: age(later.At), Max: unbounded, Known: true}
}

// savedWaitSteps is into how many parts the ready messages are split when their ages are saved.
const savedWaitSteps = 4

// restoredMaxWait is the greatest age of a message from before a restart.
func (q *Queue) restoredMaxWait() time.Duration {
	if first := q.earlier[0]; first.Ready == 0 {
		return time.Duration(q.Latest.At-first.At) * time.Millisecond
	}
	return unbounded
}

// waiting says how many of the ready messages had arrived, at least, by some
// times, oldest first. A first count of 0 is exact.
func (q *Queue) waiting() (steps []model.Waiting) {
	ready := int64(q.Latest.Ready)
	oldest := q.Latest.At - q.Wait.Min.Milliseconds()
	if q.Wait.Max != unbounded {
		steps = append(steps, model.Waiting{At: q.Latest.At - q.Wait.Max.Milliseconds()})
	}
	steps = append(steps, model.Waiting{At: oldest, Count: 1})
	for _, part := range []History{q.earlier, q.History} {
		for _, s := range part {
			count := min(q.waitingAt(&s), ready)
			if s.At >= oldest && count*savedWaitSteps/ready > steps[len(steps)-1].Count*savedWaitSteps/ready {
				steps = append(steps, model.Waiting{At: s.At, Count: count})
			}
		}
	}
	return steps
}

// restoreWait turns the saved ages into samples for searchWait, unless the counters were reset.
func (q *Queue) restoreWait(saved *model.Progress, raw model.Counters) {
	if len(saved.Waiting) == 0 || raw.Delivered < saved.Delivered || raw.Published < saved.Published ||
		q.hostStartedWithin(time.Duration(q.Latest.At-saved.Waiting[0].At)*time.Millisecond) {
		return
	}
	ready := saved.Waiting[len(saved.Waiting)-1].Count
	for _, step := range saved.Waiting {
		q.earlier = append(q.earlier, model.Sample{
			At: step.At, Ready: uint32(step.Count), UnseenSeconds: math.MaxUint16,
			Unacked: uint32(saved.Unacked), Completed: uint32(saved.Completed),
			Published: uint32(saved.Published - (ready - step.Count)),
			Delivered: uint32(saved.Delivered), Redelivered: uint32(saved.Redelivered),
		})
	}
}
