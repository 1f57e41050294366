package truth

import "github.com/thumper/thumper/model"

const defaultStatsInterval seconds = 5

// sample is a queue's numbers at one time.
type sample struct {
	at                        seconds
	known                     bool
	ready, unacked, consumers int64
	counters                  model.Counters
	channel                   channel
	changes                   int64
}

func (s *sample) depth() int64 { return s.ready + s.unacked }

func takeSample(q *queue, now seconds) sample {
	return sample{now, true, q.ready(), q.unacked.count, q.consumers(), q.counters, q.channel, q.changes}
}

// statsTimer takes a sample once in each interval. The API shows it after a delay of up to one more interval.
type statsTimer struct {
	interval, delay, next seconds
	pending, shown        sample
}

func (t *statsTimer) step(q *queue, now seconds) {
	if t.pending.known && now >= t.pending.at+t.delay {
		t.shown, t.pending = t.pending, sample{}
	}
	if now >= t.next {
		t.pending, t.next = takeSample(q, now), now+t.interval
	}
}

// statistics are what the management API knows of a queue. The queue reports its depths and consumers,
// and the channels report the counters, so the two come from different moments.
type statistics struct{ depths, counters statsTimer }

func newStatistics(r random, interval seconds) statistics {
	timer := func() statsTimer {
		return statsTimer{interval: interval, delay: r.between(1, interval), next: r.between(0, interval-1)}
	}
	return statistics{timer(), timer()}
}

func (s *statistics) step(q *queue, now seconds) {
	s.depths.step(q, now)
	s.counters.step(q, now)
}

// restart removes all numbers. They are absent until the timers have run again.
func (s *statistics) restart(r random, now seconds) {
	*s = newStatistics(r, s.depths.interval)
	s.depths.next += now
	s.counters.next += now
}

// report is what a sweep reads. A counter that the broker has not reported yet reads as 0.
func (s *statistics) report(ratesOff bool) model.QueueStats {
	stats, depths := model.QueueStats{State: "running", Node: nodeName}, &s.depths.shown
	if !depths.known {
		return stats
	}
	stats.Ready, stats.Unacked = model.Some(depths.ready), model.Some(depths.unacked)
	stats.Consumers = model.Some(depths.consumers)
	if !ratesOff {
		stats.Counters = model.Some(s.counters.shown.counters)
	}
	return stats
}

// withoutLastDeliveries takes back what consumers have done since the counters were last collected.
func (s *statistics) withoutLastDeliveries(now model.Counters) model.Counters {
	collected := s.counters.shown.counters
	if s.counters.pending.known {
		collected = s.counters.pending.counters
	}
	collected.Published = now.Published
	return collected
}
