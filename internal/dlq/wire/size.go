package wire

import (
	"encoding/binary"
	"runtime/debug"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ValueSize is how many bytes a header's value takes in a frame, with its type.
func ValueSize(value any) int {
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
			size += ValueSize(item)
		}
	case amqp.Table:
		for name, item := range v {
			size += 1 + len(name) + ValueSize(item)
		}
	default:
		return 1 + binary.Size(v)
	}
	return size
}

// HeaderFrameSize is the size of the one frame that must hold a message's headers and properties.
func HeaderFrameSize(p *amqp.Publishing) int {
	size := frameStart + contentHeaderStart + 1
	if len(p.Headers) > 0 {
		size += ValueSize(p.Headers) - 1 // the outer table has no type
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

// MemorySize is about how many bytes a decoded header takes in memory.
func MemorySize(value any) int {
	const perValue, perTable = 48, 320
	size := perValue
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			size += MemorySize(item)
		}
	case amqp.Table:
		size += perTable
		for name, item := range v {
			size += perValue + len(name) + MemorySize(item)
		}
	}
	return size
}

// FreeMemoryFor returns the last large message to the system before the next is allocated.
// The garbage collector would let several pile up.
func FreeMemoryFor(size int) {
	if size > MaxBuffered {
		debug.FreeOSMemory()
	}
}
