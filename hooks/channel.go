package hooks

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Channel is an [amqp.Channel] whose publishes and deliveries are counted. Calls
// made on the embedded channel itself still work, but are not counted.
type Channel struct {
	*amqp.Channel

	metrics  *metrics
	vhost    string
	classify func(error) string

	consumers  consumers
	deliveries deliveries
	confirms   confirms
}

// pollInterval limits the timing error for a confirm that arrives before an earlier one.
// amqp091-go's listener does not report such a confirm until the earlier one has arrived.
const pollInterval = 5 * time.Millisecond

// The listeners have buffers, so that the connection's reader does not wait for the hooks.
const confirmBuffer, returnBuffer, eventBuffer = 512, 16, 8

func (h *Hooks) instrument(ch *amqp.Channel, vhost string) *Channel {
	c := h.newChannel(ch, vhost)
	ch.NotifyPublish(c.confirms.confirmed)
	ch.NotifyReturn(c.confirms.returned)
	go c.watch(ch.NotifyClose(make(chan *amqp.Error, 1)), ch.NotifyCancel(make(chan string, eventBuffer)))
	return c
}

func (h *Hooks) newChannel(ch *amqp.Channel, vhost string) *Channel {
	c := &Channel{Channel: ch, metrics: h.metrics, vhost: vhost, classify: h.classify}
	c.deliveries.metrics, c.deliveries.closed = h.metrics, ch.IsClosed
	c.confirms.init(h.metrics, vhost, ch.IsClosed)
	h.metrics.channels.Store(c, true)
	return c
}

// watch is the channel's only goroutine, and ends when the channel closes. The connection's reader
// sends to it, so it must never wait for the network, the application or a lock of amqp091-go.
func (c *Channel) watch(closes <-chan *amqp.Error, cancels <-chan string) {
	defer c.metrics.channels.Delete(c)

	timer := time.NewTimer(pollInterval)
	defer timer.Stop()

	// amqp091-go closes every listener, the confirms last.
	for p := &c.confirms; p.confirmed != nil; {
		select {
		case confirmation, ok := <-p.confirmed:
			if ok {
				p.answered = confirmation.DeliveryTag
			} else {
				p.confirmed = nil
			}
			p.resolveOldest()
		case ret, ok := <-p.returned:
			if !ok {
				p.returned = nil
				break
			}
			p.recordReturn(ret)
		case <-p.wake:
			timer.Reset(pollInterval)
		case <-timer.C:
			if next, busy := p.poll(); busy {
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
			// With Config.Recovery the channel stays in use, and its tags start again at 1.
			p.channelClosed()
			c.deliveries.channelClosed()
		}
	}
	c.confirms.finish()
	c.deliveries.channelClosed()
}
