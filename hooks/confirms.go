package hooks

import (
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// returnTimeout is how long a mandatory publish without confirms waits for a
// return. The broker never reports that such a publish was routed.
const returnTimeout = time.Second

// confirmation is the part of [amqp.DeferredConfirmation] that the hooks read.
// The result comes from there, because NotifyPublish can report a nack as an ack.
type confirmation interface {
	Done() <-chan struct{}
	Acked() bool
}

// publish is a message that was sent and has no outcome yet.
type publish struct {
	route        *routeSeries
	confirmation confirmation // nil outside confirm mode
	tag          uint64
	started      time.Duration
	mandatory    bool
	interrupted  bool // the channel closed before the confirm arrived
}

// confirms counts exactly one outcome for each publish on a channel.
type confirms struct {
	metrics *metrics
	vhost   string
	closed  func() bool
	wake    chan struct{}

	// Only the channel's goroutine uses these, until it has finished.
	confirmed chan amqp.Confirmation
	returned  chan amqp.Return
	answered  uint64 // the broker has answered every tag up to this one
	// A return has no tag. But it arrives before its ack, and publishes on one route
	// share their series, so it is enough to match it with the route's next ack.
	unmatchedReturns map[*routeSeries]int

	mu       sync.Mutex
	pending  deque[publish]
	polling  bool
	finished bool
}

func (c *confirms) init(m *metrics, vhost string, closed func() bool) {
	c.metrics, c.vhost, c.closed = m, vhost, closed
	c.wake = make(chan struct{}, 1)
	c.confirmed = make(chan amqp.Confirmation, confirmBuffer)
	c.returned = make(chan amqp.Return, returnBuffer)
	c.unmatchedReturns = map[*routeSeries]int{}
}

func (c *confirms) add(p publish) {
	if p.confirmation == nil && !p.mandatory {
		p.route.outcomes[publishUnconfirmed].Inc()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		c.count(&p, c.metrics.now())
		return
	}
	p.interrupted = c.closed()
	c.pending.insert(c.pending.len(), p)
	if !c.polling {
		c.polling = true
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

func (c *confirms) recordReturn(ret amqp.Return) {
	c.unmatchedReturns[c.metrics.route(c.vhost, ret.Exchange, ret.RoutingKey)]++
}

func (c *confirms) drainConfirms() {
	for len(c.confirmed) > 0 {
		c.answered = (<-c.confirmed).DeliveryTag
	}
}

// resolveOldest counts the publishes that were answered in order.
func (c *confirms) resolveOldest() {
	c.drainConfirms()
	now := c.metrics.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending.len() > 0 && c.pending.at(0).decided(now) {
		c.count(c.pending.at(0), now)
		c.pending.remove(0)
	}
}

// poll counts every publish that is decided, and returns the time until the next poll.
func (c *confirms) poll() (next time.Duration, busy bool) {
	now := c.metrics.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.keep(func(p *publish) bool {
		if !p.decided(now) {
			return true
		}
		c.count(p, now)
		return false
	})
	c.polling = c.pending.len() > 0
	// A long list is polled less often, so that polling takes a fixed share of the time.
	return pollInterval + time.Duration(c.pending.len())*time.Microsecond, c.polling
}

// channelClosed marks the publishes that have no answer yet. amqp091-go will fail
// their confirmations in the same way as for a nack.
func (c *confirms) channelClosed() {
	c.poll()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; i < c.pending.len(); i++ {
		c.pending.at(i).interrupted = true
	}
	c.drainConfirms()
	c.answered = 0
}

// finish counts the remaining publishes after the channel has closed permanently.
func (c *confirms) finish() {
	now := c.metrics.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	c.pending.keep(func(p *publish) bool {
		c.count(p, now)
		return false
	})
}

func (p *publish) decided(now time.Duration) bool {
	if p.confirmation == nil {
		return now-p.started >= returnTimeout
	}
	return isDone(p.confirmation.Done())
}

func (c *confirms) count(p *publish, now time.Duration) {
	outcome := c.answer(p)
	if outcome == publishAcked || outcome == publishNacked {
		// A confirm can be decided after now was read, but never before its publish.
		p.route.exchange.confirmSeconds.Observe(nonNegative(now - p.started).Seconds())
	}
	if p.mandatory && outcome != publishNacked && c.takeReturn(p.route) {
		outcome = publishReturned
	}
	p.route.outcomes[outcome].Inc()
}

func (c *confirms) answer(p *publish) publishOutcome {
	switch {
	case p.confirmation == nil:
		return publishUnconfirmed
	case p.confirmation.Acked():
		return publishAcked
	}
	closed := c.closed()
	c.drainConfirms()
	if !p.interrupted && (!closed || p.tag <= c.answered) {
		return publishNacked
	}
	return publishLost
}

// takeReturn drains the returns first, because the reader queued the return before it resolved the ack.
func (c *confirms) takeReturn(route *routeSeries) bool {
	for len(c.returned) > 0 {
		c.recordReturn(<-c.returned)
	}
	if c.unmatchedReturns[route] == 0 {
		return false
	}
	c.unmatchedReturns[route]--
	return true
}

// addWaits adds the publishes that wait for a confirm to the statistics of their exchanges.
func (c *confirms) addWaits(now time.Duration, waiting map[*exchangeSeries]waitStats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; i < c.pending.len(); i++ {
		if p := c.pending.at(i); p.confirmation != nil && !p.decided(now) {
			waiting[p.route.exchange] = waiting[p.route.exchange].with(now - p.started)
		}
	}
}

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func nonNegative(d time.Duration) time.Duration {
	if d < 0 {
		return 0
	}
	return d
}
