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
	// leaderTimeout is how long the broker waits for a quorum queue's leader. It then answers "no messages, no consumers".
	leaderTimeout = 250 * time.Millisecond
	// minLeaderWait is a little less than that, because round trips differ.
	minLeaderWait = leaderTimeout * 4 / 5
)

// errNoChannel means that a probe was not made, for a reason that has nothing to do with its queue.
var errNoChannel = errors.New("no channel is free")

// probeChannels are the channels of one vhost. A passive declare cannot be
// cancelled, so a channel is stuck for as long as its queue does not answer.
type probeChannels struct {
	connection *connection
	idle       chan *amqp091.Channel
	busy       atomic.Int32
	unanswered *unanswered
	lastProbe  atomic.Pointer[time.Time]
	// version is that of the node that last refused a probe.
	version atomic.Pointer[model.Version]
	// loggedFix belongs to the prober. One fix covers all queues of the vhost, so it is logged once.
	loggedFix string
}

// probe asks how many messages are ready. A passive declare changes nothing and takes no message.
// Queues whose last probe failed get only half the channels, so that they cannot block all of them again.
func (c *probeChannels) probe(id model.QueueID, failedBefore bool) (model.Probe, error) {
	probe := model.Probe{Queue: id}
	connection, err := c.connection.open()
	if err != nil {
		c.unanswered.remove(id) // Without a connection, nothing is known about the queue.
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
	c.unanswered.add(id)
	start := time.Now()
	queue, err := channel.QueueDeclarePassive(id.Name, false, false, false, false, nil)
	if err != nil {
		if Refused(err, amqp091.NotFound) || Refused(err, amqp091.AccessRefused) {
			c.unanswered.remove(id)
			c.version.Store(new(serverVersion(connection)))
		}
		return probe, err // Every error closes the channel.
	}
	if queue.Messages > 0 || queue.Consumers > 0 || !waitedForLeader(channel, time.Since(start)) {
		c.unanswered.remove(id)
	}
	c.idle <- channel // There is room, because a channel is opened only while all the others are busy.
	probe.Ready, probe.Consumers = int64(queue.Messages), int64(queue.Consumers)
	return probe, nil
}

// waitedForLeader reports whether a probe took that long because the broker waited for a quorum
// queue's leader. A slow network also delays basic.qos, which involves no queue and changes nothing here.
func waitedForLeader(channel *amqp091.Channel, took time.Duration) bool {
	if took < leaderTimeout {
		return false
	}
	start := time.Now()
	err := channel.Qos(0, 0, false)
	return err == nil && took-time.Since(start) >= minLeaderWait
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
