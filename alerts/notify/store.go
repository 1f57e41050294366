package notify

import (
	"context"
	"errors"
)

// Store keeps the ledger's records. One goroutine uses it at a time, and whoever opened it closes it.
type Store interface {
	// Load returns the records whose keys start with prefix.
	Load(ctx context.Context, prefix string) (map[string][]byte, error)
	// Write applies all of the batch or none; a nil value deletes. With an epoch
	// other than Unfenced, it fails with ErrFenced once another replica has led.
	Write(ctx context.Context, epoch int64, batch map[string][]byte) error
	Close() error
}

// SharedStore is a store that several replicas use, of which one leads.
type SharedStore interface {
	Store
	// Lead takes or keeps the lead without waiting, and returns its epoch, which
	// is new each time the lead is taken. It returns 0 while another replica leads.
	Lead(ctx context.Context) (epoch int64, err error)
}

// Unfenced is the epoch of writes that any replica may make.
const Unfenced = 0

// The errors that callers tell apart.
var (
	ErrFenced = errors.New("another replica has taken over the ledger")
)
