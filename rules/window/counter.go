package window

// counter turns a broker's counter into one that never falls. A fall is either a reset or another node's value behind
// a load balancer. The two look the same at first, so the high value is kept until the low one has repeated.
type counter struct {
	total, high, low int64
	lowReadings      uint8
	seen             bool
}

// lowReadingsForReset is how many low readings in a row prove a reset.
const lowReadingsForReset = 4

// observe returns the growth since the last value.
func (c *counter) observe(value int64) (growth int64) {
	switch {
	case !c.seen:
		c.seen, c.total, c.high = true, value, value
	case value >= c.high:
		growth, c.high, c.lowReadings = value-c.high, value, 0
	default:
		if c.lowReadings > 0 {
			growth = max(value-c.low, 0)
		}
		c.low = value
		c.lowReadings++
		if c.lowReadings == lowReadingsForReset {
			c.high, c.lowReadings = value, 0
		}
	}
	c.total += growth
	return growth
}

// Raw is the broker's latest value.
func (c *counter) Raw() int64 {
	if c.lowReadings > 0 {
		return c.low
	}
	return c.high
}
