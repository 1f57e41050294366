package hooks

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Channel is an [amqp.Channel] whose publishes and deliveries are counted. Calls
// made on the embedded channel itself work as ever, but are not counted.
type Channel struct {
	*amqp.Channel

	metrics  *metrics
	vhost    string
	classify func(error) string

	consumers  consumers
	deliveries deliveries
	confirms   confirms
}

// sweepEvery bounds the timing error for a confirm that overtakes an earlier one,
// of which amqp091-go's listener says nothing until the earlier one has arrived.
const sweepEvery = 5 * time.Millisecond

func (h *Hooks) instrument(ch *amqp.Channel, vhost string) *Channel {
	c := h.newChannel(ch, vhost)
	// The buffers let the connection's reader go on without waiting to be heard.
	ch.NotifyPublish(c.confirms.confirmed)
	ch.NotifyReturn(c.confirms.returned)
	go c.watch(ch.NotifyClose(make(chan *amqp.Error, 1)), ch.NotifyCancel(make(chan string, 8)))
	return c
}

func (h *Hooks) newChannel(ch *amqp.Channel, vhost string) *Channel {
	c := &Channel{Channel: ch, metrics: h.metrics, vhost: vhost, classify: h.classify}
	c.deliveries.init(h.metrics, ch.IsClosed)
	c.confirms.init(h.metrics, vhost, ch.IsClosed)
	h.metrics.addChannel(c)
	return c
}

// watch is the channel's one goroutine, and ends with it. The connection's reader
// feeds it, so it never waits for the network, the application or a lock of amqp091-go.
func (c *Channel) watch(closes <-chan *amqp.Error, cancels <-chan string) {
	defer c.metrics.removeChannel(c)

	timer := time.NewTimer(sweepEvery)
	defer timer.Stop()

	// amqp091-go closes every listener, the confirms last.
	for p := &c.confirms; p.confirmed != nil; {
		select {
		case confirmation, ok := <-p.confirmed:
			p.noteConfirm(confirmation, ok)
			p.resolveOldest()
		case ret, ok := <-p.returned:
			p.noteReturn(&ret, ok)
		case <-p.wake:
			timer.Reset(sweepEvery)
		case <-timer.C:
			if next, busy := p.sweep(); busy {
				timer.Reset(next)
			}
		case tag, ok := <-cancels:
			if !ok {
				cancels = nil
				break
			}
			c.consumers.end(tag)
		case _, ok := <-closes:
			if !ok {
				closes = nil
				break
			}
			// With Config.Recovery the channel lives on, and its tags start again at 1.
			p.cut()
			c.deliveries.cut()
		}
	}
	c.confirms.finish()
	c.deliveries.cut()
}
