package dlq

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/retry"
)

// AMQP counts only ready messages, and the broker takes a while to requeue what
// a closed channel held. So a run that holds messages leaves a mark until it has
// seen them back, and a run that finds such a mark does not trust its first count.

// stableTime is how long the count must stay the same before no more are expected back.
const stableTime = 2 * time.Second

func (s *session) heldMark() string { return s.prefix + ".held" }

// awaitStableDepth asks about the queue. If messages may be on their way back, it first
// waits for the count to stop changing.
func (p *pass) awaitStableDepth(ctx context.Context) (amqp.Queue, error) {
	held, err := hasMark(&p.control, p.heldMark())
	if err != nil {
		return amqp.Queue{}, err
	}
	now, err := p.control.LiveCounts(p.ID.Name)
	if stats := p.Stats(p.ID); now.Consumers == 0 && stats.Unacked.Value > 0 && stats.Depth().Value > int64(now.Messages) {
		held = true // another program's
	}
	p.depthUncertain = held || p.abruptEnds.count+p.cleared > 0
	if err != nil || !p.depthUncertain {
		return now, err
	}
	if held {
		p.notice("Messages may be on their way back to the queue. Waiting for them.")
	}
	for start, changed := time.Now(), time.Now(); time.Since(start) < requeueTimeout && time.Since(changed) < stableTime; {
		if err := retry.Sleep(ctx, idleCheck); err != nil {
			return now, err
		}
		before := now
		if now, err = p.control.LiveCounts(p.ID.Name); err != nil {
			return now, err
		}
		if now != before {
			changed = time.Now()
		} else if !held && now.Messages > 0 {
			break // one batch comes back all at once
		}
	}
	return now, nil
}

// checkComplete notes why a reader that wanted more was not shown all that the queue had.
func (p *pass) checkComplete() error {
	if p.seen < p.Depth {
		return p.explainUnread()
	}
	stats := p.Stats(p.ID)
	stats.SplitDelayed(p.Effective)
	if stats.Delayed.Value > 0 {
		p.Incomplete = messages(int(stats.Delayed.Value)) + " in delayed retry cannot be read until the delay has passed"
		return nil
	}
	if !p.depthUncertain {
		return nil
	}
	now, err := p.control.LiveCounts(p.ID.Name)
	if late := now.Messages - p.expected(); err == nil && late > 0 {
		p.Incomplete = messages(late) + " appeared after the start, perhaps requeued late by an earlier reader"
	}
	return err
}

// explainUnread says why messages that were there at the start were not delivered.
func (p *pass) explainUnread() error {
	now, err := p.control.LiveCounts(p.ID.Name)
	if err != nil {
		return err
	}
	unread := messages(p.Depth-p.seen) + " that the queue held at the start could not be read: "
	switch {
	case p.blockedByHeld():
		p.Incomplete = unread + "it has a single active consumer, so it delivers nothing past a message that is held"
	case p.copiesInARow >= maxCopiesInARow && now.Messages > p.copiesReady:
		p.Incomplete = unread + "it delivers higher priorities first, so the copies of those come before the lower ones"
		p.Remedy = p.liftLimit()
	default:
		p.Incomplete = unread + "expired, purged, or taken by another client"
	}
	return nil
}
