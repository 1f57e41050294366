package amqp

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

const (
	// maxProbeChannels bounds the probes that wait for an answer in one vhost. Every
	// channel stays open: answers from a busy broker come in bursts, and opening
	// new channels for each burst would slow it further.
	maxProbeChannels = 32
	// stuckTimeout is how long all channels may be stuck before the connection is replaced.
	stuckTimeout = 2 * time.Second
)

// errNoChannel means that a probe was not made, for a reason that has nothing to do with its queue.
var errNoChannel = errors.New("no channel is free")

// probeChannels are the channels of one vhost. A passive declare cannot be
// cancelled, so a channel is stuck for as long as its queue does not answer.
type probeChannels struct {
	connection *connection
	idle       chan *amqp091.Channel
	busy       atomic.Int32
	lastProbe  atomic.Pointer[time.Time]
}

// probe asks how many messages are ready. A passive declare changes nothing and takes no message.
// Queues whose last probe failed get only half the channels, so that they cannot block all of them again.
func (c *probeChannels) probe(id model.QueueID, failedBefore bool) (model.Probe, error) {
	probe := model.Probe{Queue: id}
	connection, err := c.connection.open()
	if err != nil {
		return probe, errors.Join(errNoChannel, err)
	}
	busy := c.busy.Add(1)
	defer c.busy.Add(-1)
	if busy > maxProbeChannels || failedBefore && busy > maxProbeChannels/2 {
		if last := c.lastProbe.Load(); !failedBefore && last != nil && time.Since(*last) > stuckTimeout {
			c.lastProbe.Store(nil)
			Close(connection, closeTimeout)
		}
		return probe, errNoChannel
	}
	c.lastProbe.Store(new(time.Now()))
	channel, err := c.take(connection)
	if err != nil {
		return probe, errNoChannel
	}
	queue, err := channel.QueueDeclarePassive(id.Name, false, false, false, false, nil)
	if err != nil {
		return probe, err // Every error closes the channel.
	}
	c.idle <- channel // There is room, because a channel is opened only while all the others are busy.
	probe.Ready, probe.Consumers = int64(queue.Messages), int64(queue.Consumers)
	return probe, nil
}

// take returns an idle channel, or opens one.
func (c *probeChannels) take(connection *amqp091.Connection) (*amqp091.Channel, error) {
	for {
		select {
		case channel := <-c.idle:
			if !channel.IsClosed() {
				return channel, nil
			}
		default:
			return connection.Channel()
		}
	}
}
