package rules

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/thumper/thumper/model"
)

// history is a queue's samples, oldest first. Reports share it, so a sample
// is never overwritten: it grows by append, and is thinned into a new array.
type history []model.Sample

const (
	mostSamples = 36
	// thinBy samples go at once, which spreads the cost of the new array.
	thinBy = 8
)

// add records s, unless nothing changed. before is the previous sweep's sample,
// which closes a flat stretch so that the change is not smeared across it.
//
// Busy queues fill up in step, and reports keep the old arrays for a moment, so
// thinning all at once would double them. Each has a turn, below thinBy, and is
// first thinned that many samples early.
func (h history) add(before, s model.Sample, turn int) history {
	if len(h) == 0 {
		return append(h, s)
	}
	last := h[len(h)-1]
	unchanged := s
	unchanged.At, unchanged.Wait = last.At, last.Wait
	if unchanged == last || s.At <= last.At {
		return h
	}
	switch {
	case len(h)+2 <= cap(h):
	case cap(h) > mostSamples-thinBy:
		h = h.thinned()
	default:
		h = append(make(history, 0, min(4*cap(h), mostSamples-turn)), h...)
	}
	if before.At > last.At {
		h = append(h, before)
	}
	return append(h, s)
}

// thinned drops the samples that a straight line between their neighbours
// replaces best, for their age. The corners of a burst stay.
func (h history) thinned() history {
	kept := append(make(history, 0, mostSamples), h...)
	for range thinBy {
		cheapest, least := 1, math.Inf(1)
		for i := 1; i < len(kept)-2; i++ {
			if cost := costOfDropping(&kept[i-1], &kept[i], &kept[i+1]) / float64(kept[len(kept)-1].At-kept[i].At); cost < least {
				cheapest, least = i, cost
			}
		}
		kept = slices.Delete(kept, cheapest, cheapest+1)
	}
	return kept
}

// costOfDropping is how far, in milliseconds, b lies from the line through a and c.
func costOfDropping(a, b, c *model.Sample) float64 {
	span := float64(c.At - a.At)
	along := float64(b.At-a.At) / span
	off := func(a, b, c uint32) float64 {
		toB, toC := float64(int32(b-a)), float64(int32(c-a))
		if toB == 0 && toC == 0 {
			return 0
		}
		return math.Abs(toB-along*toC) / max(math.Abs(toB), math.Abs(toC))
	}
	// The constant spaces samples by age where every line is straight.
	return span * (0.1 + max(off(a.Published, b.Published, c.Published),
		off(a.Delivered, b.Delivered, c.Delivered), off(a.Ready+a.Delivered, b.Ready+b.Delivered, c.Ready+c.Delivered)))
}

func (h history) shifted(by time.Duration) history {
	moved := append(make(history, 0, cap(h)), h...)
	for i := range moved {
		moved[i].At += by.Milliseconds()
	}
	return moved
}

// at estimates the numbers at a time that the history covers.
func (h history) at(millis int64) (s model.Sample, covered bool) {
	i := sort.Search(len(h), func(i int) bool { return h[i].At > millis })
	if i == 0 {
		return s, false
	}
	s = h[i-1]
	if i == len(h) {
		return s, true
	}
	next := &h[i]
	along := float64(millis-s.At) / float64(next.At-s.At)
	between := func(a, b uint32) uint32 { return a + uint32(int32(math.Round(along*float64(int32(b-a))))) }
	s.Ready, s.Unacked = between(s.Ready, next.Ready), between(s.Unacked, next.Unacked)
	s.Published, s.Delivered = between(s.Published, next.Published), between(s.Delivered, next.Delivered)
	s.Completed, s.Redelivered = between(s.Completed, next.Completed), between(s.Redelivered, next.Redelivered)
	s.Wait += float32(along) * (next.Wait - s.Wait)
	return s, true
}

// change is what happened to a queue over a stretch of time.
type change struct {
	ready, published, delivered, completed, redelivered int64
}

func changeBetween(from, to model.Sample) change {
	return change{
		ready:     int64(to.Ready) - int64(from.Ready),
		published: int64(to.Published - from.Published), delivered: int64(to.Delivered - from.Delivered),
		completed: int64(to.Completed - from.Completed), redelivered: int64(to.Redelivered - from.Redelivered),
	}
}

// sustained splits the last span into steps, and reports whether holds is true
// of each. It is unknown if holds was true of every step that the history covers.
func (q *queue) sustained(span time.Duration, steps int64, holds func(change) bool) (whole change, answer model.Maybe[bool]) {
	to := q.latest
	for step := int64(1); step <= steps; step++ {
		from, covered := q.history.at(q.latest.At - span.Milliseconds()*step/steps)
		switch {
		case !covered:
			return whole, answer
		case !holds(changeBetween(from, to)):
			return whole, model.Some(false)
		}
		to = from
	}
	return changeBetween(to, q.latest), model.Some(true)
}

// trend draws one of the queue's numbers over the last ten minutes, ending at now.
func (q *queue) trend(now float64, pick func(model.Sample) float32) []float32 {
	const points, longest = 12, 10 * time.Minute
	if len(q.history) == 0 || q.latest.At <= q.history[0].At {
		return nil
	}
	span := min(q.latest.At-q.history[0].At, longest.Milliseconds())
	trend := make([]float32, points)
	for i := range int64(points - 1) {
		s, _ := q.history.at(q.latest.At - span + span*i/(points-1)) // the span lies within the history
		trend[i] = max(pick(s), 0)
	}
	trend[points-1] = float32(now)
	return trend
}

func readyOf(s model.Sample) float32   { return float32(s.Ready) }
func unackedOf(s model.Sample) float32 { return float32(s.Unacked) }
func depthOf(s model.Sample) float32   { return float32(s.Ready) + float32(s.Unacked) }
