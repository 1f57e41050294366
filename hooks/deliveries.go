package hooks

import (
	"errors"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// maxUnsettled limits the records of one channel. Above it, the oldest counts as unsettled.
const maxUnsettled = 1 << 20

// delivery is the record of a message in flight: its handler is running, or it is not settled.
type delivery struct {
	queue   *queueSeries
	tag     uint64
	started time.Duration

	running bool // its handler has not returned
	timed   bool // its handler time is observed
	counted bool // its outcome is counted

	settled   consumeOutcome
	settledAt time.Duration
	settleErr error
	// ackedInHandler is false for auto-ack, which the broker does and which has its own audit rule.
	ackedInHandler bool
	publishedFirst bool // the application published between the handler's start and its ack

	nextFree *delivery
}

// deliveries counts exactly one outcome for each delivery on a channel. All consumers
// of the channel share one sequence of tags, so a multiple-ack affects them all.
type deliveries struct {
	metrics  *metrics
	closed   func() bool
	settling atomic.Int32

	mu           sync.Mutex
	unsettled    deque[*delivery] // by tag
	batches      deque[batch]
	highest      uint64
	closePending bool
	free         *delivery
}

// begin returns the record that the caller must finish, if any, and whether the delivery is new.
func (t *deliveries) begin(acker *acknowledger, tag uint64, now time.Duration, handled bool) (*delivery, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, found := t.search(tag)
	if found { // tracked and then handled, or handled again after an error
		d := *t.unsettled.at(i)
		if !handled || d.running {
			return nil, false
		}
		d.running, d.started = true, now
		return d, false
	}

	d := t.newRecord()
	d.queue, d.tag, d.started, d.running = acker.queue, tag, now, handled
	d.queue.inFlight.Add(1)
	if tag > t.highest {
		t.highest = tag
	}
	earlier := t.settledByBatch(tag)
	switch {
	case acker.autoAck:
		d.settled = consumeAck
	case earlier != undecided:
		d.settled, d.settledAt, d.ackedInHandler = earlier, now, earlier == consumeAck
	case t.closed():
		d.settled = consumeUnsettled
	default:
		t.insert(i, d, now)
	}
	if handled {
		return d, true
	}
	t.releaseIfDone(d)
	return nil, true
}

func (t *deliveries) insert(i int, d *delivery, now time.Duration) {
	if t.unsettled.len() == maxUnsettled && i > 0 {
		t.settleAt(0, consumeUnsettled, now)
		i--
	}
	t.unsettled.insert(i, d)
}

// search returns the tag's position, or where to insert it. That is nearly always at one end.
func (t *deliveries) search(tag uint64) (i int, found bool) {
	n := t.unsettled.len()
	if n == 0 || (*t.unsettled.at(n - 1)).tag < tag {
		return n, false
	}
	if (*t.unsettled.at(0)).tag < tag {
		i = sort.Search(n, func(i int) bool { return (*t.unsettled.at(i)).tag >= tag })
	}
	return i, (*t.unsettled.at(i)).tag == tag
}

func (t *deliveries) settleAt(i int, outcome consumeOutcome, now time.Duration) {
	d := *t.unsettled.at(i)
	t.unsettled.remove(i)
	d.settled, d.settledAt = outcome, now
	switch {
	case d.running:
		d.ackedInHandler = outcome == consumeAck
		d.publishedFirst = time.Duration(t.metrics.lastPublish.Load()) >= d.started
	case !d.timed && outcome != consumeUnsettled:
		d.queue.handlerSeconds.Observe(nonNegative(now - d.started).Seconds())
	}
	t.releaseIfDone(d)
}

// finish records that the handler has ended, with consumeError, consumePanic or undecided.
func (t *deliveries) finish(d *delivery, failure consumeOutcome) {
	now := t.metrics.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	d.running, d.timed = false, true
	d.queue.handlerSeconds.Observe((now - d.started).Seconds())
	if d.ackedInHandler {
		d.queue.checkEarlyAck(d, now, failure != undecided)
	}
	if failure != undecided {
		d.count(failure)
	}
	t.releaseIfDone(d)
}

// failedToSettle reports whether a handler only returned the error of its own
// Ack, Nack or Reject. In that case the channel failed, not the work.
func (t *deliveries) failedToSettle(d *delivery, err error) bool {
	t.mu.Lock()
	settleErr := d.settleErr
	t.mu.Unlock()
	return settleErr != nil && errors.Is(err, settleErr)
}

// channelClosed records that the broker has requeued all unsettled deliveries.
func (t *deliveries) channelClosed() {
	now := t.metrics.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	// An ack that is being sent is recorded first.
	t.closePending = true
	if t.settling.Load() == 0 {
		t.abandonAll(now)
	}
}

func (t *deliveries) abandonAll(now time.Duration) {
	for t.unsettled.len() > 0 {
		t.settleAt(0, consumeUnsettled, now)
	}
	t.batches, t.highest, t.closePending = deque[batch]{}, 0, false
}

func (t *deliveries) newRecord() *delivery {
	d := t.free
	if d == nil {
		return &delivery{}
	}
	t.free = d.nextFree
	return d
}

func (t *deliveries) releaseIfDone(d *delivery) {
	if d.running || d.settled == undecided {
		return
	}
	d.count(d.settled)
	d.queue.inFlight.Add(-1)
	*d = delivery{nextFree: t.free}
	t.free = d
}

func (d *delivery) count(outcome consumeOutcome) {
	if !d.counted {
		d.counted = true
		d.queue.outcomes[outcome].Inc()
	}
}

// addWaits adds the unsettled deliveries to the statistics of their queues.
func (t *deliveries) addWaits(now time.Duration, held map[*queueSeries]waitStats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < t.unsettled.len(); i++ {
		d := *t.unsettled.at(i)
		held[d.queue] = held[d.queue].with(now - d.started)
	}
}
