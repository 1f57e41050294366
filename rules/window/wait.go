package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// Wait is the estimated age of the oldest ready message.
type Wait struct {
	model.Maybe[time.Duration]
	// AtLeast means that the message arrived while we were not watching.
	AtLeast bool
	// Margin is how much younger the message may be. It is 0 unless sweeps are far apart.
	Margin time.Duration
}

// gap is the latest period, in the samples' time, during which a queue could not be seen.
type gap struct{ from, to int64 }

// estimateWait needs no timestamps, because a queue is first in, first out.
// The oldest ready message cannot have been there at a time
//   - since which as many messages have been published as are ready now, or
//   - at which no more were ready than have been delivered since.
//
// The first bound misses dead letters that arrive, and the second misses messages
// that expire or are purged. Each can only overestimate the age, so the later time is used.
func (q *Queue) estimateWait(previous model.Sample) Wait {
	switch {
	case q.Role == model.StreamRole:
		return Wait{}
	case q.Latest.Ready == 0:
		return Wait{Maybe: model.Some(time.Duration(0))}
	case !q.Latest.Counted || q.UncountedConsumers:
		return Wait{}
	}
	return q.searchWait(previous, q.Latest)
}

// searchWait is a separate function because its samples escape to the heap, which an empty queue should not pay for.
func (q *Queue) searchWait(previous, now model.Sample) Wait {
	// Each bound is above 0 at a time when the message may already have been there.
	unpublished := func(s *model.Sample) float64 { return float64(now.Ready) - float64(now.Published-s.Published) }
	undelivered := func(s *model.Sample) float64 { return float64(s.Ready) - float64(now.Delivered-s.Delivered) }
	bounds := []func(*model.Sample) float64{undelivered, unpublished}
	if q.RejectsWhenFull() {
		bounds = bounds[:1] // the broker counts a refused publish too
	}

	later, arrived, arrivedBy, found := &now, now.At, now.At, false
	for i := len(q.History); i >= 0 && len(q.History) > 0 && !found; i-- {
		s := &previous // the last sweep, which is not in the history if it changed nothing
		if i < len(q.History) {
			s = &q.History[i]
		}
		arrived, arrivedBy = s.At, later.At
		for _, excess := range bounds {
			if then := excess(s); then <= 0 {
				found = true
				arrived = max(arrived, s.At+int64(float64(later.At-s.At)*then/(then-excess(later))))
			}
		}
		later = s
	}
	var margin time.Duration
	if found && q.gap.from <= arrived && arrived < q.gap.to {
		arrived, found = q.gap.to, false
	} else if found && q.Window.Sweep.Period > CounterLag {
		margin = min(time.Duration(arrivedBy-arrived)*time.Millisecond, q.Window.Sweep.Period)
	}
	age := time.Duration(now.At-arrived) * time.Millisecond
	if ttl := q.Effective.MessageTTL; ttl.Known && age.Milliseconds() > ttl.Value {
		return Wait{Maybe: model.Some(time.Duration(ttl.Value) * time.Millisecond)}
	}
	return Wait{Maybe: model.Some(age), AtLeast: !found, Margin: margin}
}
