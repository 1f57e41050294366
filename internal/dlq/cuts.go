package dlq

import "strconv"

// cuts counts, on the broker, the runs that ended while holding messages.
//
// Each such end raises those messages' delivery counts, and a count can be read
// only by holding the message, which is too late. So a run adds a mark before
// it takes anything, and removes it when it has nothing in hand. No message can
// have been given back by us more often than there are marks.
type cuts struct {
	control *Control
	prefix  string
	count   int
}

func (c *cuts) name(n int) string { return c.prefix + ".cut." + strconv.Itoa(n) }

func (c *cuts) load() error {
	for ; ; c.count++ {
		if marked, err := c.control.marked(c.name(c.count + 1)); !marked {
			return err
		}
	}
}

func (c *cuts) add() error {
	c.count++
	return c.control.mark(c.name(c.count))
}

// lower removes marks from the top, so that a kill leaves no gap.
func (c *cuts) lower(to int) error {
	for ; c.count > to; c.count-- {
		if err := c.control.DeleteExchange(c.name(c.count)); err != nil {
			return err
		}
	}
	return nil
}
