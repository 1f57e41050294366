package dlq

import (
	"context"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// roomWait is how long a full queue's consumers get to make room, and its statistics to show its size.
	roomWait = 15 * time.Second
	// roomValidFor is how long one measurement of a queue's room is used.
	roomValidFor = 20 * time.Millisecond
)

// hasRoom reports whether one more message leaves half of each limit to the
// queue's own publishers. AMQP does not tell a queue's size in bytes, so each
// waiting message is taken to be as large as the largest that is known.
func (t *target) hasRoom(size int64) bool {
	limits := t.profile.Effective
	depth := t.depth + t.stats.Delayed.Value
	if depth == 0 {
		return limits.MaxLength.Or(1) > 0
	}
	each := max(size, t.largestBody, t.stats.ReadyBytes.Value/max(t.stats.Ready.Value, 1))
	return depth < limits.MaxLength.Or(noLimit)/2 && (depth+1)*each <= limits.MaxLengthBytes.Or(noLimit)/2
}

// sizeUnknown reports whether a queue with a limit in bytes holds messages that its statistics do not show yet.
func (t *target) sizeUnknown() bool {
	return t.profile.Effective.MaxLengthBytes.Known && t.depth > int64(t.sent) && t.stats.ReadyBytes.Value == 0
}

// awaitRoom waits until a message fits, and returns why it does not, or "".
// Applications publish meanwhile, so it measures again and again.
func (r *replayer) awaitRoom(ctx context.Context, t *target, size int64) (LeftReason, error) {
	switch {
	case !hasLengthLimit(t.profile) || t.profile.Type == model.Stream:
		return "", nil
	case size > t.profile.Effective.MaxLengthBytes.Or(noLimit):
		return TooLarge, nil
	case !r.options.Move && !t.consumed && !t.hasRoom(size):
		return Full, nil
	}
	fits := func() bool { return time.Since(t.measured) < roomValidFor && t.hasRoom(size) }
	for deadline := time.Now().Add(roomWait); r.options.Move && t.closed == "" && !fits(); {
		if err := r.collect(); err != nil {
			return "", err
		}
		now, err := r.control.LiveCounts(t.name)
		if amqp.Refused(err, amqp091.NotFound) {
			t.closed = Missing
			break
		} else if err != nil {
			return "", err
		}
		t.depth, t.measured = int64(now.Messages), time.Now()
		view, err := r.refreshed.get()
		if err != nil {
			return "", err
		}
		t.stats = view.Stats(t.profile.ID)
		unknown := t.sizeUnknown()
		if !unknown && t.hasRoom(size) {
			break
		}
		t.measured = time.Time{}
		if now.Consumers == 0 && !unknown || time.Now().After(deadline) {
			t.closed = Full
		} else if err := retry.Sleep(ctx, roomValidFor/4); err != nil {
			return "", err
		}
	}
	t.depth, t.largestBody = t.depth+1, max(t.largestBody, size)
	return t.closed, nil
}
