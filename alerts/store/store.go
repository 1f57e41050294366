// Package store keeps the ledger and the history: records under string keys. It holds the interfaces, the bbolt
// files, and a writer that saves only what changed. PostgreSQL and leader election are in store/postgres.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

const (
	// Format is the version of the ledger's keys and records. Raise it only for a change
	// that an older Thumper would misread. A new field, rule or kind of key is not such a change.
	Format    = 2
	FormatKey = "format"

	// Unfenced is the epoch of writes that any replica may make.
	Unfenced = 0
)

// The errors that callers handle specially.
var (
	ErrFenced      = errors.New("another replica has taken over the ledger")
	ErrNewerFormat = errors.New("a newer Thumper wrote this ledger")
)

// Records are encoded records by key.
type Records = map[string][]byte

// Store keeps the ledger's records. One goroutine uses it at a time, and the caller that opened it closes it.
type Store interface {
	// Load returns the records whose keys start with prefix.
	Load(ctx context.Context, prefix string) (Records, error)
	// Write applies the whole batch or nothing; a nil value deletes. With an epoch other
	// than Unfenced, it fails with ErrFenced once another replica has become the leader.
	Write(ctx context.Context, epoch int64, batch Records) error
	Close() error
}

// Shared is a store that several replicas use. One of them is the leader.
type Shared interface {
	Store
	// Lead makes or keeps this replica the leader without waiting, and returns the epoch, which grows
	// by one each time that a replica becomes the leader. It returns 0 while another replica leads.
	Lead(ctx context.Context) (epoch int64, err error)
	// Resign lets another replica become the leader. Even after an error, this replica no longer leads.
	Resign(ctx context.Context) error
}

// Discard is a store that keeps nothing.
type Discard struct{}

func (Discard) Load(context.Context, string) (Records, error) { return nil, nil }
func (Discard) Write(context.Context, int64, Records) error   { return nil }
func (Discard) Close() error                                  { return nil }

// checkFormat accepts records without a format, because a new shared store is empty.
func checkFormat(records Records) error {
	text, ok := records[FormatKey]
	if !ok {
		return nil
	}
	version, err := strconv.Atoi(string(text))
	switch {
	case err != nil:
		return errors.New("its format is not a number")
	case version > Format:
		return fmt.Errorf("%w: its format is %d, and this version reads %d; upgrade Thumper, or use a new ledger",
			ErrNewerFormat, version, Format)
	}
	return nil
}
