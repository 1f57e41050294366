package window

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/thumper/thumper/model"
)

// History is a queue's samples, oldest first. Reports share it, so a sample is
// never overwritten: the history grows by append, and is thinned into a new array.
type History []model.Sample

const (
	maxSamples   = 36
	growthFactor = 4
	// thinBy samples are dropped at once, which spreads the cost of the new array.
	thinBy = 8
	// baseDropCost spaces the samples by age where all lines are straight.
	baseDropCost = 0.1
)

// add records s, unless nothing changed. previous is the sample of the sweep before. It marks the end of a flat
// period, so that the change is not spread over that period.
//
// Busy queues fill their histories at the same time, and reports keep the old arrays for a moment, so thinning
// all at once would double the memory. Each history is therefore first thinned offset samples early.
func (h History) add(previous, s model.Sample, offset int) History {
	if len(h) == 0 {
		return append(h, s)
	}
	last, unchanged := h[len(h)-1], s
	unchanged.At, unchanged.Wait, unchanged.UnseenSeconds = last.At, last.Wait, last.UnseenSeconds
	if unchanged == last || s.At <= last.At {
		return h
	}
	switch {
	case len(h)+2 <= cap(h): // there is room for both samples
	case cap(h) > maxSamples-thinBy:
		h = h.thinned()
	default:
		h = append(make(History, 0, min(growthFactor*cap(h), maxSamples-offset)), h...)
	}
	if previous.At > last.At {
		h = append(h, previous)
	}
	return append(h, s)
}

// thinned drops the samples that are closest, for their age, to the line between their neighbours.
// The start and the end of a burst stay.
func (h History) thinned() History {
	kept := append(make(History, 0, maxSamples), h...)
	for range thinBy {
		cheapest, minCost := 1, math.Inf(1)
		for i := 1; i < len(kept)-2; i++ {
			age := float64(kept[len(kept)-1].At - kept[i].At)
			if cost := dropCost(&kept[i-1], &kept[i], &kept[i+1]) / age; cost < minCost {
				cheapest, minCost = i, cost
			}
		}
		kept[cheapest+1].UnseenSeconds = max(kept[cheapest+1].UnseenSeconds, kept[cheapest].UnseenSeconds)
		kept = slices.Delete(kept, cheapest, cheapest+1)
	}
	return kept
}

// dropCost is the distance, in milliseconds, of b from the line through a and c.
func dropCost(a, b, c *model.Sample) float64 {
	span := float64(c.At - a.At)
	fraction := float64(b.At-a.At) / span
	distance := func(a, b, c uint32) float64 {
		toB, toC := float64(int32(b-a)), float64(int32(c-a))
		if toB == 0 && toC == 0 {
			return 0
		}
		return math.Abs(toB-fraction*toC) / max(math.Abs(toB), math.Abs(toC))
	}
	published := distance(a.Published, b.Published, c.Published)
	delivered := distance(a.Delivered, b.Delivered, c.Delivered)
	arrived := distance(a.Ready+a.Delivered, b.Ready+b.Delivered, c.Ready+c.Delivered)
	depth := distance(a.Ready+a.Unacked, b.Ready+b.Unacked, c.Ready+c.Unacked)
	return span * (baseDropCost + max(published, delivered, arrived, depth))
}

func (h History) shifted(millis int64) History {
	moved := append(make(History, 0, cap(h)), h...)
	for i := range moved {
		moved[i].At += millis
	}
	return moved
}

// indexAt finds the newest sample that is not after the time. It returns -1 if there is none.
func (h History) indexAt(millis int64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].At > millis }) - 1
}

// At estimates the numbers at a time. It returns the zero sample for a time before the history.
func (h History) At(millis int64) (s model.Sample) {
	i := h.indexAt(millis) + 1
	if i > 0 {
		s = h[i-1]
	}
	if i == 0 || i == len(h) {
		return s
	}
	next := &h[i]
	fraction := float64(millis-s.At) / float64(next.At-s.At)
	between := func(a, b uint32) uint32 { return a + uint32(int32(math.Round(fraction*float64(int32(b-a))))) }
	s.Ready, s.Unacked = between(s.Ready, next.Ready), between(s.Unacked, next.Unacked)
	s.Published, s.Delivered = between(s.Published, next.Published), between(s.Delivered, next.Delivered)
	s.Completed, s.Redelivered = between(s.Completed, next.Completed), between(s.Redelivered, next.Redelivered)
	s.Wait += float32(fraction) * (next.Wait - s.Wait)
	return s
}

// HistoryLength is the time from the oldest sample to the latest sweep.
func (q *Queue) HistoryLength() time.Duration {
	if len(q.History) == 0 {
		return 0
	}
	return time.Duration(q.Latest.At-q.History[0].At) * time.Millisecond
}

// Ago estimates the numbers at that time before the latest sweep.
func (q *Queue) Ago(d time.Duration) model.Sample {
	if d == 0 {
		return q.Latest // it may not be in the history yet
	}
	return q.History.At(q.Latest.At - d.Milliseconds())
}

// Trend returns one of the queue's numbers at even steps over the last ten minutes. The last point is current.
func (q *Queue) Trend(current float64, number func(model.Sample) float32) []float32 {
	const steps, maxSpan = 11, 10 * time.Minute
	span := min(q.HistoryLength(), maxSpan)
	if span <= 0 {
		return nil
	}
	trend := make([]float32, 0, steps+1)
	for step := steps; step > 0; step-- {
		trend = append(trend, max(number(q.Ago(span*time.Duration(step)/steps)), 0))
	}
	return append(trend, float32(current))
}
