package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"

	"time"
)

// storeTimeout bounds a load or a write of the whole ledger.
const storeTimeout = 15 * time.Second

// writer gets changes into a store. It skips what the store already holds, and keeps what it could not write.
type writer struct {
	store Store
	seed  maphash.Seed
	// stored holds a hash of each record in the store.
	stored    map[string]uint64
	unwritten map[string][]byte
}

func newWriter(store Store) *writer {
	return &writer{store: store, seed: maphash.MakeSeed(), stored: map[string]uint64{}, unwritten: map[string][]byte{}}
}

// load reads the records under prefix, which from then on are what changes are compared with.
func (w *writer) load(ctx context.Context, prefix string) (ledger, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	records, err := w.store.Load(ctx, prefix)
	if err != nil {
		return ledger{}, err
	}
	l, err := decodeLedger(records)
	if err != nil {
		return ledger{}, err
	}
	clear(w.stored)
	clear(w.unwritten)
	w.remember(records)
	return l, nil
}

func (w *writer) remember(records map[string][]byte) {
	for key, text := range records {
		if text == nil {
			delete(w.stored, key)
		} else {
			w.stored[key] = maphash.Bytes(w.seed, text)
		}
	}
}

// queue encodes changes for the next flush. What comes and goes while the store fails leaves nothing behind.
func (w *writer) queue(batch changes) (err error) {
	for key, record := range batch {
		hash, stored := w.stored[key]
		delete(w.unwritten, key)
		if record == nil {
			if stored {
				w.unwritten[key] = nil
			}
			continue
		}
		if text, failed := json.Marshal(record); failed != nil {
			err = fmt.Errorf("record %q: %w", key, failed)
		} else if !stored || hash != maphash.Bytes(w.seed, text) {
			w.unwritten[key] = text
		}
	}
	return err
}

func (w *writer) flush(ctx context.Context, epoch int64) error {
	if len(w.unwritten) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := w.store.Write(ctx, epoch, w.unwritten); err != nil {
		return err
	}
	w.remember(w.unwritten)
	w.unwritten = map[string][]byte{}
	return nil
}
