package plugin

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/thumper/thumper/model"
)

// maxRows bounds the sets of labels in one node's reply.
const maxRows = 1_000_000

var errTooManyRows = errors.New("there are too many series")

// row holds the values of one set of labels on one node.
type row struct {
	// id has no name for an exchange, and no vhost either for a channel or the node itself.
	id      model.QueueID
	channel string
	watched bool
	// known has a bit for each field of the latest reply that had the row, and missed counts the replies since then.
	missed uint8
	known  uint32
	values [fieldCount]int64
	// total is where its counters are added. It is nil until they first are.
	total *total
}

func (r *row) has(f field) bool { return r.missed == 0 && r.known&(1<<f) != 0 }

// count is unknown for a nil row.
func (r *row) count(f field) model.Count {
	if r == nil || !r.has(f) {
		return model.Count{}
	}
	return model.Some(r.values[f])
}

// update is a sample that waits until its reply is known to be complete, and from the right node.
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
}

func newTable(vhosts model.Globs) *table { return &table{vhosts: vhosts, rows: map[string]*row{}} }

// add records a sample as an update.
func (t *table) add(s *sample) error {
	if s.field == leader && !isReplicatedLeader(s.key) {
		return nil
	}
	r := t.rows[string(s.key)]
	if r == nil {
		if len(t.rows) >= maxRows {
			return errTooManyRows
		}
		all := s.labels()
		r = &row{channel: all.Get("channel"), missed: 1}
		r.id = model.QueueID{Vhost: cmp.Or(all.Get("vhost"), all.Get("queue_vhost")), Name: all.Get("queue")}
		r.watched = r.id.Vhost == "" || t.vhosts.Match(r.id.Vhost)
		t.rows[string(s.key)] = r
	}
	if len(t.updates) >= maxRows*int(fieldCount) {
		return errTooManyRows
	}
	t.updates = append(t.updates, update{r, s.field, s.value})
	return nil
}

// isReplicatedLeader picks the rows of queue_info that the depths do not make unnecessary.
func isReplicatedLeader(key []byte) bool {
	return bytes.HasSuffix(key, []byte(`membership="leader"}`)) &&
		!bytes.Contains(key, []byte(`,queue_type="rabbit_classic_queue"`))
}

// apply makes the updates the rows' values. It first calls changed for each, if that is not nil.
func (t *table) apply(changed func(update)) {
	for _, r := range t.rows {
		r.missed++
	}
	for _, u := range t.updates {
		r := u.row
		if changed != nil {
			changed(u)
		}
		if r.missed > 0 {
			r.missed, r.known = 0, 0
		}
		r.known, r.values[u.field] = r.known|1<<u.field, u.value
	}
	t.updates = t.updates[:0]
}

// node is the row of the node's own numbers, or nil.
func (t *table) node() *row { return t.rows[""] }
