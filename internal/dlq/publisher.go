package dlq

import (
	"context"
	"errors"
	"fmt"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/dlq/wire"
)

var (
	errNacked   = errors.New("the queue refused the message")
	errReturned = errors.New("the queue is gone")
)

// badMessage is the failure of one message, which any later attempt would repeat. Others can still be published.
type badMessage struct{ reason string }

func (e *badMessage) Error() string { return e.reason }

// publisher publishes to one queue and no other, under any routing key: a fanout
// exchange ignores the key, and CC with it. Each has its own channel, so one
// queue's failure does not void another's confirms.
type publisher struct {
	conn     *amqp091.Connection
	exchange string
	channel  *amqp091.Channel
	returns  chan amqp091.Return
	closed   chan *amqp091.Error
	// returned is set for good: a return does not say which publish it undoes.
	returned bool
	closedBy error

	unconfirmed []*publish
	// largestAccepted is the largest body that the broker is known to take.
	largestAccepted int
}

// publish is one message on its way to a queue.
type publish struct {
	publisher *publisher
	key       string
	message   amqp091.Publishing
	confirm   *amqp091.DeferredConfirmation
	err       error
}

// connectPublishing opens the publishing connection, before any message is taken.
func (s *session) connectPublishing(ctx context.Context) error {
	if s.publishing.Load() != nil {
		return nil
	}
	if len(s.Alarms) > 0 {
		alarm := s.Alarms[0]
		return s.refuse(fmt.Sprintf("this has to publish, and a %s on %s blocks publishers", alarm.Rule, alarm.Node),
			"Try again when the alarm has cleared. This shows it", "rabbitmq-diagnostics alarms")
	}
	conn, err := s.Dial(ctx, s.ID.Vhost, "dlq publish")
	if err != nil {
		return err
	}
	s.publishing.Store(conn)
	blocks := conn.NotifyBlocked(make(chan amqp091.Blocking, 1))
	go func() {
		for block := range blocks {
			if block.Active {
				s.notice("The broker is blocking publishers (" + block.Reason + "). Waiting; it is safe to interrupt.")
			}
		}
	}()
	return nil
}

// openPublisher returns the queue's publisher. On first use it declares the exchange, and opens the channel.
func (s *session) openPublisher(queue string) (*publisher, error) {
	if p, ok := s.publishers[queue]; ok {
		return p, nil
	}
	p := &publisher{conn: s.publishing.Load(), exchange: fmt.Sprintf("%s.%d", s.exchangePrefix(), len(s.publishers))}
	s.publishers[queue] = p
	// Auto-delete: if the queue goes, so does the exchange, and a publish fails
	// instead of reaching an alternate exchange that a policy gave it.
	err := s.control.Do(func(ch *amqp091.Channel) error {
		if err := ch.ExchangeDeclare(p.exchange, amqp091.ExchangeFanout, true, true, false, false, nil); err != nil {
			return err
		}
		return ch.QueueBind(queue, "", p.exchange, false, nil)
	})
	if err != nil {
		return nil, err
	}
	return p, p.openChannel()
}

func (p *publisher) openChannel() error {
	channel, err := p.conn.Channel()
	if err != nil {
		return err
	}
	p.channel, p.closedBy = channel, nil
	// The client drops a return that finds no room.
	p.returns = channel.NotifyReturn(make(chan amqp091.Return, MaxBatch))
	p.closed = channel.NotifyClose(make(chan *amqp091.Error, 1))
	return channel.Confirm(false)
}

// fitsFrame fails for a message whose headers would make the broker close the whole connection.
func fitsFrame(conn *amqp091.Connection, message *amqp091.Publishing) error {
	size, limit := wire.HeaderFrameSize(message), conn.Config.FrameSize
	if limit > 0 && size > limit {
		return &badMessage{fmt.Sprintf("its headers need %s bytes, and a frame holds %s", number(size), number(limit))}
	}
	return nil
}

// send publishes a message. The broker closes the channel on one that is too
// large, and does not say what its limit is. So a message that is larger than
// all before it goes alone, where it cannot void the confirms of others.
func (p *publisher) send(key string, message amqp091.Publishing) *publish {
	next := &publish{publisher: p, key: key, message: message, err: fitsFrame(p.conn, &message)}
	if next.err != nil {
		return next
	}
	alone := len(message.Body) > p.largestAccepted
	if alone {
		p.awaitConfirms()
	}
	p.write(next)
	if alone {
		p.awaitConfirms()
	}
	return next
}

func (p *publisher) write(next *publish) {
	next.confirm, next.err = p.channel.PublishWithDeferredConfirm(p.exchange, next.key, true, false, next.message)
	p.unconfirmed = append(p.unconfirmed, next)
}

// wait returns nil only for a confirm with no return.
func (next *publish) wait() error {
	next.publisher.awaitConfirms()
	return next.err
}

// awaitConfirms gives every unconfirmed publish its result. If the broker closed
// the channel because of one message, it finds which by sending them one by one.
func (p *publisher) awaitConfirms() {
	sent := p.unconfirmed
	p.unconfirmed = nil
	var suspects []*publish
	for _, next := range sent {
		next.err = p.result(next)
		if next.err == nil {
			p.largestAccepted = max(p.largestAccepted, len(next.message.Body))
		} else if amqp.Refused(next.err, amqp091.PreconditionFailed) {
			suspects = append(suspects, next)
		}
	}
	if len(suspects) == 0 {
		return
	}
	refusal, _ := errors.AsType[*amqp091.Error](suspects[0].err)
	if p.openChannel() != nil {
		return
	}
	if len(suspects) == 1 {
		suspects[0].err = &badMessage{"the broker refuses it: " + refusal.Reason}
		return
	}
	for _, next := range suspects {
		p.write(next)
		p.awaitConfirms()
	}
}

// result waits for a confirm. The client hands over a return before the confirm that follows it, so none is missed.
func (p *publisher) result(next *publish) error {
	acked := next.err == nil && next.confirm.Wait()
	for len(p.returns) > 0 {
		<-p.returns
		p.returned = true
	}
	switch {
	case p.returned:
		return errReturned
	case acked:
		return nil
	case !p.channel.IsClosed() && next.err != nil:
		return next.err
	case !p.channel.IsClosed():
		return errNacked
	}
	if p.closedBy == nil {
		p.closedBy = amqp091.ErrClosed
		reason := <-p.closed
		if reason != nil && reason.Code == amqp091.NotFound {
			p.closedBy = errReturned
		} else if reason != nil {
			p.closedBy = reason
		}
	}
	return p.closedBy
}
