package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

// counter turns a broker's counter into one that never falls. A fall is a
// reset, or another node's view behind a load balancer; since the two look
// alike at first, the old level is kept until the low one has held for a while.
type counter struct {
	total, high, low int64
	lows             uint8
	seen             bool
}

const lowsOfAReset = 4

// observe returns the growth since the last value.
func (c *counter) observe(value int64) (growth int64) {
	switch {
	case !c.seen:
		c.seen, c.total, c.high = true, value, value
		return 0
	case value >= c.high:
		growth, c.high, c.lows = value-c.high, value, 0
	default:
		if c.lows > 0 {
			growth = max(value-c.low, 0)
		}
		c.low = value
		c.lows++
		if c.lows == lowsOfAReset {
			c.high, c.lows = value, 0
		}
	}
	c.total += growth
	return growth
}

// raw is the broker's latest value.
func (c *counter) raw() int64 {
	if c.lows > 0 {
		return c.low
	}
	return c.high
}

// recently is the span over which arrivals and failures are counted.
const recently = 5 * time.Minute

// buckets holds one number for each half minute that had any, over the recent past.
type buckets []bucket

type bucket struct {
	began time.Time
	n     int64
}

const bucketSpan = 30 * time.Second

// current drops what is no longer recent, and returns the bucket of now. A new one starts at fresh.
func (b *buckets) current(now time.Time, fresh int64) *bucket {
	for len(*b) > 0 && now.Sub((*b)[0].began) > recently {
		*b = (*b)[1:]
	}
	if len(*b) == 0 || now.Sub((*b)[len(*b)-1].began) >= bucketSpan {
		*b = append(*b, bucket{now, fresh})
	}
	return &(*b)[len(*b)-1]
}

// sum adds up the buckets that began within span.
func (b buckets) sum(now time.Time, span time.Duration) (n int64) {
	for _, each := range b {
		if now.Sub(each.began) <= span {
			n += each.n
		}
	}
	return n
}

// tally is a counter of a vhost, with its recent growth.
type tally struct {
	counter
	growth buckets
	// grew is when it last did; a counter that is above 0 at first sight grew then.
	grew time.Time
	// claimed is when an app was last seen to cause that.
	claimed time.Time
	known   bool
}

func (t *tally) observe(now time.Time, value model.Count) {
	t.known = value.Known
	if !t.known {
		return
	}
	first := !t.seen
	n := t.counter.observe(value.Value)
	if n > 0 {
		t.growth.current(now, 0).n += n
	}
	if n > 0 || first && value.Value > 0 {
		t.grew = now
	}
}
