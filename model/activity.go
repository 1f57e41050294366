package model

import (
	"math"
	"slices"
)

// Activity is what an app's replicas did, together, since its last observation.
// A replica's first scrape sets its baseline and adds nothing but gauges.
type Activity struct {
	// Replicas were tried, and Unreached of them failed, for the reason in Problem.
	Replicas  int
	Unreached int
	Problem   *Problem

	Consuming  []Consuming
	Publishing []Publishing
}

// Consuming is an app's work on one queue. The vhost is "" where the app names none.
type Consuming struct {
	Queue QueueID
	// Handled counts every outcome. Failed counts errors, panics, rejects and requeues.
	Handled float64
	Failed  float64
	// Retried counts deliveries that were a second or later attempt.
	Retried   Maybe[float64]
	EarlyAcks Maybe[float64]
	// Classes counts errors by class.
	Classes map[string]float64
}

// Publishing is an app's work on one exchange.
type Publishing struct {
	// Exchange is unknown where the client library does not name it.
	Vhost    string
	Exchange Maybe[string]
	// Published counts every outcome, those below included.
	Published   float64
	Nacked      float64
	Returned    float64
	Lost        float64
	Failed      float64
	Unconfirmed float64
	Transient   float64
	// RoutingKeys are those in use, and the others those of nacks and of returns.
	// Each is nil if the keys are unknown or were past the app's label bounds.
	RoutingKeys  []string
	NackedKeys   []string
	ReturnedKeys []string
	Confirms     Histogram
	// OldestUnconfirmed is the longest present wait for a confirm, in seconds.
	OldestUnconfirmed float64
}

// Histogram counts observations by bucket, in order of bound. Counts are not cumulative.
type Histogram []Bucket

// Bucket counts the observations above From, up to To seconds. To can be +Inf.
type Bucket struct {
	From, To float64
	Count    float64
}

// Merge returns the sum of two histograms, whose buckets need not agree.
func (h Histogram) Merge(other Histogram) Histogram {
	sum := slices.Clone(h)
	for _, b := range other {
		if i := slices.IndexFunc(sum, func(s Bucket) bool { return s.From == b.From && s.To == b.To }); i >= 0 {
			sum[i].Count += b.Count
		} else {
			sum = append(sum, b)
		}
	}
	return sum
}

// Total counts the observations.
func (h Histogram) Total() float64 { return h.upTo(math.Inf(1)) }

// upTo estimates how many observations were at most x, spreading each bucket evenly.
func (h Histogram) upTo(x float64) (n float64) {
	for _, b := range h {
		switch {
		case x >= b.To:
			n += b.Count
		case x > b.From && !math.IsInf(b.To, 1):
			n += b.Count * (x - b.From) / (b.To - b.From)
		}
	}
	return n
}

// Quantile estimates the q-quantile. Past the last finite bound it returns that bound.
func (h Histogram) Quantile(q float64) float64 {
	var low, high float64
	for _, b := range h {
		high = max(high, b.From)
		if !math.IsInf(b.To, 1) {
			high = max(high, b.To)
		}
	}
	for rank, step := q*h.Total(), 0; step < 40; step++ {
		if middle := (low + high) / 2; h.upTo(middle) >= rank {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
