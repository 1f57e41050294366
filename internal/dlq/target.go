package dlq

import (
	"context"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/sleep"
	"github.com/thumper/thumper/model"
)

const (
	// mostTargets stays below the broker's default of 2,047 channels on a connection.
	mostTargets = 1000
	// roomWait is how long a full queue's consumers get to make room.
	roomWait = 10 * time.Second
	// trialWait is how long they get to try each of the first few rounds.
	trialWait = time.Second
	// fewestDeaths keeps a stray failure from stopping a replay.
	fewestDeaths = 10
)

// target is a queue that messages are replayed to.
type target struct {
	name   string
	outlet *outlet
	// closed is why it gets no more.
	closed Why
	// before is its ready count at the start, and sent what it has confirmed since.
	before, sent int
	// A queue that drops its oldest has limits, and room for so many more messages and bytes.
	maxLength, maxBytes model.Count
	room, roomBytes     int64
}

func (r *replayer) target(name string) (*target, error) {
	if t, ok := r.targets[name]; ok {
		return t, nil
	}
	t := &target{name: name}
	r.targets[name] = t
	now, err := r.control.Ask(name)
	if t.before = now.Messages; err == nil && r.options.Move {
		t.outlet, err = r.outlet(name)
	}
	switch {
	case Refused(err, amqp.NotFound):
		t.closed = Missing
	case Refused(err, amqp.AccessRefused), Refused(err, amqp.ResourceLocked):
		t.closed = Forbidden
	case err != nil:
		return nil, err
	}
	if p := r.profile(model.QueueID{Vhost: r.ID.Vhost, Name: name}); t.closed == "" && p != nil && (p.Effective.Overflow == "" || p.Effective.Overflow == "drop-head" ||
		p.Type == model.Quorum && p.Effective.Overflow != "reject-publish") {
		t.maxLength, t.maxBytes = p.Effective.MaxLength, p.Effective.MaxLengthBytes
	}
	return t, nil
}

// makeRoom waits until a message fits, or closes the target. The broker would
// confirm it anyway, and drop the oldest message of the queue in its place.
func (r *replayer) makeRoom(ctx context.Context, t *target, size int) error {
	if !t.maxLength.Known && !t.maxBytes.Known {
		return nil
	}
	fits := func() bool { return t.room > 0 && t.roomBytes >= int64(size) }
	for deadline := time.Now().Add(roomWait); t.closed == "" && !fits(); {
		if err := r.collect(); err != nil {
			return err
		}
		now, err := r.control.Ask(t.name)
		if Refused(err, amqp.NotFound) {
			t.closed = Missing
			break
		} else if err != nil {
			return err
		}
		t.room = t.maxLength.Or(math.MaxInt64) - int64(now.Messages)
		if now.Messages == 0 || !t.maxBytes.Known { // only an empty queue's size in bytes is known live
			t.roomBytes = t.maxBytes.Or(math.MaxInt64)
		} else if bytes := r.Stats(model.QueueID{Vhost: r.ID.Vhost, Name: t.name}).ReadyBytes; t.sent == 0 && bytes.Value > 0 {
			t.roomBytes = t.maxBytes.Value - bytes.Value
		}
		if fits() {
			break
		}
		if now.Consumers == 0 || time.Now().After(deadline) {
			t.closed = Full
		} else if err := sleep.For(ctx, glance); err != nil {
			return err
		}
	}
	t.room--
	t.roomBytes -= int64(size)
	return nil
}

// checkHealth stops the replay if about every other message that consumers have
// taken is matched by a new dead letter. A replay outruns most consumers, so
// after each of its first, small rounds it lets them try.
func (r *replayer) checkHealth(ctx context.Context) error {
	trial := r.picked >= fewestDeaths && r.picked < Window && r.pace == nil && r.appetite.wants() > 0
	for deadline := time.Now().Add(trialWait); ; {
		taken, waiting, consumed, err := r.uptake()
		if err != nil {
			return err
		}
		if trial && consumed {
			if err := sleep.For(ctx, 2*glance); err != nil {
				return err
			}
		}
		if taken >= fewestDeaths {
			now, err := r.control.Ask(r.ID.Name)
			if err != nil {
				return err
			}
			if arrived := now.Messages - r.expected(); arrived >= fewestDeaths && 2*arrived >= taken {
				r.result.Stopped = fmt.Sprintf("messages are dying again: %s arrived while consumers took %s",
					model.Plural(int64(arrived), "new dead letter"), model.Plural(int64(taken), "replayed message"))
				return nil
			}
		}
		if !trial || !consumed || waiting == 0 || time.Now().After(deadline) {
			return nil
		}
	}
}

// uptake estimates how many replayed messages have left their queues, and how many still wait.
func (r *replayer) uptake() (taken, waiting int, consumed bool, err error) {
	for _, t := range r.targets {
		if t.sent == 0 || t.closed != "" {
			continue
		}
		now, err := r.control.Ask(t.name)
		if Refused(err, amqp.NotFound) {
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
