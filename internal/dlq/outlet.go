package dlq

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	errNacked   = errors.New("the queue refused the message")
	errReturned = errors.New("the queue is gone")
)

// outlet publishes to one queue and no other, under any routing key: a fanout
// exchange ignores the key, and CC with it. Each has its own channel, so one
// queue's failure does not void another's confirms.
type outlet struct {
	exchange string
	channel  *amqp.Channel
	returns  chan amqp.Return
	closed   chan *amqp.Error
	// returned is set for good: a return does not say which publish it undoes.
	returned bool
	closedBy error
}

// connect opens the publishing connection, before any message is taken.
func (s *session) connect(ctx context.Context) error {
	if s.writer.Load() != nil {
		return nil
	}
	if len(s.Alarms) > 0 {
		return s.refuse(fmt.Sprintf("this has to publish, and a %s on %s blocks publishers", s.Alarms[0].Rule, s.Alarms[0].Node),
			"Try again when the alarm has cleared. This shows it", "rabbitmq-diagnostics alarms")
	}
	conn, err := s.Dial(ctx, s.ID.Vhost, "dlq publish")
	if err != nil {
		return err
	}
	s.writer.Store(conn)
	blocks := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for block := range blocks {
			if block.Active {
				s.notice("The broker is blocking publishers (" + block.Reason + "). Waiting; it is safe to interrupt.")
			}
		}
	}()
	return nil
}

func (s *session) outlet(queue string) (*outlet, error) {
	if o, ok := s.outlets[queue]; ok {
		return o, nil
	}
	o := &outlet{exchange: fmt.Sprintf("%s.via.%s.%d", s.prefix, s.run, len(s.outlets))}
	s.outlets[queue] = o
	// Auto-delete: if the queue goes, so does the exchange, and a publish fails
	// instead of reaching an alternate exchange that a policy gave it.
	err := s.control.Do(func(ch *amqp.Channel) error {
		if err := ch.ExchangeDeclare(o.exchange, amqp.ExchangeFanout, true, true, false, false, nil); err != nil {
			return err
		}
		return ch.QueueBind(queue, "", o.exchange, false, nil)
	})
	if err != nil {
		return nil, err
	}
	if o.channel, err = s.writer.Load().Channel(); err != nil {
		return nil, err
	}
	// The client drops a return that finds no room.
	o.returns = o.channel.NotifyReturn(make(chan amqp.Return, Window))
	o.closed = o.channel.NotifyClose(make(chan *amqp.Error, 1))
	return o, o.channel.Confirm(false)
}

// parcel is a publish that awaits its confirm.
type parcel struct {
	outlet  *outlet
	confirm *amqp.DeferredConfirmation
	err     error
}

func (o *outlet) send(key string, p amqp.Publishing) parcel {
	confirm, err := o.channel.PublishWithDeferredConfirm(o.exchange, key, true, false, p)
	return parcel{outlet: o, confirm: confirm, err: err}
}

// arrived waits, and returns nil only for a confirm with no return. The client
// hands over a return before the confirm that follows it, so none is missed.
func (p parcel) arrived() error {
	o := p.outlet
	acked := p.err == nil && p.confirm.Wait()
	for len(o.returns) > 0 {
		<-o.returns
		o.returned = true
	}
	switch {
	case o.returned:
		return errReturned
	case acked:
		return nil
	case !o.channel.IsClosed() && p.err != nil:
		return p.err
	case !o.channel.IsClosed():
		return errNacked
	}
	if o.closedBy == nil {
		o.closedBy = amqp.ErrClosed
		if reason := <-o.closed; reason != nil && reason.Code == amqp.NotFound {
			o.closedBy = errReturned
		} else if reason != nil {
			o.closedBy = reason
		}
	}
	return o.closedBy
}
