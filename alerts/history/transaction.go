package history

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/store"
)

// state is the record that describes the whole history.
type state struct {
	Format int `json:"format"`
	// Since is when the history starts: when recording first began, or where it was last pruned.
	Since time.Time `json:"since"`
	// Bytes is the size of all keys and values.
	Bytes int64 `json:"bytes"`
	// Batch is the latest one that was written.
	Batch batchID `json:"batch,omitzero"`
}

func decodeState(records store.Records) (s state, err error) {
	if err := decode(stateKey, records[stateKey], &s); err != nil {
		return s, err
	}
	if s.Format > format {
		return s, fmt.Errorf("a newer Thumper wrote this history: its format is %d, and this version reads %d; "+
			"upgrade Thumper", s.Format, format)
	}
	return s, nil
}

// decode leaves into unchanged if there is no record.
func decode[T any](key string, value []byte, into *T) error {
	if value == nil {
		return nil
	}
	if err := json.Unmarshal(value, into); err != nil {
		return fmt.Errorf("record %q: %w", key, err)
	}
	return nil
}

// transaction is one Update of the store. It keeps the size in the state up to date.
type transaction struct {
	state  state
	getter store.Getter
	// stored has each key that was asked for, with nil if it does not exist.
	stored, changed store.Records
}

func update(ctx context.Context, in store.History, change func(*transaction) error) error {
	return in.Update(ctx, func(get store.Getter) (_ store.Records, err error) {
		tx := &transaction{getter: get, stored: store.Records{}, changed: store.Records{}}
		if err := tx.load(stateKey); err != nil {
			return nil, err
		}
		if tx.state, err = decodeState(tx.stored); err != nil {
			return nil, err
		}
		tx.state.Format = format
		if err := change(tx); err != nil {
			return nil, err
		}
		if err := tx.load(slices.Collect(maps.Keys(tx.changed))...); err != nil {
			return nil, err
		}
		for key, value := range tx.changed {
			tx.state.Bytes += size(key, value) - size(key, tx.stored[key])
		}
		err = tx.write(stateKey, tx.state)
		return tx.changed, err
	})
}

func size(key string, value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(len(key) + len(value))
}

// load fetches records in one request, for get.
func (tx *transaction) load(keys ...string) error {
	missing := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { _, ok := tx.stored[key]; return ok })
	if len(missing) == 0 {
		return nil
	}
	found, err := tx.getter(missing)
	for _, key := range missing {
		tx.stored[key] = found[key]
	}
	return err
}

func (tx *transaction) get(key string) []byte {
	if value, ok := tx.changed[key]; ok {
		return value
	}
	return tx.stored[key]
}

// put deletes the record if value is nil.
func (tx *transaction) put(key string, value []byte) { tx.changed[key] = value }

// read decodes a JSON record into a pointer, and leaves that unchanged if there is none.
func (tx *transaction) read(key string, into any) error {
	if err := tx.load(key); err != nil {
		return err
	}
	return decode(key, tx.get(key), &into)
}

func (tx *transaction) write(key string, record any) error {
	value, err := json.Marshal(record)
	tx.put(key, value)
	return err
}

// loadTimelines fetches all that a change of these incidents needs.
func (tx *transaction) loadTimelines(ids []string) error {
	keys := make([]string, 0, 3*len(ids))
	for _, id := range ids {
		keys = append(keys, timelinePrefix+id, summaryPrefix+id, openPrefix+id)
	}
	return tx.load(keys...)
}

// timeline has no findings if it is not stored.
func (tx *transaction) timeline(id string) (*Timeline, error) {
	t := &Timeline{ID: id}
	return t, tx.read(timelinePrefix+id, t)
}

func (tx *transaction) writeTimeline(t *Timeline) error {
	summary, err := encodeSummary(t)
	if err != nil {
		return err
	}
	tx.put(summaryPrefix+t.ID, summary)
	if t.Open() {
		tx.put(openPrefix+t.ID, marker)
	} else {
		tx.put(openPrefix+t.ID, nil)
	}
	return tx.write(timelinePrefix+t.ID, t)
}
