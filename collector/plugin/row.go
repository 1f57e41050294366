package plugin

import (
	"math/bits"
	"slices"

	"github.com/thumper/thumper/model"
)

// fieldSet has one bit for each field.
type fieldSet uint64

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

// row holds the values of one set of labels on one node.
type row struct {
	// id has no name for an exchange, and no vhost either for a channel or the node itself.
	id      model.QueueID
	channel string
	// exchange is set for the row of an exchange itself.
	exchange *model.ExchangeID
	// key is the text of its labels, and next the row that followed it the last time.
	key  string
	next *row
	// known are the fields of the latest reply, and pending those of the reply that is being read.
	known, pending fieldSet
	// Most fields of most rows are always 0. values has one entry for each of the others, which are in stored.
	stored fieldSet
	values []int64
	// total is where its counters are added. It is nil until they first are.
	total   *total
	watched bool
	// missed counts the replies in a row that did not have it.
	missed uint8
}

func (r *row) index(f field) int { return bits.OnesCount64(uint64(r.stored & (1<<f - 1))) }

// value is the field's last value, also if the latest reply did not have it.
func (r *row) value(f field) int64 {
	if !r.stored.has(f) {
		return 0
	}
	return r.values[r.index(f)]
}

func (r *row) set(f field, value int64) {
	if r.stored.has(f) {
		r.values[r.index(f)] = value
	} else if value != 0 {
		r.values, r.stored = slices.Insert(r.values, r.index(f), value), r.stored|1<<f
	}
}

func (r *row) has(f field) bool { return r.known.has(f) }

// count is unknown for a nil row.
func (r *row) count(f field) model.Count {
	if r == nil || !r.has(f) {
		return model.Count{}
	}
	return model.Some(r.value(f))
}
