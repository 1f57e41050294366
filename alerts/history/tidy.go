package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

const (
	// claimTimeout is how long a new leader's trackers have to list the incidents that are open in the history.
	claimTimeout = 30 * time.Second
	// pruneChunk is how many records of one kind a transaction deletes.
	pruneChunk = 2000
	// Over the size limit, the oldest part of this share of the time goes, until the rest fits.
	pruneDivisor = 20
	// newestKept is the time that is not pruned, whatever the size.
	newestKept = time.Hour
)

// Tidy closes the incidents whose end was never seen, and deletes what is too old or does not fit.
func (r *Recorder) Tidy(ctx context.Context, now time.Time) error {
	r.mu.Lock()
	leadingSince := r.leadingSince
	r.mu.Unlock()
	if leadingSince.IsZero() || !clock.Elapsed(now, leadingSince, claimTimeout) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := r.closeInterrupted(ctx); err != nil {
		return err
	}
	limits := r.limits()
	for cutoff := now.Add(-limits.Retention); ; {
		if err := r.prune(ctx, now, cutoff); err != nil {
			return err
		}
		s, err := r.state(ctx)
		if err != nil || s.Bytes <= limits.MaxBytes || now.Sub(cutoff) <= newestKept {
			return err
		}
		cutoff = clock.Later(cutoff, s.Since)
		cutoff = earlier(cutoff.Add(max(now.Sub(cutoff)/pruneDivisor, time.Minute)), now.Add(-newestKept))
	}
}

func (r *Recorder) state(ctx context.Context) (state, error) {
	records, err := r.store.Get(ctx, []string{stateKey})
	if err != nil {
		return state{}, err
	}
	return decodeState(records)
}

func (r *Recorder) openIDs(ctx context.Context) (ids []string, err error) {
	err = r.store.Scan(ctx, store.Prefix(openPrefix), func(key string, _ []byte) bool {
		ids = append(ids, strings.TrimPrefix(key, openPrefix))
		return true
	})
	return ids, err
}

func (r *Recorder) closeInterrupted(ctx context.Context) error {
	ids, err := r.openIDs(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	open := map[string]bool{}
	for _, c := range r.clusters {
		for _, o := range c.open {
			open[o.id] = true
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		return r.role != Leading || open[id] || r.pending.timelines[id] != nil
	})
	r.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	return update(ctx, r.store, func(tx *transaction) error {
		err := tx.loadTimelines(ids)
		for _, id := range ids {
			t, readErr := tx.timeline(id)
			if err = cmp.Or(err, readErr); err == nil && t.Open() {
				t.interrupt()
				err = tx.writeTimeline(t)
			}
		}
		return err
	})
}

// prune deletes what had ended by the cutoff.
func (r *Recorder) prune(ctx context.Context, now, cutoff time.Time) error {
	cutoff = cutoff.Truncate(levels[1].size)
	before := func(prefix string, at time.Time) store.Range {
		return store.Range{From: prefix, To: timeKey(prefix, at)}
	}
	itself := func(key string, _ []byte) ([]string, error) { return []string{key}, nil }
	incident := func(key string, value []byte) ([]string, error) {
		var s summary
		if err := s.decode(key, value); err != nil || s.Closed == 0 || s.Closed >= cutoff.UnixMilli() {
			return nil, err
		}
		return []string{key, timelinePrefix + strings.TrimPrefix(key, summaryPrefix)}, nil
	}
	notification := func(key string, value []byte) ([]string, error) {
		var n model.Notification
		err := decode(key, value, &n)
		return []string{key, sentToKey(n.Owner, key)}, err
	}
	for _, kind := range []struct {
		keys     store.Range
		obsolete func(key string, value []byte) ([]string, error)
	}{
		{before(summaryPrefix, cutoff), incident},
		{before(sentPrefix, cutoff), notification},
		{before(actionPrefix, cutoff), itself},
		{before(levels[0].prefix, clock.Later(cutoff, now.Add(-minuteRetention).Truncate(time.Hour))), itself},
		{before(levels[1].prefix, cutoff), itself},
		{before(levels[2].prefix, cutoff.Truncate(day)), itself},
		{before(listPrefix, cutoff.Truncate(day)), itself},
	} {
		if err := r.deleteIn(ctx, cutoff, kind.keys, kind.obsolete); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) deleteIn(
	ctx context.Context, cutoff time.Time, in store.Range, obsolete func(string, []byte) ([]string, error),
) error {
	for {
		var keys []string
		var failed error
		err := r.store.Scan(ctx, in, func(key string, value []byte) bool {
			var more []string
			more, failed = obsolete(key, value)
			keys, in.From = append(keys, more...), key
			return failed == nil && len(keys) < pruneChunk
		})
		if err = cmp.Or(err, failed); err != nil || len(keys) == 0 {
			return err
		}
		err = update(ctx, r.store, func(tx *transaction) error {
			for _, key := range keys {
				tx.put(key, nil)
			}
			tx.state.Since = clock.Later(tx.state.Since, cutoff.UTC())
			return nil
		})
		if err != nil {
			return err
		}
	}
}
