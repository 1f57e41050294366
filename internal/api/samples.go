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
	for from, to := 0, 1; to < len(samples); to++ {
		a, b := samples[from], samples[to]
		if !a.Counted || !b.Counted {
			from = to
			continue
		}
		end := to
		for end+1 < len(samples) && samples[end+1].Counted {
			end++
		}
		// An interval grows until it is long enough. It also takes in a remainder that would be too short.
		short := b.At-a.At < minRateSpan.Milliseconds() || samples[end].At-b.At < minRateSpan.Milliseconds()
		if short && to < end || b.At <= a.At {
			continue
		}
		// The counters wrap around, and so does unsigned subtraction.
		rate := func(before, after uint32) float64 { return float64(after-before) * 1000 / float64(b.At-a.At) }
		rates = append(rates, Rates{
			From: time.UnixMilli(a.At).UTC(), To: time.UnixMilli(b.At).UTC(),
			Published: rate(a.Published, b.Published), Delivered: rate(a.Delivered, b.Delivered),
			Completed: rate(a.Completed, b.Completed), Redelivered: rate(a.Redelivered, b.Redelivered),
		})
		from = to
	}
	return rates
}
