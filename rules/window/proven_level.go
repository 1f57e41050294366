package window

import (
	"slices"
	"time"
)

// provenLevel turns a DLQ's level into a count of arrivals that can be added up over hours. The depth and the counters
// differ in age, so the level is only known to lie in a range. The proven level moves when it is outside that range.
type provenLevel struct {
	level int64
	// samples go back to the last one that is at least a lag old.
	samples []levelSample
	// fellAt is when messages last left without being completed.
	fellAt time.Time
}

type levelSample struct {
	at              time.Time
	depth, consumed int64
}

// observe takes the level and the part of it that consumers have completed. It returns the new arrivals.
func (p *provenLevel) observe(now time.Time, level, consumed int64, lag time.Duration) (arrived int64) {
	if len(p.samples) == 0 {
		p.level = level
	}
	for len(p.samples) > 1 && now.Sub(p.samples[1].at) >= lag {
		p.samples = slices.Delete(p.samples, 0, 1)
	}
	depth := level - consumed
	p.samples = append(p.samples, levelSample{now, depth, consumed})
	low, high := depth+p.samples[0].consumed, level
	for _, s := range p.samples {
		high = max(high, s.depth+consumed)
	}
	if high < p.level {
		p.level, p.fellAt = high, now
	}
	arrived = max(low-p.level, 0)
	p.level += arrived
	return arrived
}
