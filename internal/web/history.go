package web

import (
	"time"

	"github.com/thumper/thumper/model"
)

// rateSpan is the least time that a rate is taken over. The broker updates its
// counters every 5 s, so a shorter one would swing between zero and double.
const rateSpan = 10 * time.Second

// Sample is a queue's numbers at one time.
type Sample struct {
	At      time.Time            `json:"at"`
	Ready   uint32               `json:"ready"`
	Unacked uint32               `json:"unacknowledged"`
	Wait    model.Maybe[float64] `json:"wait_seconds"`
}

// Rates are messages a second between two times.
type Rates struct {
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	Published   float64   `json:"published"`
	Delivered   float64   `json:"delivered"`
	Completed   float64   `json:"completed"`
	Redelivered float64   `json:"redelivered"`
}

// history runs up to the latest sweep and no further. Values that stand still add no sample, so the last is repeated there.
func (q *row) history() []model.Sample {
	n := len(q.History)
	if n == 0 || !q.Stats.Ready.Known {
		return q.History
	}
	last := q.History[n-1]
	if swept := sweepOf(q.report).LastSuccess.UnixMilli(); swept > last.At {
		// Only the wait goes on growing.
		last.At, last.Wait = swept, -1
		if q.Wait.Known {
			last.Wait = float32(q.Wait.Value.Seconds())
		}
		return append(q.History[:n:n], last)
	}
	return q.History
}

func sampleOf(s model.Sample) Sample {
	return Sample{
		At: time.UnixMilli(s.At).UTC(), Ready: s.Ready, Unacked: s.Unacked,
		Wait: model.Maybe[float64]{Value: tenths(float64(s.Wait)), Known: s.Wait >= 0},
	}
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
		// A stretch goes on until it is long enough, and takes in a rest that would not be.
		short := b.At-a.At < rateSpan.Milliseconds() || samples[end].At-b.At < rateSpan.Milliseconds()
		if short && to < end || b.At <= a.At {
			continue
		}
		// The counters wrap, and so does unsigned subtraction.
		per := func(before, after uint32) float64 { return float64(after-before) * 1000 / float64(b.At-a.At) }
		rates = append(rates, Rates{
			From: time.UnixMilli(a.At).UTC(), To: time.UnixMilli(b.At).UTC(),
			Published: per(a.Published, b.Published), Delivered: per(a.Delivered, b.Delivered),
			Completed: per(a.Completed, b.Completed), Redelivered: per(a.Redelivered, b.Redelivered),
		})
		from = to
	}
	return rates
}
