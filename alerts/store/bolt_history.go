package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// historyFile is separate from the ledger's, because bbolt has one writer for each file.
const historyFile = "history.db"

// historyFill is how full a page is left when it splits. Keys are mostly appended, so no room is needed for more.
const historyFill = 0.9

var historyBucket = []byte("history")

type boltHistory struct {
	path string

	mu sync.Mutex
	db *bolt.DB
	// unusable is set once there is no point in opening the file again.
	unusable error
}

// OpenBoltHistory returns the history in dir. It opens or creates the file on first use, and
// tries again after a failure, so no problem with the file keeps Thumper from starting.
func OpenBoltHistory(dir string) History { return &boltHistory{path: filepath.Join(dir, historyFile)} }

func (h *boltHistory) open() (*bolt.DB, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.db != nil || h.unusable != nil {
		return h.db, h.unusable
	}
	if _, err := os.Stat(h.path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(h.path, historyBucket, nil); err != nil {
			return nil, fmt.Errorf("cannot create %s: %w", h.path, err)
		}
	}
	err := catchPanic(func() (err error) {
		h.db, err = bolt.Open(h.path, 0o600, &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType})
		return err
	})
	if _, inaccessible := errors.AsType[*fs.PathError](err); err != nil && !inaccessible {
		h.unusable = h.explain(fmt.Errorf("%w: %w", errUnreadable, err))
		return nil, h.unusable
	}
	return h.db, err
}

func (h *boltHistory) explain(err error) error {
	if errors.Is(err, errUnreadable) {
		return fmt.Errorf("%s is damaged (%w); restore it or move it away, and restart Thumper", h.path, err)
	}
	return err
}

func (h *boltHistory) view(read func(*bolt.Bucket) error) error {
	db, err := h.open()
	if err != nil {
		return err
	}
	return h.explain(catchPanic(func() error {
		return db.View(func(tx *bolt.Tx) error {
			if bucket := tx.Bucket(historyBucket); bucket != nil {
				return read(bucket)
			}
			return nil
		})
	}))
}

func (h *boltHistory) Get(_ context.Context, keys []string) (records Records, err error) {
	err = h.view(func(bucket *bolt.Bucket) error {
		records, err = getKeys(bucket, keys)
		return err
	})
	return records, err
}

func getKeys(bucket *bolt.Bucket, keys []string) (Records, error) {
	records := Records{}
	for _, key := range keys {
		if stored := bucket.Get([]byte(key)); stored != nil {
			value, err := verify([]byte(key), stored)
			if err != nil {
				return nil, err
			}
			records[key] = bytes.Clone(value)
		}
	}
	return records, nil
}

func (h *boltHistory) Scan(ctx context.Context, r Range, visit func(string, []byte) bool) error {
	return h.view(func(bucket *bolt.Bucket) error {
		cursor := bucket.Cursor()
		key, stored := cursor.Seek([]byte(r.From))
		step := cursor.Next
		if r.Descending {
			step = cursor.Prev
			if key, _ = cursor.Seek([]byte(r.To)); key == nil {
				key, stored = cursor.Last()
			} else {
				key, stored = cursor.Prev()
			}
		}
		for ; key != nil && string(key) >= r.From && string(key) < r.To; key, stored = step() {
			if !r.Accepts(stored[min(len(stored), checksumSize):]) {
				continue
			}
			value, err := verify(key, stored)
			if err != nil || !visit(string(key), value) {
				return err
			}
		}
		return ctx.Err()
	})
}

func (h *boltHistory) Update(_ context.Context, change func(Getter) (Records, error)) error {
	db, err := h.open()
	if err != nil {
		return err
	}
	return h.explain(catchPanic(func() error {
		return db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(historyBucket)
			if err != nil {
				return err
			}
			bucket.FillPercent = historyFill
			batch, err := change(func(keys []string) (Records, error) { return getKeys(bucket, keys) })
			if err != nil {
				return err
			}
			return putInto(bucket, batch)
		})
	}))
}

func (h *boltHistory) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unusable = fs.ErrClosed; h.db == nil {
		return nil
	}
	return h.db.Close()
}
