package rules

import "time"

// clock is the time of the latest event. Durations come from the monotonic
// reading; samples carry wall time, for the charts.
type clock struct {
	now, started time.Time
	// offset is the wall clock's lead over the monotonic one, as far as the samples know.
	offset time.Duration
}

// advance returns by how much the wall clock has jumped, if it has.
func (c *clock) advance(now time.Time) (jump time.Duration) {
	if now.After(c.now) { // lanes report concurrently, so not quite in order
		c.now = now
	}
	lead := c.now.Round(0).Sub(c.started.Round(0)) - c.now.Sub(c.started)
	jump = lead - c.offset
	if jump.Abs() < 5*time.Second {
		return 0
	}
	c.offset = lead
	return jump
}

// millis is the present as a sample's time.
func (c *clock) millis() int64 {
	return c.started.UnixMilli() + (c.now.Sub(c.started) + c.offset).Milliseconds()
}

func (c *clock) since(t time.Time) time.Duration { return c.now.Sub(t) }
