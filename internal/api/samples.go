package api

import (
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// minRateSpan is the shortest time to compute a rate over. The broker updates its
// counters every 5 s, so a shorter one would alternate between zero and double.
const minRateSpan = 10 * time.Second

// Sample is a queue's numbers at one time.
type Sample struct {
	At      time.Time            `json:"at"`
	Ready   uint32               `json:"ready"`
	Unacked uint32               `json:"unacknowledged"`
	Wait    model.Maybe[float64] `json:"wait_seconds"`
}

// Rates are messages per second between two times.
type Rates struct {
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	Published   float64   `json:"published"`
	Delivered   float64   `json:"delivered"`
	Completed   float64   `json:"completed"`
	Redelivered float64   `json:"redelivered"`
}

// history ends at the latest sweep. Values that do not change add no sample, so the last sample is repeated there.
func (q *Row) history() []model.Sample {
	n, swept := len(q.History), q.Report.Sweep().LastSuccess.UnixMilli()
	if n == 0 || !q.Stats.Ready.Known || swept <= q.History[n-1].At {
		return q.History
	}
	last := q.History[n-1]
	last.At, last.Wait = swept, -1
	if q.Wait.Known { // only the wait keeps growing
		last.Wait = float32(q.Wait.Value.Seconds())
	}
	return append(slices.Clip(q.History), last)
}

func samplesOf(history []model.Sample) []Sample {
	samples := make([]Sample, len(history))
	for i, s := range history {
		wait := model.Maybe[float64]{Value: math.Round(float64(s.Wait)*10) / 10, Known: s.Wait >= 0}
		samples[i] = Sample{At: time.UnixMilli(s.At).UTC(), Ready: s.Ready, Unacked: s.Unacked, Wait: wait}
	}
	return samples
}

// ratesOf leaves a gap where the counters were unknown.
func ratesOf(samples []model.Sample) []Rates {
	rates := []Rates{}
	for len(samples) > 0 {
		n := slices.IndexFunc(samples, func(s model.Sample) bool { return !s.Counted })
		if n < 0 {
			n = len(samples)
		}
		counted := samples[:n]
		for from := samples[0].At; n > 0 && from < counted[n-1].At; {
			to := intervalEnd(counted, from)
			rates, from = append(rates, ratesBetween(counted, from, to)), to
		}
		samples = samples[min(n+1, len(samples)):]
	}
	return rates
}

// intervalEnd ends an interval at a sample where it can. A short part takes only as much of a long neighbour
// as it needs to reach minRateSpan, so that a burst is not spread over the quiet time before or after it.
func intervalEnd(samples []model.Sample, from int64) int64 {
	span, end := minRateSpan.Milliseconds(), samples[len(samples)-1].At
	if end-from < 2*span {
		return end
	}
	i := slices.IndexFunc(samples, func(s model.Sample) bool { return s.At >= from+span })
	if samples[i-1].At > from && samples[i].At >= from+2*span {
		return from + span
	}
	if samples[i].At == end {
		return end
	}
	return min(samples[i].At, end-span)
}

// ratesBetween takes a counter to rise evenly from one sample to the next.
func ratesBetween(samples []model.Sample, from, to int64) Rates {
	r := Rates{From: time.UnixMilli(from).UTC(), To: time.UnixMilli(to).UTC()}
	for i, b := range samples[1:] {
		a := samples[i]
		overlap := min(b.At, to) - max(a.At, from)
		if overlap <= 0 {
			continue
		}
		// The counters wrap around, and so does unsigned subtraction.
		rate := func(before, after uint32) float64 {
			return float64(after-before) * float64(overlap) / float64(b.At-a.At) * 1000 / float64(to-from)
		}
		r.Published += rate(a.Published, b.Published)
		r.Delivered += rate(a.Delivered, b.Delivered)
		r.Completed += rate(a.Completed, b.Completed)
		r.Redelivered += rate(a.Redelivered, b.Redelivered)
	}
	return r
}
