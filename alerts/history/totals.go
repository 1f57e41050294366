package history

import (
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/thumper/thumper/alerts/store"
)

// level is one size of the buckets in which totals are kept. Everything is added to a bucket of each
// level. A report reads the largest buckets that fit in its period, so its work hardly grows with that.
type level struct {
	prefix string // then the bucket's start
	size   time.Duration
}

const day = 24 * time.Hour

// levels are in the order of their size.
var levels = []level{{"minute/", time.Minute}, {"quarter-hour/", 15 * time.Minute}, {"day/", day}}

// minuteRetention is how long the smallest buckets are kept.
const minuteRetention = 2 * day

// totals are the sums over a time.
type totals struct {
	Owners map[string]ownerTotals `cbor:"1,keyasint,omitempty"`
	// Lists has the time for which each list of contracts applied, by its hash. Contracts has only those that
	// were not kept for a part of that time, so a bucket is small while all is well.
	Lists     map[string]listTime          `cbor:"2,keyasint,omitempty"`
	Contracts map[contractKey]contractTime `cbor:"3,keyasint,omitempty"`
}

type ownerTotals struct {
	_                                           struct{} `cbor:",toarray"`
	Notifications, Mentions, DeadLettered, Lost int64
}

// listTime is how long a list applied, and for how much of that none of its contracts could be judged.
type listTime struct {
	_             struct{} `cbor:",toarray"`
	All, Unjudged time.Duration
}

type contractKey struct {
	_                    struct{} `cbor:",toarray"`
	Cluster, Owner, Name string
}

// contractTime is weighted by the share of the contract's subjects that were in each state.
type contractTime struct {
	_                struct{} `cbor:",toarray"`
	Broken, Unjudged time.Duration
}

func newTotals() *totals {
	return &totals{
		Owners: map[string]ownerTotals{}, Lists: map[string]listTime{}, Contracts: map[contractKey]contractTime{},
	}
}

func (t *totals) addOwner(owner string, more ownerTotals) {
	sum := t.Owners[owner]
	t.Owners[owner] = ownerTotals{
		Notifications: sum.Notifications + more.Notifications, Mentions: sum.Mentions + more.Mentions,
		DeadLettered: sum.DeadLettered + more.DeadLettered, Lost: sum.Lost + more.Lost,
	}
}

func (t *totals) addList(hash string, more listTime) {
	sum := t.Lists[hash]
	t.Lists[hash] = listTime{All: sum.All + more.All, Unjudged: sum.Unjudged + more.Unjudged}
}

func (t *totals) addContract(key contractKey, more contractTime) {
	sum := t.Contracts[key]
	t.Contracts[key] = contractTime{Broken: sum.Broken + more.Broken, Unjudged: sum.Unjudged + more.Unjudged}
}

// addRecord adds a stored bucket.
func (t *totals) addRecord(key string, value []byte) error {
	var more totals
	if err := cborDecoder.Unmarshal(value, &more); err != nil {
		return fmt.Errorf("record %q: %w", key, err)
	}
	for owner, sums := range more.Owners {
		t.addOwner(owner, sums)
	}
	for hash, sums := range more.Lists {
		t.addList(hash, sums)
	}
	for contract, sums := range more.Contracts {
		t.addContract(contract, sums)
	}
	return nil
}

// buckets are totals to add to the stored ones, by key.
type buckets map[string]*totals

func (b buckets) at(l level, at time.Time) *totals {
	key := timeKey(l.prefix, at.Truncate(l.size))
	if b[key] == nil {
		b[key] = newTotals()
	}
	return b[key]
}

// write adds the buckets to those in the transaction.
func (b buckets) write(tx *transaction) error {
	keys := make([]string, 0, len(b))
	for key := range b {
		keys = append(keys, key)
	}
	if err := tx.load(keys...); err != nil {
		return err
	}
	for key, sum := range b {
		if stored := tx.get(key); stored != nil {
			if err := sum.addRecord(key, stored); err != nil {
				return err
			}
		}
		encoded, err := cbor.Marshal(sum)
		if err != nil {
			return err
		}
		tx.put(key, encoded)
	}
	return nil
}

// resolution is the size of the smallest buckets that still exist for that time.
func resolution(now, at time.Time) time.Duration {
	if now.Sub(at) < minuteRetention-time.Hour {
		return levels[0].size
	}
	return levels[1].size
}

// bucketRanges returns the keys of the buckets that cover a period, with none above the level of that index.
func bucketRanges(from, to time.Time, top int) []store.Range {
	if !from.Before(to) {
		return nil
	}
	l := levels[top]
	first, last := roundTimeUp(from, l.size), to.Truncate(l.size)
	own := []store.Range{{From: timeKey(l.prefix, first), To: timeKey(l.prefix, last)}}
	switch {
	case top == 0:
		return own
	case !first.Before(last):
		return bucketRanges(from, to, top-1)
	}
	return append(append(own, bucketRanges(from, first, top-1)...), bucketRanges(last, to, top-1)...)
}

func roundTimeUp(at time.Time, size time.Duration) time.Time { return at.Add(size - 1).Truncate(size) }
