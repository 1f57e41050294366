// Package wire receives deliveries in bounded memory, whatever their headers and sizes, and measures
// messages as AMQP 0-9-1 frames. It does what the client library does not.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The client library closes the connection on a header table that is larger
// than a frame, deeply nested or very long. The broker delivers all of these,
// so Thumper decodes the table of a dead letter itself.

// MaxDepth is how deeply the tables and lists in a header may be nested.
const MaxDepth = 1000

var (
	errTruncated = errors.New("a value is cut short")
	// ErrTooDeep is the error for a header past MaxDepth.
	ErrTooDeep = fmt.Errorf("nested deeper than %d levels", MaxDepth)
)

// reader reads AMQP values. After the first error it returns zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) next(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errTruncated)
		return nil
	}
	head := r.data[:n]
	r.data = r.data[n:]
	return head
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

// unsigned reads an integer of that many bytes.
func (r *reader) unsigned(size uint64) (n uint64) {
	for _, b := range r.next(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) shortBytes() []byte { return r.next(r.unsigned(1)) }
func (r *reader) longBytes() []byte  { return r.next(r.unsigned(4)) }

// each calls readItem for every item of the table or list that comes next.
func (r *reader) each(depth int, readItem func(items *reader)) {
	items := reader{data: r.longBytes()}
	if depth > MaxDepth {
		items.fail(ErrTooDeep)
	}
	for len(items.data) > 0 {
		readItem(&items)
	}
	if items.err != nil {
		r.fail(items.err)
	}
}

func (r *reader) table(depth int) amqp.Table {
	table := amqp.Table{}
	r.each(depth, func(items *reader) {
		name := string(items.shortBytes())
		table[name] = items.value(depth)
	})
	return table
}

func (r *reader) value(depth int) any {
	kind := byte(r.unsigned(1))
	switch kind {
	case 'V':
		return nil
	case 't':
		return r.unsigned(1) != 0
	case 'b':
		return int8(r.unsigned(1))
	case 'B':
		return uint8(r.unsigned(1))
	case 's':
		return int16(r.unsigned(2))
	case 'u':
		return uint16(r.unsigned(2))
	case 'I':
		return int32(r.unsigned(4))
	case 'i':
		return uint32(r.unsigned(4))
	case 'l', 'L':
		return int64(r.unsigned(8))
	case 'f':
		return math.Float32frombits(uint32(r.unsigned(4)))
	case 'd':
		return math.Float64frombits(r.unsigned(8))
	case 'D':
		return amqp.Decimal{Scale: uint8(r.unsigned(1)), Value: int32(r.unsigned(4))}
	case 'T':
		return time.Unix(int64(r.unsigned(8)), 0)
	case 'S':
		return string(r.longBytes())
	case 'x':
		return bytes.Clone(r.longBytes())
	case 'F':
		return r.table(depth + 1)
	case 'A':
		var list []any
		r.each(depth+1, func(items *reader) { list = append(list, items.value(depth+1)) })
		return list
	}
	r.fail(fmt.Errorf("a value has the unknown type %q", kind))
	return nil
}
