package dlq

import (
	"context"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/retry"
)

const (
	// trialWait is how long consumers get to try each of the first few batches.
	trialWait = time.Second
	// minDeaths keeps an occasional failure from stopping a replay.
	minDeaths = 10
)

// checkNewDeadLetters stops the replay if about every other message that consumers have
// taken is matched by a new dead letter. A replay is faster than most consumers, so
// after each of its first, small batches it lets them try.
func (r *replayer) checkNewDeadLetters(ctx context.Context) error {
	trial := r.picked >= minDeaths && r.picked < MaxBatch && r.limiter == nil && r.pickLimit.wants() > 0
	for deadline := time.Now().Add(trialWait); ; {
		taken, waiting, consumed, err := r.consumption()
		if err != nil {
			return err
		}
		if trial && consumed {
			if err := retry.Sleep(ctx, 2*pollInterval); err != nil {
				return err
			}
		}
		if taken >= minDeaths {
			now, err := r.control.LiveCounts(r.ID.Name)
			if err != nil {
				return err
			}
			if arrived := now.Messages - r.expected(); arrived >= minDeaths && 2*arrived >= taken {
				r.result.Stopped = fmt.Sprintf("messages are failing again: %s arrived while consumers took %s",
					display.Plural(int64(arrived), "new dead letter"), display.Plural(int64(taken), "replayed message"))
				return nil
			}
		}
		if !trial || !consumed || waiting == 0 || time.Now().After(deadline) {
			return nil
		}
	}
}

// consumption estimates how many replayed messages have left their queues, and how many still wait.
func (r *replayer) consumption() (taken, waiting int, consumed bool, err error) {
	for _, t := range r.targets {
		if t.sent == 0 || t.closed != "" {
			continue
		}
		now, err := r.control.LiveCounts(t.name)
		if amqp.Refused(err, amqp091.NotFound) {
			t.closed = Missing
			continue
		} else if err != nil {
			return 0, 0, false, err
		}
		left := min(max(now.Messages-t.before, 0), t.sent)
		taken, waiting, consumed = taken+t.sent-left, waiting+left, consumed || now.Consumers > 0
	}
	return taken, waiting, consumed, nil
}
