package dlq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The client library closes the connection on a header table that is larger
// than a frame, deeply nested or very long. The broker delivers all of these,
// so Thumper decodes the table of a dead letter itself.

// maxDepth is how deeply the tables and lists in a header may be nested.
const maxDepth = 1000

var (
	errTruncated = errors.New("a value is cut short")
	errTooDeep   = fmt.Errorf("nested deeper than %d levels", maxDepth)
)

// wireReader reads AMQP values. After the first error it returns zeros.
type wireReader struct {
	data []byte
	err  error
}

func (r *wireReader) next(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errTruncated)
		return nil
	}
	head := r.data[:n]
	r.data = r.data[n:]
	return head
}

func (r *wireReader) fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

// unsigned reads an integer of that many bytes.
func (r *wireReader) unsigned(size uint64) (n uint64) {
	for _, b := range r.next(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *wireReader) shortBytes() []byte { return r.next(r.unsigned(1)) }
func (r *wireReader) longBytes() []byte  { return r.next(r.unsigned(4)) }

// each calls readItem for every item of the table or list that comes next.
func (r *wireReader) each(depth int, readItem func(items *wireReader)) {
	items := wireReader{data: r.longBytes()}
	if depth > maxDepth {
		items.fail(errTooDeep)
	}
	for len(items.data) > 0 {
		readItem(&items)
	}
	if items.err != nil {
		r.fail(items.err)
	}
}

func (r *wireReader) table(depth int) amqp.Table {
	table := amqp.Table{}
	r.each(depth, func(items *wireReader) {
		name := string(items.shortBytes())
		table[name] = items.value(depth)
	})
	return table
}

func (r *wireReader) value(depth int) any {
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
		r.each(depth+1, func(items *wireReader) { list = append(list, items.value(depth+1)) })
		return list
	}
	r.fail(fmt.Errorf("a value has the unknown type %q", kind))
	return nil
}

// wireSize is how many bytes a header's value takes in a frame, with its type.
func wireSize(value any) int {
	const typeAndLength = 1 + 4
	size := typeAndLength
	switch v := value.(type) {
	case nil:
		return 1
	case int: // written as 32 bits
		return 1 + 4
	case time.Time:
		return 1 + 8
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			size += wireSize(item)
		}
	case amqp.Table:
		for name, item := range v {
			size += 1 + len(name) + wireSize(item)
		}
	default:
		return 1 + binary.Size(v)
	}
	return size
}

// headerFrameSize is the size of the one frame that must hold a message's headers and properties.
func headerFrameSize(p *amqp.Publishing) int {
	size := frameStart + contentHeaderStart + 1
	if len(p.Headers) > 0 {
		size += wireSize(p.Headers) - 1 // the outer table has no type
	}
	for _, text := range []string{
		p.ContentType, p.ContentEncoding, p.CorrelationId, p.ReplyTo, p.Expiration, p.MessageId, p.Type, p.UserId, p.AppId,
	} {
		size += min(len(text), 1) + len(text)
	}
	size += int(min(p.DeliveryMode, 1) + min(p.Priority, 1))
	if !p.Timestamp.IsZero() {
		size += 8
	}
	return size
}

// memorySize is about how many bytes a decoded header takes in memory.
func memorySize(value any) int {
	const perValue, perTable = 48, 320
	size := perValue
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			size += memorySize(item)
		}
	case amqp.Table:
		size += perTable
		for name, item := range v {
			size += perValue + len(name) + memorySize(item)
		}
	}
	return size
}
