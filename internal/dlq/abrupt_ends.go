package dlq

import (
	"strconv"

	"github.com/thumper/thumper/internal/broker"
)

// abruptEnds counts, on the broker, the runs that ended while holding messages.
//
// Each such end raises those messages' delivery counts, and a count can be read
// only by holding the message, which is too late. So a run adds a mark before
// it takes anything, and removes it when it holds nothing. No message can have
// been requeued by an abrupt end more often than there are marks.
type abruptEnds struct {
	control *broker.Control
	prefix  string
	count   int
}

func (a *abruptEnds) name(n int) string { return a.prefix + ".cut." + strconv.Itoa(n) }

func (a *abruptEnds) load() error {
	for ; ; a.count++ {
		marked, err := hasMark(a.control, a.name(a.count+1))
		if !marked {
			return err
		}
	}
}

func (a *abruptEnds) add() error {
	a.count++
	return setMark(a.control, a.name(a.count), nil)
}

// lower removes marks from the top, so that a kill leaves no gap.
func (a *abruptEnds) lower(to int) error {
	for ; a.count > to; a.count-- {
		if err := a.control.DeleteExchange(a.name(a.count)); err != nil {
			return err
		}
	}
	return nil
}
