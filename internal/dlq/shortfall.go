package dlq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/sleep"
)

// AMQP counts only ready messages, and the broker takes a while to requeue what
// a closed channel held. So a run that holds messages leaves a mark until it has
// seen them back, and a run that finds such a sign does not trust its first count.

// stillness is how long the count must stand before no more are expected back.
const stillness = 2 * time.Second

func (s *session) heldMark() string { return s.prefix + ".held" }

// steady asks about the queue. If messages may be on their way back, it first
// waits for the count to stand still.
func (p *pass) steady(ctx context.Context) (amqp.Queue, error) {
	held, err := p.control.marked(p.heldMark())
	if err != nil {
		return amqp.Queue{}, err
	}
	now, err := p.control.Ask(p.ID.Name)
	if stats := p.Stats(p.ID); now.Consumers == 0 && stats.Unacked.Value > 0 && stats.Depth().Value > int64(now.Messages) {
		held = true // another program's
	}
	if p.doubt = held || p.cuts.count+p.cleared > 0; err != nil || !p.doubt {
		return now, err
	}
	if held {
		p.notice("Messages may be on their way back to the queue. Waiting for them.")
	}
	for start, changed := time.Now(), time.Now(); time.Since(start) < returnWait && time.Since(changed) < stillness; {
		if err := sleep.For(ctx, lull); err != nil {
			return now, err
		}
		before := now
		if now, err = p.control.Ask(p.ID.Name); err != nil {
			return now, err
		}
		if now != before {
			changed = time.Now()
		} else if !held && now.Messages > 0 {
			break // one window comes back all at once
		}
	}
	return now, nil
}

// checkWhole notes why a reader that wanted more was not shown all that the queue had.
func (p *pass) checkWhole() error {
	if p.seen < p.Depth {
		p.Incomplete = fmt.Sprintf("%s that the queue held at the start could not be read: expired, purged, or taken by another client", messages(p.Depth-p.seen))
		return nil
	}
	if !p.doubt {
		return nil
	}
	now, err := p.control.Ask(p.ID.Name)
	if late := now.Messages - p.expected(); err == nil && late > 0 {
		p.Incomplete = fmt.Sprintf("%s turned up after the start, perhaps given back late by an earlier reader", messages(late))
	}
	return err
}
