package window

import "time"

// minClockJump is the smallest change of the wall clock that moves the samples.
const minClockJump = 5 * time.Second

// clock is the time of the latest event. Durations use the monotonic clock. Samples use wall time, for the charts.
type clock struct {
	Now, started time.Time
	// offset is how far the wall clock was ahead of the monotonic clock when the samples last moved.
	offset time.Duration
}

// advance returns how far the wall clock has jumped, or 0.
func (c *clock) advance(now time.Time) (jump time.Duration) {
	if now.After(c.Now) { // sources report concurrently, so observations can be out of order
		c.Now = now
	}
	jump = c.Now.Round(0).Sub(c.started.Round(0)) - c.Now.Sub(c.started) - c.offset
	if jump.Abs() < minClockJump {
		return 0
	}
	c.offset += jump
	return jump
}

// millis is the current time in the form that samples use.
func (c *clock) millis() int64 {
	return c.started.UnixMilli() + (c.Now.Sub(c.started) + c.offset).Milliseconds()
}

// Since is the time from t to the latest event.
func (c *clock) Since(t time.Time) time.Duration { return c.Now.Sub(t) }
