// Package silence holds silences, acknowledgements and maintenance windows, and says which findings they cover.
// It also holds the sessions that have been signed out.
package silence

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

const (
	// KeyPrefix starts this package's keys in the ledger. Any replica may write them.
	KeyPrefix     = "desk/"
	silencePrefix = KeyPrefix + "silence/" // ID
	ackPrefix     = KeyPrefix + "ack/"     // subject, owner

	idLength  = 10
	maxActive = 1000
	// maxStored includes silences that have ended.
	maxStored = 2 * maxActive
	// keepEnded is how long an ended silence still applies to incidents that closed during it.
	keepEnded = time.Hour
	// keepAcknowledgement is how long one is kept without an incident, which only another replica may have seen yet.
	keepAcknowledgement = 10 * time.Minute
)

// Store holds the silences and acknowledgements. It does no I/O, and the caller must lock it.
type Store struct {
	// These are indexed by their key in the ledger.
	silences  map[string]*model.Silence
	acks      map[string]*model.Acknowledgement
	signedOut map[string]*model.Session
	unsaved   store.Changes

	snapshot *Snapshot
	// outdated means that the snapshot lacks a change. windows are the maintenance windows in it.
	outdated bool
	windows  []model.Silence
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{
		silences: map[string]*model.Silence{}, acks: map[string]*model.Acknowledgement{},
		signedOut: map[string]*model.Session{}, unsaved: store.Changes{}, snapshot: &Snapshot{},
	}
}

// Snapshot returns the state as of the latest Refresh.
func (st *Store) Snapshot() *Snapshot { return st.snapshot }

// Refresh brings the snapshot up to date.
func (st *Store) Refresh(now time.Time, maintenance []model.Maintenance) {
	var windows []model.Silence
	for i := range maintenance {
		windows = append(windows, windowsBetween(&maintenance[i], now.Add(-keepEnded), now)...)
	}
	if !st.outdated && reflect.DeepEqual(windows, st.windows) {
		return
	}
	silences := slices.Clone(windows)
	for _, s := range st.silences {
		silences = append(silences, *s)
	}
	st.snapshot, st.windows, st.outdated = newSnapshot(silences, maps.Clone(st.acks)), windows, false
	st.snapshot.signedOut = maps.Clone(st.signedOut)
}

// Add starts a silence, and returns it with its ID.
func (st *Store) Add(now time.Time, s model.Silence) (model.Silence, error) {
	// Replicas compare silences by the wall clock, so drop the monotonic readings.
	s.Starts, s.Ends = clock.Later(s.Starts.Round(0), now.Round(0)), s.Ends.Round(0)
	s.ID = strings.ToLower(rand.Text()[:idLength])
	// The API may add the token's owner to a request that already has the most values allowed.
	if err := validate(now, s, maxValues+1); err != nil {
		return model.Silence{}, err
	}
	active := 0
	for _, other := range st.silences {
		if other.Ends.After(now) {
			active++
		}
	}
	if active >= maxActive || len(st.silences) >= maxStored {
		return model.Silence{}, invalid("there are already %d silences; end some, or use a glob", maxActive)
	}
	st.put(s)
	return s, nil
}

// End ends a silence now.
func (st *Store) End(now time.Time, id string) error {
	if IsMaintenance(id) {
		return fmt.Errorf("%w request: a maintenance window can only be changed in the config", ErrInvalid)
	}
	s := st.silences[silencePrefix+id]
	if s == nil || !s.Ends.After(now) {
		return fmt.Errorf("silence %q: %w", id, ErrNotFound)
	}
	ended := *s
	ended.Ends = now.Round(0)
	st.put(ended)
	return nil
}

func (st *Store) put(s model.Silence) {
	key := silencePrefix + s.ID
	st.silences[key], st.unsaved[key], st.outdated = &s, s, true
}

// ackKey returns the key of an owner's acknowledgement. One without an owner is from format 1, and counts for all.
func ackKey(subjectKey, owner string) string {
	if owner == "" {
		return ackPrefix + subjectKey
	}
	return ackPrefix + subjectKey + "/" + url.PathEscape(owner)
}

// parseAckKey returns the subject key and the escaped owner.
func parseAckKey(key string) (subjectKey, owner string) {
	key = strings.TrimPrefix(key, ackPrefix)
	if _, ok := model.ParseSubjectKey(key); ok {
		return key, ""
	}
	last := strings.LastIndex(key, "/")
	return key[:max(last, 0)], key[last+1:]
}

// Acknowledge keeps each owner's first acknowledgement of an incident. It is not open if there are no owners.
func (st *Store) Acknowledge(now time.Time, subjectKey string, owners []string, by, reason string) error {
	if strings.TrimSpace(by) == "" {
		return fmt.Errorf("%w acknowledgement: say who makes it", ErrInvalid)
	}
	if err := ValidateAuthor(by); err != nil {
		return err
	}
	if utf8.RuneCountInString(reason) > maxReasonLength {
		return fmt.Errorf("%w acknowledgement: the reason is longer than %d characters", ErrInvalid, maxReasonLength)
	}
	if len(owners) == 0 {
		return fmt.Errorf("open incident %q: %w", subjectKey, ErrNotFound)
	}
	for _, owner := range owners {
		st.putAck(ackKey(subjectKey, owner), &model.Acknowledgement{By: by, At: now, Reason: strings.TrimSpace(reason)})
	}
	return nil
}

func (st *Store) putAck(key string, ack *model.Acknowledgement) {
	if st.acks[key] == nil {
		st.acks[key], st.unsaved[key], st.outdated = ack, ack, true
	}
}

// RemoveAcknowledgement removes the owner's acknowledgement of the subject, if there is one.
func (st *Store) RemoveAcknowledgement(subject model.Subject, owner string) {
	if len(st.acks) == 0 {
		return
	}
	for _, owner := range []string{owner, ""} {
		if key := ackKey(subject.Key(), owner); st.acks[key] != nil {
			st.remove(key)
		}
	}
}

// RenameOwner moves the silences and acknowledgements of an owner to its new name.
func (st *Store) RenameOwner(from, to string) {
	for _, s := range st.silences {
		if i := slices.Index(s.Owners, from); i >= 0 {
			renamed := *s
			renamed.Owners = slices.Replace(slices.Clone(s.Owners), i, i+1, to)
			st.put(renamed)
		}
	}
	for key, ack := range maps.Clone(st.acks) {
		if subjectKey, owner := parseAckKey(key); owner == url.PathEscape(from) {
			st.putAck(ackKey(subjectKey, to), ack)
			st.remove(key)
		}
	}
}

func (st *Store) remove(key string) {
	delete(st.silences, key)
	delete(st.acks, key)
	delete(st.signedOut, key)
	st.unsaved[key], st.outdated = nil, true
}

// Prune removes old silences and sessions, and old acknowledgements of subjects that are not open.
func (st *Store) Prune(now time.Time, open func(subjectKey string) bool) {
	st.pruneSessions(now)
	for key, s := range st.silences {
		if now.Sub(s.Ends) >= keepEnded {
			st.remove(key)
		}
	}
	for key, ack := range st.acks {
		if subjectKey, _ := parseAckKey(key); clock.Elapsed(now, ack.At, keepAcknowledgement) && !open(subjectKey) {
			st.remove(key)
		}
	}
}

// HasChanges reports whether TakeChanges would return any.
func (st *Store) HasChanges() bool { return len(st.unsaved) > 0 }

// TakeChanges returns the records that have changed since the last call.
func (st *Store) TakeChanges() store.Changes {
	changes := st.unsaved
	st.unsaved = store.Changes{}
	return changes
}

// Restore replaces the contents with the ledger's, except for changes that are not saved yet.
func (st *Store) Restore(records store.Loaded) error {
	st.outdated = true
	return cmp.Or(restore(&st.silences, records, silencePrefix, st.unsaved),
		restore(&st.acks, records, ackPrefix, st.unsaved), restore(&st.signedOut, records, sessionPrefix, st.unsaved))
}

func restore[T any](own *map[string]*T, records store.Loaded, prefix string, unsaved store.Changes) error {
	var stored map[string]*T
	if err := store.Decode(records, prefix, &stored); err != nil {
		return err
	}
	for key := range unsaved {
		delete(stored, key)
		if value := (*own)[key]; value != nil {
			stored[key] = value
		}
	}
	*own = stored
	return nil
}
