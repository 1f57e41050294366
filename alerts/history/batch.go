package history

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// While the store fails, a batch grows up to these sizes. What does not fit is counted, and lost.
const (
	maxBatchTimelines     = 20_000
	maxBatchNotifications = 5_000
	maxBatchSpans         = 20_000
)

// batchID lets a batch be tried again after a write whose result is unknown, without counting anything twice.
type batchID struct {
	Process string `json:"process"`
	Number  int64  `json:"number"`
}

// batch is what has happened since the last write.
type batch struct {
	id batchID
	// timelines are the parts to merge into the stored ones, by ID.
	timelines map[string]*Timeline
	// recovered are incidents from the ledger. They count only where the history lacks them, or their end.
	recovered     map[string]*Timeline
	notifications []model.Notification
	actions       map[string]Action
	receivers     map[string]*ReceiverTotals
	// counts are by the start of their minute, and then by owner.
	counts  map[time.Time]*totals
	spans   map[string][]span
	dropped int
	// urgent means that it has more than the passing of time.
	urgent bool
	// recorded is false for a follower's batch. That has only actions, which do no harm if they are written twice.
	recorded bool
}

// ReceiverTotals is what one receiver of one owner has been sent since the history began.
type ReceiverTotals struct {
	Sent     int64     `json:"sent"`
	Failed   int64     `json:"failed"`
	LastSent time.Time `json:"last_sent,omitzero"`
}

func (r *ReceiverTotals) add(more *ReceiverTotals) {
	r.Sent, r.Failed = r.Sent+more.Sent, r.Failed+more.Failed
	if more.LastSent.After(r.LastSent) {
		r.LastSent = more.LastSent
	}
}

func newBatch(id batchID) *batch {
	return &batch{
		id: id, timelines: map[string]*Timeline{}, recovered: map[string]*Timeline{}, actions: map[string]Action{},
		receivers: map[string]*ReceiverTotals{}, counts: map[time.Time]*totals{}, spans: map[string][]span{},
	}
}

func (b *batch) writtenIn(s state) bool {
	return s.Batch.Process == b.id.Process && s.Batch.Number >= b.id.Number
}

// timeline returns the part to add to.
func (b *batch) timeline(id string) *Timeline {
	t := b.timelines[id]
	if b.urgent = true; t != nil {
		return t
	}
	if t = (&Timeline{ID: id}); len(b.timelines) < maxBatchTimelines {
		b.timelines[id] = t
	} else {
		b.dropped++
	}
	return t
}

func (b *batch) count(at time.Time, owner string, more ownerTotals) {
	minute := at.Truncate(levels[0].size).UTC()
	if b.counts[minute] == nil {
		b.counts[minute] = newTotals()
	}
	b.counts[minute].addOwner(owner, more)
	b.urgent = true
}

func (b *batch) addToReceiver(owner string, kind model.ReceiverKind, more ReceiverTotals) {
	key := receiverPrefix + receiverName(owner, kind)
	if b.receivers[key] == nil {
		b.receivers[key] = &ReceiverTotals{}
	}
	b.receivers[key].add(&more)
}

func (b *batch) addSpan(s span) {
	cluster := s.list.Cluster
	switch spans := b.spans[cluster]; {
	case len(spans) > 0 && s.continues(&spans[len(spans)-1]):
		spans[len(spans)-1].to = s.to
	case len(spans) < maxBatchSpans: // the time of the others becomes unjudged
		b.spans[cluster] = append(spans, s)
	}
}

// write does not change the batch. Nothing before oldest is worth storing.
func (b *batch) write(tx *transaction, oldest time.Time) error {
	if b.writtenIn(tx.state) {
		return nil
	}
	if b.recorded {
		tx.state.Batch = b.id
	}
	for key, a := range b.actions {
		if err := tx.write(key, a); err != nil {
			return err
		}
	}
	if err := b.writeTimelines(tx); err != nil {
		return err
	}
	for i := range b.notifications {
		n := &b.notifications[i]
		tx.put(sentToKey(n.Owner, sentKey(n)), marker)
		if err := tx.write(sentKey(n), n); err != nil {
			return err
		}
	}
	if err := tx.load(slices.Collect(maps.Keys(b.receivers))...); err != nil {
		return err
	}
	for key, more := range b.receivers {
		var sum ReceiverTotals
		err := tx.read(key, &sum)
		sum.add(more)
		if err == nil {
			err = tx.write(key, sum)
		}
		if err != nil {
			return err
		}
	}
	return b.writeTotals(tx, oldest)
}

func (b *batch) writeTimelines(tx *transaction) error {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(b.timelines)), maps.Keys(b.recovered))
	slices.Sort(ids)
	if err := tx.loadTimelines(ids); err != nil {
		return err
	}
	for _, id := range slices.Compact(ids) {
		t, err := tx.timeline(id)
		if err != nil {
			return err
		}
		b.applyTo(t)
		if len(t.Findings) == 0 {
			continue // it is an event of an incident that was pruned, or never recorded
		}
		if err := tx.writeTimeline(t); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) applyTo(t *Timeline) {
	if recovered := b.recovered[t.ID]; recovered != nil && (len(t.Findings) == 0 || t.Open() && !recovered.Open()) {
		t.merge(recovered)
	}
	if part := b.timelines[t.ID]; part != nil {
		t.merge(part)
	}
}

func (b *batch) writeTotals(tx *transaction, oldest time.Time) error {
	sums := buckets{}
	for minute, counts := range b.counts {
		for _, l := range levels {
			for owner, more := range counts.Owners {
				sums.at(l, minute).addOwner(owner, more)
			}
		}
	}
	for cluster, spans := range b.spans {
		if err := addSpans(tx, sums, cluster, spans, oldest); err != nil {
			return err
		}
	}
	return sums.write(tx)
}
