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
	// returnWait is how long none may come back before the rest are taken to have expired.
	returnWait = 10 * time.Second
	// Messages that stay are spread over channels, which are closed in turn. A
	// quorum queue keeps the order of one consumer's messages but not of several
	// on a channel, and the broker searches a channel's messages at every ack.
	orderedChannels = 64
	heldPerChannel  = 4 * Window
	keptInOrder     = (orderedChannels - 4) * Window // the first rounds are small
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

	current grip
	full    []grip
}

// grip is one of a hand's channels.
type grip struct {
	*amqp.Channel
	// held counts what is taken and not acknowledged; up to the tag cleanTo, nothing is.
	held    int
	cleanTo uint64
}

func (h *hand) ready() error {
	for _, ch := range h.full {
		if ch.IsClosed() {
			return errors.New("the broker took back the messages read so far, as it does after its consumer_timeout")
		}
	}
	if h.current.Channel != nil && (h.current.held == 0 || len(h.full) >= orderedChannels && h.current.held < heldPerChannel) {
		return nil
	}
	next, err := h.control.Conn.Channel()
	if errors.Is(err, amqp.ErrChannelMax) && h.current.Channel != nil {
		return nil
	} else if err != nil {
		return err
	}
	if h.current.Channel != nil {
		h.full = append(h.full, h.current)
	}
	h.current = grip{Channel: next}
	// In a transaction a round's acks reach the queue as one command, and are answered.
	return next.Tx()
}

// take returns n messages, or fewer if the queue has no more. Even with an
// error, it returns what it got.
func (h *hand) take(ctx context.Context, n int) (got []amqp.Delivery, err error) {
	if err := h.ready(); err != nil {
		return nil, err
	}
	if err := h.current.Qos(n, 0, false); err != nil {
		return nil, err
	}
	// A quorum queue knows a consumer by its tag, and remembers one that holds messages.
	tag := consumerTag + "-" + NewRunID()
	deliveries, err := h.current.Consume(h.queue, tag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	got, err = h.gather(ctx, deliveries, n)
	if cancelErr := h.current.Cancel(tag, false); cancelErr != nil {
		err = errors.Join(err, cancelErr)
	} else {
		for d := range deliveries {
			got = append(got, d)
		}
	}
	h.current.held += len(got)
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
	if last := tags[len(tags)-1]; last == h.current.cleanTo+uint64(len(tags)) {
		if err := h.current.Ack(last, true); err != nil {
			return err
		}
		h.current.cleanTo, single = last, nil
	}
	for _, tag := range single {
		if err := h.current.Ack(tag, false); err != nil {
			return err
		}
	}
	if err := h.current.TxCommit(); err != nil {
		return err
	}
	h.current.held -= len(tags)
	return nil
}

// release gives back all that is held, and returns the queue's depth. It waits a
// while to see the messages back, and reports whether it did: the broker answers
// a close before it returns them, so the next channel's could overtake, and the
// next command would find only a part of the queue. Unless the hand is alone on
// the queue, others may take them, and it waits only while the count rises.
func (h *hand) release(alone bool) (depth int, allBack bool, err error) {
	now, err := h.control.Ask(h.queue)
	if err != nil || h.current.Channel == nil {
		return now.Messages, true, err
	}
	patience := returnWait
	if !alone {
		patience = stillness
	}
	depth, rose := now.Messages, time.Now()
	for _, ch := range append(h.full, h.current) {
		if err := ch.Close(); err != nil {
			return 0, false, err
		}
		h.beat()
		depth += ch.held
		for pause := time.Millisecond; now.Messages < depth && time.Since(rose) < patience; pause = min(2*pause, glance) {
			time.Sleep(pause)
			before := now.Messages
			if now, err = h.control.Ask(h.queue); err != nil {
				return 0, false, err
			}
			if h.beat(); now.Messages > before {
				rose = time.Now()
			}
		}
	}
	return depth, now.Messages >= depth || !alone, nil
}
