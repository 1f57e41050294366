package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// wait reports that the oldest ready message has waited too long.
func wait(q *queue) verdict {
	limit := q.Contract.MaxWait
	switch {
	case limit == 0 || !q.worked():
		return ok
	case !q.wait.Known:
		return unknown
	case q.wait.Value <= limit:
		return verdict{unknown: q.wait.atLeast}
	case q.wait.Value-q.wait.slack <= limit:
		return unknown
	}
	f := q.timing(model.Wait, q.wait.Value, limit)
	f.Trend = q.trend(f.Value, func(s model.Sample) float32 { return s.Wait })
	waited := display.Duration(q.wait.Value)
	if q.wait.atLeast {
		waited = "at least " + waited
	}
	f.Summary = fmt.Sprintf("the oldest of %s has waited %s, over the limit of %s", display.Plural(q.stats.Ready.Value, "ready message"), waited, display.Duration(limit))
	f.Cause, f.Fix = q.whyBehind()
	return breach(f)
}

// estimate is the age of the oldest ready message.
type estimate struct {
	model.Maybe[time.Duration]
	// atLeast means that the message came while we were not watching.
	atLeast bool
	// slack is how much younger it may be, where sweeps are far apart.
	slack time.Duration
}

// gap is the latest stretch, in samples' time, during which a queue could not be seen.
type gap struct{ from, to int64 }

// estimateWait needs no timestamps, because a queue is first in, first out.
// The oldest ready message cannot have been there at a time
//   - since which as many messages have been published as are ready now, or
//   - at which no more were ready than have been delivered since.
//
// The first is blind to dead letters that arrive, and the second to messages
// that expire or are purged. Each only overstates, so the later time wins.
func (q *queue) estimateWait(before model.Sample) estimate {
	switch now := &q.latest; {
	case q.Role == model.StreamRole:
		return estimate{}
	case now.Ready == 0:
		return estimate{Maybe: model.Some(time.Duration(0))}
	case !now.Counted || q.uncounted:
		return estimate{}
	}
	return q.searchWait(before, q.latest)
}

// searchWait is apart because its samples go to the heap, which an empty queue's need not.
func (q *queue) searchWait(before, now model.Sample) estimate {
	// Each is above 0 at a time when the message may already have been there.
	unpublished := func(s *model.Sample) float64 { return float64(now.Ready) - float64(now.Published-s.Published) }
	undelivered := func(s *model.Sample) float64 { return float64(s.Ready) - float64(now.Delivered-s.Delivered) }
	bounds := []func(*model.Sample) float64{undelivered, unpublished}
	if q.refuses() {
		bounds = bounds[:1] // the broker counts a refused publish too
	}

	later, arrived, surely, found := &now, now.At, now.At, false
	for i := len(q.history); i >= 0 && len(q.history) > 0 && !found; i-- {
		s := &before // the last sweep, which the history leaves out if it changed nothing
		if i < len(q.history) {
			s = &q.history[i]
		}
		arrived, surely = s.At, later.At
		for _, excess := range bounds {
			if then := excess(s); then <= 0 {
				found = true
				arrived = max(arrived, s.At+int64(float64(later.At-s.At)*then/(then-excess(later))))
			}
		}
		later = s
	}
	var slack time.Duration
	if q.gap.from <= arrived && arrived < q.gap.to && found {
		arrived, found = q.gap.to, false
	} else if period := q.w.source(sweepID).Period; period > counterLag && found {
		slack = min(time.Duration(surely-arrived)*time.Millisecond, period)
	}
	age := time.Duration(now.At-arrived) * time.Millisecond
	if ttl := q.Effective.MessageTTL; ttl.Known && age.Milliseconds() > ttl.Value {
		return estimate{Maybe: model.Some(time.Duration(ttl.Value) * time.Millisecond)}
	}
	return estimate{Maybe: model.Some(age), atLeast: !found, slack: slack}
}
