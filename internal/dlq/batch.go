package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// batchResult collects the results of the parts of one batch.
type batchResult struct {
	// handler is nil if the messages are only to be kept in order.
	handler handler
	// acks are the tags of the messages that were copied.
	acks                []uint64
	largestBody         int
	handlerErr, copyErr error
}

// readBatch takes up to n messages, and settles them even if the handler fails.
func (p *pass) readBatch(ctx context.Context, n int, b *batchResult) (taken int, err error) {
	p.unsettled = true
	taken, takeErr := p.reader.take(ctx, n, func(part []delivery) { p.handlePart(ctx, part, b) })
	if err := p.reader.ack(b.acks); err != nil {
		return taken, cmp.Or(takeErr, b.copyErr, err)
	}
	// A message that the queue refused is accounted for by the mark in stuck.go.
	p.unsettled = takeErr != nil && !errors.Is(takeErr, ctx.Err()) || b.copyErr != nil && !errors.Is(b.copyErr, errNacked)
	return taken, cmp.Or(b.handlerErr, takeErr, b.copyErr)
}

func (p *pass) handlePart(ctx context.Context, part []delivery, b *batchResult) {
	all := make([]*takenMessage, len(part))
	onLastDelivery := make([]bool, len(part))
	readable := make([]*takenMessage, 0, len(part))
	seenBefore := p.seen
	for i := range part {
		d := &part[i]
		onLastDelivery[i] = p.method == Rotate && (headerInt(d.Headers[deliveryCountHeader]) >= p.limit)
		b.largestBody = max(b.largestBody, len(d.Body))
		all[i] = &takenMessage{Message: received(&d.Delivery, p.Type), position: p.seen + 1}
		if p.isOwnCopy(d) {
			p.copiesInARow++
			p.copiesReady--
			continue
		}
		p.seen, p.copiesInARow = p.seen+1, 0
		if d.unreadable == nil {
			readable = append(readable, all[i])
		} else {
			all[i].hidden = p.shared
			p.reportUnreadable(all[i], d.unreadable)
		}
	}
	p.taken += len(part)
	if b.handler != nil && b.handlerErr == nil && !p.reader.conn.IsClosed() {
		p.Read += p.seen - seenBefore
		b.handlerErr = b.handler.handle(ctx, readable)
	}
	if p.method == Rotate {
		b.copyErr = cmp.Or(b.copyErr, p.copyToTail(part, all))
	}
	for i, m := range all {
		if m.copied {
			b.acks = append(b.acks, part[i].DeliveryTag)
		} else if onLastDelivery[i] {
			p.heldOnLastDelivery++
			if p.Rescue != nil {
				p.Rescue(m.Message)
			}
		}
	}
}

func (p *pass) isOwnCopy(d *delivery) bool { return strings.HasPrefix(d.Exchange, p.exchangePrefix()) }

// copyToTail copies each message that did not move.
func (p *pass) copyToTail(part []delivery, messages []*takenMessage) (failure error) {
	tail := p.publishers[p.ID.Name]
	sent := make([]*publish, len(messages))
	for i, m := range messages {
		switch {
		case m.copied, p.isOwnCopy(&part[i]) && p.holdsCopies():
		case part[i].unreadable != nil:
			failure = cmp.Or(failure, p.noteStuck(m, errors.New("its headers cannot be read")))
		default:
			sent[i] = tail.send(m.RoutingKey, m.tailCopy(p.session.Cluster.Username))
		}
	}
	for i, m := range messages {
		if sent[i] == nil {
			continue
		}
		err := sent[i].wait()
		_, bad := errors.AsType[*badMessage](err)
		switch {
		case err == nil:
			m.copied = true
			p.rotated++
			p.copiesReady++
			p.resetTimeout()
		case bad:
			failure = cmp.Or(failure, p.noteStuck(m, err))
		case errors.Is(err, errNacked):
			failure = cmp.Or(failure, p.noteStuck(m, errors.New("the queue was full")), p.fullError())
		default:
			failure = cmp.Or(failure, fmt.Errorf("copying a message to the tail: %w", err))
		}
	}
	return failure
}

// fullError ends a run whose queue would refuse every further copy. A replay of everything goes on, and makes room.
func (p *pass) fullError() error {
	if p.intent == movesAll {
		return nil
	}
	return &fullQueueError{p.liftLimit()}
}

type fullQueueError struct{ remedy *Remedy }

func (e *fullQueueError) Unwrap() error { return errNacked }

func (e *fullQueueError) Error() string {
	return "it became full while messages were copied to its tail. They are still in the queue.\n" +
		strings.Join(e.remedy.lines(), "\n")
}
