package model

import (
	"math"
	"slices"
)

// Histogram counts observations by bucket, in order of bound. Counts are not cumulative.
type Histogram []Bucket

// Bucket counts the observations above From, up to To seconds. To can be +Inf.
type Bucket struct {
	From, To float64
	Count    float64
}

// Merge returns the sum of two histograms, which may have different buckets.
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

// upTo estimates how many observations were at most x. It assumes an even spread within each bucket.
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

// Quantile estimates the q-quantile. The result is at most the last finite bound.
func (h Histogram) Quantile(q float64) float64 {
	var low, high float64
	for _, b := range h {
		high = max(high, b.From)
		if !math.IsInf(b.To, 1) {
			high = max(high, b.To)
		}
	}
	const bisections = 40
	rank := q * h.Total()
	for range bisections {
		middle := (low + high) / 2
		if h.upTo(middle) >= rank {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
