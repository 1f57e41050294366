// Package historytest keeps a history in memory, for the tests of what writes or shows one.
package historytest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// Limits are the default ones.
func Limits() model.HistoryLimits {
	return model.HistoryLimits{Retention: 90 * 24 * time.Hour, MaxBytes: 1e9}
}

// New returns a recorder that has been the leader since then.
func New(since time.Time) *history.Recorder {
	r := history.NewRecorder(history.Options{Store: &Store{}, Limits: Limits})
	r.SetRole(since, history.Leading)
	return r
}

// Store implements store.History.
type Store struct {
	mu      sync.Mutex
	records store.Records
}

func (s *Store) Get(_ context.Context, keys []string) (store.Records, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(keys)
}

func (s *Store) get(keys []string) (store.Records, error) {
	found := store.Records{}
	for _, key := range keys {
		if value := s.records[key]; value != nil {
			found[key] = value
		}
	}
	return found, nil
}

func (s *Store) Scan(_ context.Context, r store.Range, visit func(string, []byte) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.Sorted(maps.Keys(s.records))
	if r.Descending {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if value := s.records[key]; key >= r.From && key < r.To && r.Accepts(value) && !visit(key, value) {
			break
		}
	}
	return nil
}

func (s *Store) Update(_ context.Context, change func(store.Getter) (store.Records, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch, err := change(s.get)
	if err != nil {
		return err
	}
	if s.records == nil {
		s.records = store.Records{}
	}
	for key, value := range batch {
		if s.records[key] = value; value == nil {
			delete(s.records, key)
		}
	}
	return nil
}

func (s *Store) Close() error { return nil }
