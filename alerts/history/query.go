package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// ErrNotFound is the error for an incident that the history does not have.
var ErrNotFound = errors.New("the history has no such incident; it may have been pruned")

// Query selects incidents. An empty field matches everything.
type Query struct {
	Owner, Cluster, Rule, Severity string
	// Words has the parts of a glob for each word of a search, in lower case. Each must match one of the names.
	Words [][]string
	// Since and Until are about the time of opening.
	Since, Until time.Time
	// Before is the ID of the last incident on the previous page.
	Before string
	Limit  int
}

// Page is some incidents, newest first. Next is the Before of the next page, or "".
type Page struct {
	Incidents []*Timeline
	Next      string
}

func summaryRange(since, until time.Time) store.Range {
	keys := store.Prefix(summaryPrefix)
	if !since.IsZero() {
		keys.From = timeKey(summaryPrefix, since)
	}
	if !until.IsZero() {
		keys.To = timeKey(summaryPrefix, roundTimeUp(until, time.Second))
	}
	return keys
}

func (q *Query) keys() store.Range {
	keys := summaryRange(q.Since, q.Until)
	if keys.Descending = true; q.Before != "" {
		keys.To = min(keys.To, summaryPrefix+q.Before)
	}
	for kind, text := range map[byte]string{
		ownerTerm: q.Owner, clusterTerm: q.Cluster, ruleTerm: q.Rule, severityTerm: q.Severity,
	} {
		if text != "" {
			keys.Containing = append(keys.Containing, term(kind, text))
		}
	}
	for _, part := range slices.Concat(q.Words...) {
		if part != "" {
			keys.Containing = append(keys.Containing, []byte(searchable(part)))
		}
	}
	return keys
}

// Incidents returns a page of the incidents that match.
func (r *Recorder) Incidents(ctx context.Context, q Query) (page Page, err error) {
	var ids []string
	err = r.store.Scan(ctx, q.keys(), func(key string, value []byte) bool {
		terms, _ := splitSummary(value)
		if slices.ContainsFunc(q.Words, func(parts []string) bool { return !hasName(terms, parts) }) {
			return true
		}
		if len(ids) == q.Limit {
			page.Next = ids[len(ids)-1]
			return false
		}
		ids = append(ids, strings.TrimPrefix(key, summaryPrefix))
		return true
	})
	if err == nil {
		page.Incidents, err = r.timelines(ctx, ids)
	}
	return page, err
}

// Incident returns one timeline. While the store fails, one that has not been saved yet is still found.
func (r *Recorder) Incident(ctx context.Context, id string) (*Timeline, error) {
	if !model.ValidIncidentID(id) {
		return nil, ErrNotFound
	}
	r.mu.Lock()
	id = r.recordedID(id)
	r.mu.Unlock()
	found, err := r.timelines(ctx, []string{id})
	if len(found) == 0 {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

// read fetches records, and then calls use with the batches that they lack, oldest first.
// If the store fails, it calls use without records.
func (r *Recorder) read(ctx context.Context, keys []string, use func(store.Records, []*batch)) error {
	r.mu.Lock()
	unsaved := []*batch{r.writing, r.pending}
	r.mu.Unlock()
	records, err := r.store.Get(ctx, append(keys, stateKey))
	s, stateErr := decodeState(records)
	if stateErr != nil {
		return stateErr
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	unsaved = append(unsaved, r.writing, r.pending)
	unsaved = slices.DeleteFunc(unsaved, func(b *batch) bool { return b == nil || b.writtenIn(s) })
	slices.SortFunc(unsaved, func(a, b *batch) int { return cmp.Compare(a.id.Number, b.id.Number) })
	use(records, slices.Compact(unsaved))
	return err
}

// timelines returns those that exist, with what has not been saved yet.
func (r *Recorder) timelines(ctx context.Context, ids []string) (found []*Timeline, failed error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = timelinePrefix + id
	}
	var stored store.Records
	later := map[string][]*batch{}
	err := r.read(ctx, keys, func(records store.Records, unsaved []*batch) {
		stored = records
		for _, id := range ids {
			for _, b := range unsaved {
				later[id] = append(later[id], b.copyOf(id))
			}
		}
	})
	for _, id := range ids {
		t := &Timeline{ID: id, Events: []Event{}}
		if err := decode(id, stored[timelinePrefix+id], t); err != nil {
			return nil, err
		}
		for _, b := range later[id] {
			b.applyTo(t)
		}
		if len(t.Findings) > 0 {
			r.addLatest(t)
			t.fillCounts()
			found = append(found, t)
		}
	}
	return found, err
}

// copyOf returns a batch with only one incident, which later changes do not affect.
func (b *batch) copyOf(id string) *batch {
	copied := &batch{timelines: map[string]*Timeline{}, recovered: map[string]*Timeline{}}
	if part := b.timelines[id]; part != nil {
		copied.timelines[id] = &Timeline{ID: id}
		copied.timelines[id].merge(part)
	}
	if part := b.recovered[id]; part != nil {
		copied.recovered[id] = &Timeline{ID: id}
		copied.recovered[id].merge(part)
	}
	return copied
}

// addLatest adds the peaks and the points that an open incident has had since it was last saved.
func (r *Recorder) addLatest(t *Timeline) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.clusters[t.Subject.Cluster]; c != nil && t.Open() {
		if o := c.open[t.Subject]; o != nil && o.id == t.ID {
			t.merge(o.latest(c.checkedAt))
		}
	}
}

// Notifications returns the newest ones that an owner was sent, or for "" that anyone was sent.
// If the store fails, it returns those that have not been saved yet, and the error.
func (r *Recorder) Notifications(ctx context.Context, owner string, limit int) ([]model.Notification, error) {
	prefix := sentPrefix
	if owner != "" {
		prefix = sentToPrefix + url.PathEscape(owner) + "/"
	}
	var keys []string
	index := store.Prefix(prefix)
	index.Descending = true
	scanErr := r.store.Scan(ctx, index, func(key string, _ []byte) bool {
		keys = append(keys, sentPrefix+strings.TrimPrefix(key, prefix))
		return len(keys) < limit
	})
	var stored store.Records
	var all []model.Notification
	err := r.read(ctx, keys, func(records store.Records, unsaved []*batch) {
		stored = records
		for _, b := range unsaved {
			all = append(all, b.notifications...)
		}
	})
	all = slices.DeleteFunc(all, func(n model.Notification) bool { return owner != "" && n.Owner != owner })
	for _, key := range keys {
		var n model.Notification
		if err := decode(key, stored[key], &n); err != nil {
			return nil, err
		}
		if stored[key] != nil {
			all = append(all, n)
		}
	}
	slices.SortStableFunc(all, func(a, b model.Notification) int { return b.At.Compare(a.At) })
	return all[:min(len(all), limit)], cmp.Or(scanErr, err)
}

// WithTotals returns a copy of the receivers, with what the history knows in place of what this process has counted.
func (r *Recorder) WithTotals(ctx context.Context, receivers []model.ReceiverStatus) ([]model.ReceiverStatus, error) {
	keys := make([]string, len(receivers))
	for i, receiver := range receivers {
		keys[i] = receiverPrefix + receiverName(receiver.Owner, receiver.Kind)
	}
	all := slices.Clone(receivers)
	var failed error
	err := r.read(ctx, keys, func(records store.Records, unsaved []*batch) {
		for i, key := range keys {
			var sum ReceiverTotals
			failed = cmp.Or(failed, decode(key, records[key], &sum))
			for _, b := range unsaved {
				sum.add(cmp.Or(b.receivers[key], &ReceiverTotals{}))
			}
			all[i].Sent, all[i].Failed, all[i].LastSent = sum.Sent, sum.Failed, sum.LastSent
		}
	})
	if err = cmp.Or(err, failed); err != nil {
		return receivers, fmt.Errorf("history: %w", err)
	}
	return all, nil
}
