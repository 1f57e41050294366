package dlq

import (
	"cmp"
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq/wire"
	"github.com/thumper/thumper/topology"
)

const (
	// idleCheck is the silence after which the queue is asked whether it has more.
	idleCheck = 250 * time.Millisecond
	// deliveryTimeout is how long a queue that has messages may deliver none.
	deliveryTimeout = 30 * time.Second
	// emptyChecks answers of "empty" in a row end a batch. After one, a message may still be on its way.
	emptyChecks = 2
	// requeueTimeout is how long no message may come back before the rest are taken to have expired.
	requeueTimeout = 10 * time.Second
	// Messages that stay are spread over channels, which are closed in turn. A
	// quorum queue keeps the order of one consumer's messages but not of several
	// on a channel, and the broker searches a channel's messages at every ack.
	orderedChannels = 64
	heldPerChannel  = 4 * MaxBatch
	keptInOrder     = (orderedChannels - 4) * MaxBatch // the first batches are small
)

var errCut = errors.New("the connection was cut, or the queue deleted")

// delivery is a message as the broker sent it.
type delivery struct {
	amqp.Delivery
	// unreadable says why its headers could not be decoded.
	unreadable error
}

// reader takes messages from a queue, and holds those that are not acknowledged.
//
// Each batch has a consumer of its own, which is cancelled before anything is
// acknowledged. So the broker never delivers a message that was not asked for,
// which would have to be requeued.
type reader struct {
	conn     *amqp.Connection
	socket   *wire.Socket
	control  *broker.Control
	queue    string
	progress func()

	current readChannel
	full    []readChannel
}

type readChannel struct {
	*amqp.Channel
	// held counts what is taken and not acknowledged. Up to the tag ackedTo, nothing is.
	held    int
	ackedTo uint64
}

func (r *reader) holding() bool { return len(r.full) > 0 || r.current.held > 0 }

func (r *reader) nextChannel() error {
	for _, ch := range r.full {
		if ch.IsClosed() {
			return errors.New("the broker took back the messages read so far, as it does after its consumer_timeout")
		}
	}
	hasRoom := len(r.full) >= orderedChannels && r.current.held < heldPerChannel
	if r.current.Channel != nil && (r.current.held == 0 || hasRoom) {
		return nil
	}
	next, err := r.conn.Channel()
	if errors.Is(err, amqp.ErrChannelMax) && r.current.Channel != nil {
		return nil
	} else if err != nil {
		return err
	}
	if r.current.Channel != nil {
		r.full = append(r.full, r.current)
	}
	r.current = readChannel{Channel: next}
	// In a transaction a batch's acks reach the queue as one command, and are answered.
	return next.Tx()
}

// take receives n messages, or fewer if the queue has no more. It gives them
// to handle in parts that fit in memory, and handle must not keep them. Even
// after an error, handle gets all that arrived.
func (r *reader) take(ctx context.Context, n int, handle func([]delivery)) (taken int, err error) {
	if err := r.nextChannel(); err != nil {
		return 0, err
	}
	if err := r.current.Qos(n, 0, false); err != nil {
		return 0, err
	}
	// A quorum queue knows a consumer by its tag, and remembers one that holds messages.
	tag := topology.DLQConsumerTag + "-" + broker.NewRunID()
	deliveries, err := r.current.Consume(r.queue, tag, false, false, false, false, nil)
	if err != nil {
		return 0, err
	}
	b := batch{reader: r, deliveries: deliveries, handle: handle}
	err = b.receiveUpTo(ctx, n)
	// The answer to the cancel comes after the messages that are on their way, so go on receiving.
	cancelled := make(chan error, 1)
	go func() { cancelled <- r.current.Cancel(tag, false) }()
	for b.receive(nil) != channelClosed {
	}
	b.flush()
	err = cmp.Or(err, <-cancelled)
	r.current.held += b.taken
	return b.taken, err
}

// batch collects the deliveries of one consumer.
type batch struct {
	*reader
	deliveries <-chan amqp.Delivery
	handle     func([]delivery)

	taken int
	// part is what has arrived and is not handled, and partSize its memory.
	part     []delivery
	partSize int
	// socketFull means that the socket waits for part to be handled.
	socketFull bool
}

type receiveResult int

const (
	gotMore receiveResult = iota
	ticked
	channelClosed
)

// receive waits for the next event.
func (b *batch) receive(ticks <-chan time.Time) receiveResult {
	select {
	case <-ticks:
		return ticked
	case <-b.socket.Full:
		b.socketFull = true
	case d, open := <-b.deliveries:
		if !open {
			return channelClosed
		}
		size, unreadable := b.socket.Restore(&d)
		b.part, b.partSize = append(b.part, delivery{Delivery: d, unreadable: unreadable}), b.partSize+size
		b.taken++
		b.progress()
	}
	if b.socketFull && b.partSize == b.socket.InUse() {
		b.flush()
	}
	return gotMore
}

func (b *batch) flush() {
	if len(b.part) == 0 {
		return
	}
	b.handle(b.part)
	clear(b.part)
	b.socket.Release(b.partSize)
	b.part, b.partSize, b.socketFull = b.part[:0], 0, false
}

func (b *batch) receiveUpTo(ctx context.Context, n int) error {
	ticks := time.NewTicker(idleCheck)
	defer ticks.Stop()
	active, frames := time.Now(), b.socket.BodyFrames.Load()
	for empty := 0; b.taken < n && empty < emptyChecks; {
		result := b.receive(ticks.C)
		if result == channelClosed {
			return errCut
		}
		framesNow := b.socket.BodyFrames.Load()
		if result == gotMore || framesNow != frames {
			active, frames, empty = time.Now(), framesNow, 0
			b.progress()
		}
		if time.Since(active) < idleCheck {
			continue
		}
		if time.Since(active) > deliveryTimeout || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), errors.New("the queue has messages but delivers none"))
		}
		now, err := b.control.LiveCounts(b.queue)
		if err != nil {
			return err
		}
		if now.Messages == 0 {
			empty++
		}
	}
	return nil
}

// ack acknowledges tags of the latest batch, given in order.
func (r *reader) ack(tags []uint64) error {
	if len(tags) == 0 {
		return nil
	}
	// One ack can stand for many only where it covers no message that we did not see or must keep.
	single, last := tags, tags[len(tags)-1]
	if last == r.current.ackedTo+uint64(len(tags)) {
		if err := r.current.Ack(last, true); err != nil {
			return err
		}
		r.current.ackedTo, single = last, nil
	}
	for _, tag := range single {
		if err := r.current.Ack(tag, false); err != nil {
			return err
		}
	}
	if err := r.current.TxCommit(); err != nil {
		return err
	}
	r.current.held -= len(tags)
	return nil
}

// requeue returns all that is held, and returns the queue's depth. It waits a
// while to see the messages back, and reports whether it did: the broker answers
// a close before it returns them, so the next channel's could overtake, and the
// next command would find only a part of the queue. Unless the reader is alone on
// the queue, others may take them, and it waits only while the count rises.
// deleted is how many will not come back, as they are on their last delivery.
func (r *reader) requeue(alone bool, deleted int) (depth int, allBack bool, err error) {
	r.socket.DiscardRest()
	now, err := r.control.LiveCounts(r.queue)
	if err != nil || r.current.Channel == nil {
		return now.Messages, true, err
	}
	timeout := requeueTimeout
	if !alone {
		timeout = stableTime
	}
	depth, rose := now.Messages-deleted, time.Now()
	for _, ch := range append(r.full, r.current) {
		if ch.IsClosed() {
			return 0, false, errCut
		}
		if err := ch.Close(); err != nil {
			return 0, false, err
		}
		r.progress()
		depth += ch.held
		for pause := time.Millisecond; now.Messages < depth && time.Since(rose) < timeout; {
			time.Sleep(pause)
			pause = min(2*pause, pollInterval)
			before := now.Messages
			if now, err = r.control.LiveCounts(r.queue); err != nil {
				return 0, false, err
			}
			r.progress()
			if now.Messages > before {
				rose = time.Now()
			}
		}
	}
	return depth, now.Messages >= depth || !alone, nil
}
