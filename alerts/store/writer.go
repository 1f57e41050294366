package store

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"strconv"
	"strings"
	"time"
)

// timeout limits a load or a write of the whole ledger.
const timeout = 15 * time.Second

var hashSeed = maphash.MakeSeed()

// Changes are records to save, by key; nil deletes. They are encoded
// later, on another goroutine, so nothing in them may change any more.
type Changes map[string]any

// Writer saves changes. It skips what the store already holds, and keeps what it could not write.
type Writer struct {
	store Store
	// stored holds a hash of each record in the store.
	stored map[string]uint64
	queued Records
	// newer holds the records in which Decode has found something unknown.
	newer map[string]*newerRecord
}

// NewWriter returns a writer that assumes an empty store until Load.
func NewWriter(store Store) *Writer {
	return &Writer{store: store, stored: map[string]uint64{}, queued: Records{}}
}

// Load reads the records under prefix, and drops all queued changes.
func (w *Writer) Load(ctx context.Context, prefix string) (Loaded, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	records, err := w.store.Load(ctx, prefix)
	if err != nil {
		return Loaded{}, err
	}
	clear(w.stored)
	w.markStored(records)
	w.newer = map[string]*newerRecord{}
	if version, err := strconv.Atoi(string(records[FormatKey])); err == nil && version < Format {
		// The unknown fields of an older format are obsolete, and the migration drops them.
		return Loaded{Records: records}, nil
	}
	return Loaded{Records: records, newer: w.newer}, checkFormat(records)
}

// Queue encodes changes for the next Flush. A record that is added and deleted before then leaves nothing behind.
func (w *Writer) Queue(batch Changes) (err error) {
	for key, record := range batch {
		hash, stored := w.stored[key]
		delete(w.queued, key)
		switch text, failed := w.encode(key, record); {
		case failed != nil:
			err = fmt.Errorf("record %q: %w", key, failed)
		case text == nil && !stored:
		case text == nil || !stored || hash != maphash.Bytes(hashSeed, text):
			w.queued[key] = text
		}
	}
	return err
}

// encode returns the text to store, with all that a newer version has written and this one does not know.
// It returns nil to delete the record.
func (w *Writer) encode(key string, record any) (text []byte, err error) {
	if record != nil {
		text, err = json.Marshal(record)
	}
	newer := w.newer[key]
	switch {
	case err != nil || newer == nil:
		return text, err
	case record == nil:
		text, err = newer.remainder()
	default:
		text, err = newer.rewrite(text)
	}
	if text != nil {
		newer.text = text
	} else if err == nil {
		delete(w.newer, key)
	}
	return text, err
}

// Flush writes the queued changes. After an error they stay queued.
func (w *Writer) Flush(ctx context.Context, epoch int64) error {
	if len(w.queued) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := w.store.Write(ctx, epoch, w.queued); err != nil {
		return err
	}
	w.markStored(w.queued)
	return nil
}

// Forget makes the writer ignore the loaded records under prefix, because another writer saves them.
func (w *Writer) Forget(prefix string) {
	maps.DeleteFunc(w.stored, func(key string, _ uint64) bool { return strings.HasPrefix(key, prefix) })
}

// Len returns the number of stored records.
func (w *Writer) Len() int { return len(w.stored) }

func (w *Writer) markStored(records Records) {
	for key, text := range records {
		if text == nil {
			delete(w.stored, key)
		} else {
			w.stored[key] = maphash.Bytes(hashSeed, text)
		}
	}
	w.queued = Records{}
}
