//go:build long

package e2e

import (
	"context"
	"maps"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const (
	publishedTotal   = "thumper_queue_published_total"
	deliveredTotal   = "thumper_queue_delivered_total"
	ackedTotal       = "thumper_queue_acknowledged_total"
	redeliveredTotal = "thumper_queue_redelivered_total"
	lostTotal        = "thumper_queue_lost_total"

	publishPause   = 200 * time.Millisecond
	reconnectPause = 500 * time.Millisecond
	clientPrefetch = 2
	// A working consumer requeues one delivery in requeueEvery.
	requeueEvery = 20
)

var queueCounters = []string{publishedTotal, deliveredTotal, ackedTotal, redeliveredTotal}

// counterID names one of Thumper's counters for one queue.
type counterID struct{ metric, queue string }

// countingClients are publishers and consumers that fail over between nodes, and count what they do.
type countingClients struct {
	cluster *rig.Cluster
	vhost   string

	mu     sync.Mutex
	counts map[counterID]int
}

// count adds one, and returns the new count.
func (c *countingClients) count(metric, queue string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[counterID{metric, queue}]++
	return c.counts[counterID{metric, queue}]
}

func (c *countingClients) totals() map[counterID]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// connect runs work on a channel of the first node. Whenever work fails, it moves to the next node.
func (c *countingClients) connect(ctx context.Context, nodes []int, work func(*amqp.Channel) error) {
	for i := 0; ctx.Err() == nil; i++ {
		if c.cluster.Nodes[nodes[i%len(nodes)]].WithChannel(c.vhost, work) == nil {
			return
		}
		time.Sleep(reconnectPause)
	}
}

// publish sends n messages, and waits for the confirm of each. It stops earlier if ctx ends.
func (c *countingClients) publish(ctx context.Context, queue string, nodes []int, n int, pause time.Duration) {
	c.connect(ctx, nodes, func(ch *amqp.Channel) error {
		if err := ch.Confirm(false); err != nil {
			return err
		}
		for ; n > 0 && ctx.Err() == nil; n-- {
			c.count(publishedTotal, queue)
			message := amqp.Publishing{DeliveryMode: amqp.Persistent}
			confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, message)
			if err != nil {
				return err
			}
			confirm.Wait() // the broker also counts a publish that it refuses
			time.Sleep(pause)
		}
		return nil
	})
}

// consume runs a consumer that reconnects until ctx ends. A hung one settles nothing.
func (c *countingClients) consume(ctx context.Context, queue string, nodes []int, hung bool) {
	c.connect(ctx, nodes, func(ch *amqp.Channel) error {
		if err := ch.Qos(clientPrefetch, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for d := range deliveries {
			n := c.count(deliveredTotal, queue)
			if d.Redelivered {
				c.count(redeliveredTotal, queue)
			}
			switch {
			case hung:
			case n%requeueEvery == 0:
				_ = d.Reject(true) // an error also ends the deliveries
			default:
				c.count(ackedTotal, queue)
				ack(d)
			}
		}
		return amqp.ErrClosed
	})
}
