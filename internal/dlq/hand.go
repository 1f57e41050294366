package dlq

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	consumerTag = "thumper-dlq"
	// lull is a silence after which the queue is asked whether it has more.
	lull      = 250 * time.Millisecond
	mostLulls = 120
	// Messages that stay are spread over channels, which are closed in turn. A
	// quorum queue keeps the order of one consumer's messages but not of several
	// on a channel, and the broker searches a channel's messages at every ack.
	orderedChannels = 64
	heldPerChannel  = 4 * Window
)

// hand takes messages from a queue, and holds those that are not acknowledged.
//
// Each round has a consumer of its own, which is cancelled before anything is
// acknowledged. So the broker never delivers a message that was not asked for,
// which would have to be given back, and memory is bounded by one round.
type hand struct {
	control *Control
	queue   string
	beat    func()

	channel *amqp.Channel
	// cleanTo is the tag up to which everything on the channel is acknowledged.
	cleanTo  uint64
	heldHere int
	full     []*amqp.Channel
	// held counts all that is taken and not acknowledged.
	held int
}

func (h *hand) ready() error {
	for _, ch := range h.full {
		if ch.IsClosed() {
			return errors.New("the broker took back the messages read so far, as it does after its consumer_timeout")
		}
	}
	if h.channel != nil && (h.heldHere == 0 || len(h.full) >= orderedChannels && h.heldHere < heldPerChannel) {
		return nil
	}
	next, err := h.control.Conn.Channel()
	if errors.Is(err, amqp.ErrChannelMax) && h.channel != nil {
		return nil
	} else if err != nil {
		return err
	}
	if h.channel != nil {
		h.full = append(h.full, h.channel)
	}
	h.channel, h.cleanTo, h.heldHere = next, 0, 0
	// In a transaction a round's acks reach the queue as one command, and are answered.
	return next.Tx()
}

// take returns n messages, or fewer if the queue has no more. Even with an
// error, it returns what it got.
func (h *hand) take(ctx context.Context, n int) (got []amqp.Delivery, err error) {
	if err := h.ready(); err != nil {
		return nil, err
	}
	if err := h.channel.Qos(n, 0, false); err != nil {
		return nil, err
	}
	// A quorum queue knows a consumer by its tag, and remembers one that holds messages.
	tag := consumerTag + "-" + NewRunID()
	deliveries, err := h.channel.Consume(h.queue, tag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	got, err = h.gather(ctx, deliveries, n)
	if cancelErr := h.channel.Cancel(tag, false); cancelErr != nil {
		err = errors.Join(err, cancelErr)
	} else {
		for d := range deliveries {
			got = append(got, d)
		}
	}
	h.held += len(got)
	h.heldHere += len(got)
	return got, err
}

func (h *hand) gather(ctx context.Context, deliveries <-chan amqp.Delivery, n int) ([]amqp.Delivery, error) {
	got := make([]amqp.Delivery, 0, n)
	ticks := time.NewTicker(lull)
	defer ticks.Stop()
	for lulls, empty := 0, 0; len(got) < n && empty < 2; {
		select {
		case d, open := <-deliveries:
			if !open {
				return got, errors.New("the connection was cut, or the queue deleted")
			}
			got, lulls, empty = append(got, d), 0, 0
			h.beat()
		case <-ticks.C:
			if lulls++; lulls == 1 {
				continue
			}
			if lulls > mostLulls || ctx.Err() != nil {
				return got, errors.Join(ctx.Err(), errors.New("the queue has messages but delivers none"))
			}
			now, err := h.control.Ask(h.queue)
			if err != nil {
				return got, err
			}
			if now.Messages == 0 {
				empty++
			}
		}
	}
	return got, nil
}

// ack acknowledges tags of the latest round, given in order.
func (h *hand) ack(tags []uint64) error {
	if len(tags) == 0 {
		return nil
	}
	// One ack can stand for many only where it covers no message that we did not see or must keep.
	single := tags
	if last := tags[len(tags)-1]; last == h.cleanTo+uint64(len(tags)) {
		if err := h.channel.Ack(last, true); err != nil {
			return err
		}
		h.cleanTo, single = last, nil
	}
	for _, tag := range single {
		if err := h.channel.Ack(tag, false); err != nil {
			return err
		}
	}
	if err := h.channel.TxCommit(); err != nil {
		return err
	}
	h.held -= len(tags)
	h.heldHere -= len(tags)
	return nil
}

// release gives back all that is held, and waits a little to see it back, so
// that the next command finds the whole queue. It returns the queue's depth.
func (h *hand) release() (int, error) {
	now, err := h.control.Ask(h.queue)
	if err != nil || h.channel == nil {
		return now.Messages, err
	}
	depth := now.Messages + h.held
	for _, ch := range append(h.full, h.channel) {
		before := now.Messages
		if err := ch.Close(); err != nil {
			return depth, err
		}
		h.beat()
		// The broker answers the close before it returns the messages, so the next could overtake.
		for tries := 0; h.held > 0 && now.Consumers == 0 && now.Messages == before && before < depth && tries < 20; tries++ {
			time.Sleep(time.Duration(tries) * time.Millisecond)
			if now, err = h.control.Ask(h.queue); err != nil {
				return depth, err
			}
		}
	}
	for tries := 0; now.Messages < depth && now.Consumers == 0 && tries < 40 && err == nil; tries++ {
		time.Sleep(glance)
		now, err = h.control.Ask(h.queue)
	}
	return depth, err
}
