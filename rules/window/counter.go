package window

// counter turns a broker's counter into one that never falls.
type counter struct {
	total int64
	// last is the broker's latest value, and high its highest.
	last, high int64
	// lows counts the values in a row that were below high.
	lows uint8
	seen bool
}

// maxLows values in a row below the highest come from a reset, and not from another node.
const maxLows = 4

// observe returns the growth since the last value. A fall is a reset, or another node's value behind a load
// balancer. So growth past the former high counts only from there, and reset is true at both changes.
func (c *counter) observe(value int64) (growth int64, reset bool) {
	switch {
	case !c.seen:
		c.seen, c.total = true, value
	case value < c.last:
		reset = true
	case value >= c.high:
		growth, reset = value-c.high, c.last < c.high
	default:
		growth = value - c.last
	}
	c.total, c.last, c.high = c.total+growth, value, max(c.high, value)
	c.lows++
	if value == c.high || c.lows == maxLows {
		c.high, c.lows = value, 0
	}
	return growth, reset
}

// Raw is the broker's latest value.
func (c *counter) Raw() int64 { return c.last }
