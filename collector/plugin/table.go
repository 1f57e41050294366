package plugin

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"unique"

	"github.com/thumper/thumper/model"
)

const (
	// maxRows bounds the sets of labels in one node's reply, and maxUpdates its values.
	maxRows    = 1_000_000
	maxUpdates = 4 * maxRows
	// A row is kept for keptReplies replies after its last, so that its counters do not count twice if it comes back.
	keptReplies = 3
	// removedKey is not the text of any labels.
	removedKey = "\n"
)

var errTooManyRows = errors.New("there are too many series")

// update is a new value that waits until its reply is known to be complete, and from the right node.
type update struct {
	row   *row
	field field
	value int64
}

// table holds one node's rows, by the text of their labels. Labels are parsed only when they are new.
type table struct {
	vhosts  model.Globs
	rows    map[string]*row
	updates []update
	// last is the row of the sample before.
	last *row
}

// find avoids most lookups in the map, because most series list their rows in the same order.
func (t *table) find(key []byte) *row {
	if t.last != nil {
		if r := t.last.next; r != nil && r.key == string(key) {
			return r
		}
	}
	return t.rows[string(key)]
}

// remove forgets a row. Another may still point to it, so it must no longer match any labels.
func (t *table) remove(r *row) {
	delete(t.rows, r.key)
	r.key, r.next = removedKey, nil
}

func newTable(vhosts model.Globs) *table { return &table{vhosts: vhosts, rows: map[string]*row{}} }

// add records a sample, and an update if its value is new.
func (t *table) add(s *sample) error {
	if s.field == leader && !isReplicatedLeader(s.key) {
		return nil
	}
	r := t.find(s.key)
	if r == nil {
		if len(t.rows) >= maxRows {
			return errTooManyRows
		}
		all := s.labels()
		// A part of all would keep the whole of it in memory.
		r = &row{key: string(s.key), channel: strings.Clone(all.Get("channel"))}
		r.id.Vhost = unique.Make(cmp.Or(all.Get("vhost"), all.Get("queue_vhost"))).Value()
		r.id.Name = strings.Clone(all.Get("queue"))
		if r.id.Name == "" && r.channel == "" && all.Has("exchange") {
			r.exchange = &model.ExchangeID{Vhost: r.id.Vhost, Name: strings.Clone(all.Get("exchange"))}
		}
		r.watched = r.id.Vhost == "" || t.vhosts.Match(r.id.Vhost)
		t.rows[r.key] = r
	}
	if t.last != nil {
		t.last.next = r
	}
	t.last = r
	if len(t.updates) >= maxUpdates {
		return errTooManyRows
	}
	r.pending |= 1 << s.field
	if s.value != r.value(s.field) {
		t.updates = append(t.updates, update{r, s.field, s.value})
	}
	return nil
}

// isReplicatedLeader picks the rows of queue_info that the depths do not make unnecessary.
func isReplicatedLeader(key []byte) bool {
	return bytes.HasSuffix(key, []byte(`membership="leader"}`)) &&
		!bytes.Contains(key, []byte(`,queue_type="rabbit_classic_queue"`))
}

// apply makes the pending reply the latest. If visit is not nil, it gets each row with the fields that it had before.
func (t *table) apply(visit func(r *row, before fieldSet)) {
	for _, u := range t.updates {
		u.row.set(u.field, u.value)
	}
	t.updates = nil
	for _, r := range t.rows {
		before := r.known
		r.known, r.pending, r.missed = r.pending, 0, r.missed+1
		if r.known != 0 {
			r.missed = 0
		}
		if visit != nil {
			visit(r, before)
		}
		if r.missed > keptReplies {
			t.remove(r)
		}
	}
}

// discard forgets the pending reply, and the rows that only it had.
func (t *table) discard() {
	t.updates = nil
	for _, r := range t.rows {
		r.pending = 0
		if r.known == 0 && r.missed == 0 {
			t.remove(r)
		}
	}
}

// node is the row of the node's own numbers, or nil.
func (t *table) node() *row { return t.rows[""] }
