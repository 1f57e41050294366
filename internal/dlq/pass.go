package dlq

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/dlq/wire"
	"github.com/thumper/thumper/model"
)

const (
	// Batches start at one message and grow by this factor, as their size in bytes allows.
	batchGrowth = 16
	// maxCopiesInARow of our own copies end a pass. Priorities let them overtake
	// other messages, but up to RabbitMQ 4.2 a quorum queue serves those every third time.
	maxCopiesInARow = 8
)

// takenMessage is a message that is neither acknowledged nor requeued yet.
type takenMessage struct {
	*Message
	// position counts from 1, in the order of reading.
	position int
	// copied is set once the broker has confirmed a copy, in another queue or at the tail of this one.
	copied bool
	// hidden means that it may be another owner's, so its ID is not shown.
	hidden bool
	// reported is set once the result names it as a bad message.
	reported bool
}

// handler is what a pass gives the messages to.
type handler interface {
	// wants is the most messages that the next batch should bring; 0 is enough.
	wants() int
	// handle must not keep the messages.
	handle(ctx context.Context, part []*takenMessage) error
}

// pass goes once through the messages that a queue holds at its start.
type pass struct {
	*session
	readPlan
	*Outcome
	intent     intent
	reader     reader
	abruptEnds abruptEnds
	// earlierEnds is how often abrupt ends may have requeued the messages at the head.
	earlierEnds int
	// taken counts all deliveries, seen those that were not our own copies, and rotated the copies made.
	taken, seen, rotated int
	// copiesReady counts our copies that wait in the queue.
	copiesReady, copiesInARow int
	// stuckBefore means that an earlier run could not copy a message. stuckNow counts those of this run.
	stuckBefore        bool
	stuckNow           int
	heldOnLastDelivery int
	// unsettled is set while the broker may have delivered something that we have not accounted for.
	unsettled bool
	// depthUncertain is set if Depth may leave out messages that were on their way back.
	depthUncertain bool
}

// begin decides how to read, and touches no message.
func (s *session) begin(ctx context.Context, outcome *Outcome, intent intent) (*pass, error) {
	p := &pass{session: s, Outcome: outcome, intent: intent, abruptEnds: abruptEnds{control: &s.control, prefix: s.prefix}}
	if err := p.abruptEnds.load(); err != nil {
		return nil, err
	}
	stuck, err := s.loadStuck()
	if err != nil {
		return nil, err
	}
	now, err := p.awaitStableDepth(ctx)
	if err != nil {
		return nil, err
	}
	p.Depth, p.Remaining, p.Consumers = now.Messages, now.Messages, now.Consumers
	p.earlierEnds, p.stuckBefore = p.abruptEnds.count, stuck != ""
	if p.stuckBefore && s.Owner != "" {
		stuck = undescribed // it may be another owner's
	}
	if p.Depth == 0 && s.Type != model.Stream {
		p.readPlan = readPlan{method: Hold, limit: noLimit}
		err = p.abruptEnds.lower(0)
	} else {
		state := queueState{ready: p.Depth, consumers: p.Consumers, abruptEnds: p.earlierEnds, stuck: stuck}
		p.readPlan, err = s.planReading(state, intent)
		p.Method = p.method
	}
	if err != nil {
		return nil, err
	}
	return p, p.connect(ctx)
}

// connect opens the connection that receives messages and, if they are copied, the one that publishes.
func (p *pass) connect(ctx context.Context) error {
	conn, err := amqp.DialWrapped(ctx, p.session.Cluster, p.ID.Vhost, "dlq read", func(socket net.Conn) net.Conn {
		p.socket = wire.NewSocket(socket)
		return p.socket
	})
	if err != nil {
		return err
	}
	p.reading.Store(conn)
	p.reader = reader{conn: conn, socket: p.socket, control: &p.control, queue: p.ID.Name, progress: p.resetTimeout}
	if p.method != Rotate {
		return nil
	}
	if err := p.connectPublishing(ctx); err != nil {
		return err
	}
	_, err = p.openPublisher(p.ID.Name)
	return err
}

// run feeds h, and leaves every message that h did not move in the queue.
func (p *pass) run(ctx context.Context, h handler) error {
	p.declareReadMarker(p.Depth)
	if p.method == Browse {
		return p.browse(ctx, h)
	}
	var err error
	if p.method == Rotate {
		err = p.abruptEnds.add()
	} else if p.Depth > 0 {
		err = setMark(&p.control, p.heldMark(), nil)
	}
	if err != nil {
		return err
	}
	err = p.readBatches(ctx, h)
	if err == nil && h.wants() > 0 {
		err = p.checkComplete()
	}
	endErr := p.end(ctx)
	if endErr == nil {
		p.declareCopies(p.rotated)
	}
	if p.heldOnLastDelivery > 0 {
		return errors.Join(err, &deletedError{count: p.heldOnLastDelivery})
	}
	return cmp.Or(err, endErr)
}

// end requeues what is held, and removes the marks that no longer apply.
func (p *pass) end(ctx context.Context) error {
	p.awaitLiftedLimit(ctx)
	remaining, allBack, err := p.reader.requeue(p.Consumers == 0, p.heldOnLastDelivery)
	if err != nil {
		return err
	}
	p.Remaining = remaining
	if p.method == Rotate && !p.unsettled {
		err = p.abruptEnds.lower(p.earlierEnds)
	}
	err = cmp.Or(err, p.clearStuck())
	if err != nil || !allBack {
		return err
	}
	return p.control.DeleteExchange(p.heldMark())
}

// deletedError says that messages had to be requeued on their last delivery.
type deletedError struct{ count int }

func (e *deletedError) Error() string {
	return messages(e.count) + " could not be copied and had no delivery left, so only the rescued file has a copy"
}

func (p *pass) readBatches(ctx context.Context, h handler) error {
	for size := 1; p.seen < p.Depth && !p.seesOnlyCopies() && !p.blockedByHeld(); {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, b := min(size, p.batchSize, p.Depth-p.seen), batchResult{handler: h}
		switch wants := h.wants(); {
		case wants > 0:
			n = min(n, wants)
		case p.outOfOrder():
			b.handler = nil
		default:
			return nil
		}
		if int64(p.earlierEnds) >= p.limit {
			n = 1
		}
		taken, err := p.readBatch(ctx, n, &b)
		if err != nil {
			return err
		}
		p.progress(p.seen, p.Depth)
		if err := p.resetAbruptEnds(taken < n || p.seen == p.Depth); err != nil || taken < n {
			return err
		}
		size = max(1, min(size*batchGrowth, MaxBatch, wire.MaxBuffered/max(b.largestBody, 1)))
	}
	return nil
}

// holdsCopies reports whether our own copies can be held, so that they do not come again.
func (p *pass) holdsCopies() bool { return p.limit == noLimit && !p.Effective.SingleActiveConsumer }

func (p *pass) seesOnlyCopies() bool { return p.copiesInARow >= maxCopiesInARow && !p.holdsCopies() }

// blockedByHeld reports whether the queue will serve none of our further consumers.
func (p *pass) blockedByHeld() bool {
	return p.method == Rotate && p.Effective.SingleActiveConsumer && p.reader.holding()
}

// outOfOrder reports whether stopping here would change the queue's order, which
// going on to its end restores. A replay then picks what its dry run did.
func (p *pass) outOfOrder() bool {
	return p.rotated > 0 || p.reader.holding() && p.method == Hold && p.Type == model.Quorum && p.Depth <= keptInOrder
}

// resetAbruptEnds clears the count once no message is left that they requeued.
// Those come first in the queue, and are never more than one batch.
func (p *pass) resetAbruptEnds(done bool) error {
	if p.earlierEnds == 0 || p.method != Rotate || !done && p.seen < MaxBatch {
		return nil
	}
	if p.seen < MaxBatch { // a surplus may be messages that came back late
		now, err := p.control.LiveCounts(p.ID.Name)
		if err != nil || now.Messages > p.expected() {
			return err
		}
	}
	p.earlierEnds = 0
	return p.abruptEnds.lower(1)
}

// expected is how many messages would be ready if none had arrived.
func (p *pass) expected() int { return p.Depth - p.taken + p.rotated }
