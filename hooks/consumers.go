package hooks

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Consume is [amqp.Channel.Consume]. It records the queue, which a delivery does
// not name. Pass each delivery to [Channel.Handle] or [Channel.Track] to count it.
func (c *Channel) Consume(
	queue, consumer string, autoAck, exclusive, noLocal, noWait bool, args amqp.Table,
) (<-chan amqp.Delivery, error) {
	return c.subscribe(nil, queue, consumer, autoAck, func(tag string) (<-chan amqp.Delivery, error) {
		return c.Channel.Consume(queue, tag, autoAck, exclusive, noLocal, noWait, args)
	})
}

// ConsumeWithContext is [amqp.Channel.ConsumeWithContext], as [Channel.Consume] describes.
func (c *Channel) ConsumeWithContext(
	ctx context.Context, queue, consumer string, autoAck, exclusive, noLocal, noWait bool, args amqp.Table,
) (<-chan amqp.Delivery, error) {
	return c.subscribe(ctx.Done(), queue, consumer, autoAck, func(tag string) (<-chan amqp.Delivery, error) {
		return c.Channel.ConsumeWithContext(ctx, queue, tag, autoAck, exclusive, noLocal, noWait, args)
	})
}

// Get is [amqp.Channel.Get], as [Channel.Consume] describes.
func (c *Channel) Get(queue string, autoAck bool) (amqp.Delivery, bool, error) {
	d, ok, err := c.Channel.Get(queue, autoAck)
	if ok {
		d.Acknowledger = c.newAcknowledger(queue, autoAck, d.Acknowledger)
	}
	return d, ok, err
}

// Cancel is [amqp.Channel.Cancel].
func (c *Channel) Cancel(consumer string, noWait bool) error {
	c.consumers.end(consumer)
	return c.Channel.Cancel(consumer, noWait)
}

func (c *Channel) subscribe(
	done <-chan struct{}, queue, tag string, autoAck bool, consume func(tag string) (<-chan amqp.Delivery, error),
) (<-chan amqp.Delivery, error) {
	if tag == "" {
		tag = newConsumerTag()
	}
	stream, err := consume(tag)
	if err == nil {
		c.consumers.add(&consumer{tag: tag, acknowledger: c.newAcknowledger(queue, autoAck, c.Channel), done: done})
	}
	return stream, err
}

// newConsumerTag replaces the tag that amqp091-go would generate, because it does not return that tag.
func newConsumerTag() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // fails only if the system has no source of randomness
	return fmt.Sprintf("ctag-%.50s-%x", filepath.Base(os.Args[0]), id)
}

type consumer struct {
	tag          string
	acknowledger *acknowledger
	done         <-chan struct{}
	ended        bool
	stale        bool
}

// consumers finds a delivery's queue by its consumer tag.
type consumers struct {
	recent atomic.Pointer[consumer]

	mu      sync.Mutex
	byTag   map[string]*consumer
	pruneAt int
}

// An ended consumer is kept until at least minNewerConsumers have been added,
// because the application may not have read its last deliveries yet.
const minNewerConsumers = 256

func (c *consumers) add(added *consumer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byTag == nil {
		c.byTag = map[string]*consumer{}
	}
	if len(c.byTag) >= c.pruneAt {
		c.prune()
	}
	c.byTag[added.tag] = added
	c.recent.Store(added)
}

func (c *consumers) prune() {
	live := 0
	for tag, known := range c.byTag {
		switch {
		case known.stale:
			delete(c.byTag, tag)
		case known.ended || isDone(known.done):
			known.stale = true
		default:
			live++
		}
	}
	c.pruneAt = len(c.byTag) + live + minNewerConsumers
}

func (c *consumers) end(tag string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byTag[tag]; known != nil {
		known.ended = true
	}
}

func (c *consumers) find(tag string) *acknowledger {
	if known := c.recent.Load(); known != nil && known.tag == tag {
		return known.acknowledger
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.byTag[tag]
	if known == nil {
		return nil
	}
	c.recent.Store(known)
	return known.acknowledger
}
