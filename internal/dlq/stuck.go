package dlq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// A message that cannot be copied to the tail has to be requeued, which uses up
// one of its deliveries. The next run would do the same, until the broker deleted
// it. So the run leaves a mark, and later runs refuse while a delivery limit applies.

const (
	stuckNote   = "message"
	undescribed = "a message"
	// maxStuckNote keeps the note small, since it is part of the broker's definitions.
	maxStuckNote = 1000
	// stuckLoss is what --risk-last-delivery accepts for such a message.
	stuckLoss = "If that message is on its last delivery, the broker deletes it, and only a copy in a file remains"
)

func (s *session) stuckMark() string { return s.prefix + ".stuck" }

// loadStuck describes the message that an earlier run could not copy, or returns "".
func (s *session) loadStuck() (string, error) {
	marked, err := hasMark(&s.control, s.stuckMark())
	if !marked {
		return "", err
	}
	mark, _ := s.Inventory.Router.Exchange(model.ExchangeID{Vhost: s.ID.Vhost, Name: s.stuckMark()})
	if mark == nil {
		return undescribed, nil
	}
	return mark.Arguments.Text(stuckNote).Or(undescribed), nil
}

// noteStuck reports a message that could not be copied, and marks the queue.
func (p *pass) noteStuck(m *takenMessage, why error) error {
	p.stuckNow++
	m.hidden = !p.owns(m.Message, p.Origin(m.Message))
	problem := fmt.Sprintf("cannot be copied to the tail: %v. Each reading uses up one of its deliveries", why)
	if p.deadLettersAreKept() && p.Effective.DeliveryLimit.Known {
		p.reportBad(m, problem+". After the last, the broker moves it to "+p.DeadLetterRoute.Queues[0].Name)
	} else if p.limit != noLimit {
		p.reportBad(m, problem)
		p.Remedy = p.liftLimit()
		p.Remedy.Fix = "Until the queue is safe for such a message, further readings are refused. " + p.Remedy.Fix
	}
	if p.stuckBefore || p.stuckNow > 1 {
		return nil
	}
	note := display.Clip(m.describe("").name()+": "+why.Error(), maxStuckNote)
	return setMark(&p.control, p.stuckMark(), amqp.Table{stuckNote: note})
}

// clearStuck removes the mark once a run has been through the queue and could copy all that stayed.
func (p *pass) clearStuck() error {
	wholeQueue := p.Depth == 0 && p.Consumers == 0 || p.method == Rotate && p.seen >= p.Depth && !p.unsettled
	if !p.stuckBefore || p.stuckNow > 0 || !wholeQueue {
		return nil
	}
	return p.control.DeleteExchange(p.stuckMark())
}

// awaitLiftedLimit keeps holding messages that are on their last delivery, so
// that the user can make the queue safe before they are requeued.
func (p *pass) awaitLiftedLimit(ctx context.Context) {
	if p.heldOnLastDelivery == 0 || p.RiskLastDelivery || ctx.Err() != nil || p.reader.conn.IsClosed() {
		return
	}
	p.notice(fmt.Sprintf("When this run ends, the broker will delete %s that could not be copied. Waiting up to %s.",
		display.Plural(int64(p.heldOnLastDelivery), "message"), display.Duration(p.Timeout)))
	for _, line := range p.liftLimit().lines() {
		p.notice(line)
	}
	for deadline := time.Now().Add(p.Timeout); time.Now().Before(deadline) && !p.reader.conn.IsClosed(); {
		if retry.Sleep(ctx, time.Second) != nil {
			return
		}
		p.resetTimeout()
		view, err := p.ReadVhost(ctx, p.ID.Vhost)
		if err != nil {
			continue
		}
		queue, err := queueIn(view, p.ID.Vhost, p.ID.Name)
		if err == nil && queue.Resolved && queue.deletingLimit() > p.limit {
			if queue.deadLettersAreKept() && queue.Effective.DeliveryLimit.Is(p.limit) {
				p.notice("The broker now moves what has no delivery left to " + queue.DeadLetterRoute.Queues[0].Name + ".")
			}
			p.heldOnLastDelivery, p.Remedy = 0, nil
			return
		}
	}
}
