package store

import (
	"bytes"
	"context"
)

// SummaryPrefix starts the keys of the small records that are read by the thousand. A store keeps them close together.
const SummaryPrefix = "summary/"

// History keeps records in the order of their keys, which are ASCII. Unlike
// the ledger, it is never read whole. Any goroutine and any replica may use it.
type History interface {
	// Get returns those of the records that exist, all as of one moment.
	Get(ctx context.Context, keys []string) (Records, error)
	// Scan calls visit for each record in the range, until it returns false. value is valid only during the call.
	Scan(ctx context.Context, r Range, visit func(key string, value []byte) bool) error
	// Update writes all that change returns, or nothing; a nil value deletes. No other Update runs in the meantime.
	Update(ctx context.Context, change func(get Getter) (Records, error)) error
	Close() error
}

// Getter reads records during an Update.
type Getter func(keys []string) (Records, error)

// Range selects the keys from From up to, but not including, To.
type Range struct {
	From, To   string
	Descending bool
	// Whole means that the caller reads all of it, and needs no order.
	Whole bool
	// Containing leaves out the records whose value lacks one of these before its first zero byte.
	Containing [][]byte
}

// Prefix is the range of all keys that start with prefix.
func Prefix(prefix string) Range { return Range{From: prefix, To: prefix + "\x7f"} }

// Accepts reports whether a value has all of Containing.
func (r *Range) Accepts(value []byte) bool {
	if len(r.Containing) > 0 {
		value = value[:max(bytes.IndexByte(value, 0), 0)]
	}
	for _, part := range r.Containing {
		if !bytes.Contains(value, part) {
			return false
		}
	}
	return true
}
