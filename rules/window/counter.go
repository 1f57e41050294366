package window

// counter turns a broker's counter into one that never falls.
type counter struct {
	total int64
	// last is the broker's latest value, and high its highest.
	last, high int64
	// lows counts the values in a row that were below high.
	lows uint8
	// flips means that a fall was once undone, so that a fall does not mean a reset.
	seen, flips bool
}

// maxLows values in a row below the highest come from a reset, and not from another node.
const maxLows = 4

// counterChange says how a value relates to the one before it. A higher one hides more.
type counterChange uint8

const (
	counterGrew counterChange = iota
	// counterShifted is a small fall, or its end: a node's share is missing, or another node has older numbers.
	counterShifted
	// counterReset is a fall by more than half.
	counterReset
)

// observe returns the growth since the last value. After a fall, growth past the former high counts only from there.
func (c *counter) observe(value int64) (growth int64, change counterChange) {
	switch {
	case !c.seen:
		c.seen, c.total = true, value
	case 2*value < c.last && !c.flips:
		change = counterReset
	case value < c.last:
		change = counterShifted
	case value >= c.high && c.last < c.high:
		growth, change, c.flips = value-c.high, counterShifted, true
	default:
		growth = value - c.last
	}
	c.total, c.last, c.high = c.total+growth, value, max(c.high, value)
	c.lows++
	if value == c.high || c.lows == maxLows {
		c.high, c.lows = value, 0
	}
	return growth, change
}

// rebase continues from the value of another counter.
func (c *counter) rebase(value int64) {
	if c.seen {
		*c = counter{total: c.total, last: value, high: value, seen: true}
	}
}

// Raw is the broker's latest value.
func (c *counter) Raw() int64 { return c.last }
