package collector

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	camqp "github.com/thumper/thumper/collector/amqp"
	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// mostProbeChannels bounds the probes that wait for an answer in one vhost. Every
	// channel stays open: answers from a busy broker come in bursts, and opening
	// channels anew for each burst would slow it further.
	mostProbeChannels = 32
	// jammedAfter is how long every channel may be stuck before the connection is given up.
	jammedAfter = 2 * time.Second
	// A connection is tried again after firstRedial, and ever more slowly up to soonestRetry.
	firstRedial = 250 * time.Millisecond
)

// errNoChannel means that a probe was not made, through no fault of its queue.
var errNoChannel = errors.New("no channel is free")

// prober keeps one vhost's connection for probes.
type prober struct {
	stop context.CancelFunc
	// problem is why there is no connection.
	problem atomic.Pointer[model.Problem]
	line    atomic.Pointer[probeLine]
}

// probeLine is one connection with its channels. A passive declare cannot be
// called off, so a channel is stuck for as long as its queue is.
type probeLine struct {
	connection *amqp.Connection
	idle       chan *amqp.Channel
	busy       atomic.Int32
	// asked is when the latest probe started.
	asked  atomic.Pointer[time.Time]
	jammed signal
}

func startProber(ctx context.Context, working *sync.WaitGroup, c *Collector, vhost string) *prober {
	p := new(prober)
	ctx, p.stop = context.WithCancel(ctx)
	working.Go(func() {
		for wait := firstRedial; ctx.Err() == nil; wait = min(2*wait, soonestRetry) {
			connection, err := c.dialer.Dial(ctx, vhost, "probes")
			if was := p.problem.Swap(prob.From(err)); err == nil {
				if p.serve(ctx, connection) > soonestRetry {
					wait = firstRedial
				}
			} else if was == nil && ctx.Err() == nil {
				c.log.Warn("live probes cannot connect, so the sweep takes over", "vhost", vhost, "error", err)
			}
			_ = retry.Sleep(ctx, wait)
		}
	})
	return p
}

// serve lends the connection to probes until it ends, and returns how long it lasted.
func (p *prober) serve(ctx context.Context, connection *amqp.Connection) time.Duration {
	start := time.Now()
	line := &probeLine{connection: connection, idle: make(chan *amqp.Channel, mostProbeChannels), jammed: newSignal()}
	line.asked.Store(&start)
	p.line.Store(line)
	select {
	case <-ctx.Done():
	case <-line.jammed:
	case <-connection.NotifyClose(make(chan *amqp.Error, 1)):
	}
	p.line.Store(nil)
	camqp.Close(connection, goodbye)
	return time.Since(start)
}

// probe asks how many messages are ready. A passive declare changes nothing and takes no message.
// Suspects, whose last probe failed, get only half the channels, so that they cannot jam the line again.
func (p *prober) probe(id model.QueueID, suspect bool) (model.Probe, error) {
	probe, line := model.Probe{Queue: id}, p.line.Load()
	if line == nil {
		return probe, errNoChannel
	}
	defer line.busy.Add(-1)
	if busy := line.busy.Add(1); busy > mostProbeChannels || suspect && busy > mostProbeChannels/2 {
		if !suspect && time.Since(*line.asked.Load()) > jammedAfter {
			line.jammed.raise()
		}
		return probe, errNoChannel
	}
	line.asked.Store(new(time.Now()))
	channel, err := line.channel()
	if err != nil {
		return probe, errNoChannel
	}
	queue, err := channel.QueueDeclarePassive(id.Name, false, false, false, false, nil)
	if err != nil {
		return probe, err // Whatever it was has closed the channel.
	}
	line.idle <- channel // There is room: one is opened only while all the others are busy.
	probe.Ready, probe.Consumers = int64(queue.Messages), int64(queue.Consumers)
	return probe, nil
}

func (l *probeLine) channel() (*amqp.Channel, error) {
	for {
		select {
		case channel := <-l.idle:
			if !channel.IsClosed() {
				return channel, nil
			}
		default:
			return l.connection.Channel()
		}
	}
}

// probeRefused is for newer brokers, which want some permission on a queue even for a passive declare.
func probeRefused(user string, id model.QueueID) *model.Problem {
	return &model.Problem{
		Reason: fmt.Sprintf("user %q may not probe queue %q in vhost %q", user, id.Name, id.Vhost),
		Fix:    "This broker wants a permission on each probed queue. To grant read on all, run: " + prob.Grant(user, id.Vhost, "^$", "^$", ".*"),
	}
}

const goodbye = 2 * time.Second
