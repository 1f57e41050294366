package dlq

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
)

const (
	// maxTargets stays below the broker's default of 2,047 channels on a connection.
	maxTargets = 1000
	// maxCachedRisks bounds the memory for routing keys that differ in every message.
	maxCachedRisks = 10000
)

// target is a queue that messages are replayed to.
type target struct {
	name      string
	publisher *publisher
	// closed is why it gets no more.
	closed LeftReason
	// before is its ready count at the start, and sent what it has confirmed since.
	before, sent int

	// profile is its settings, as of view. It is nil for a queue that is newer than view.
	view    *broker.View
	profile *model.Profile
	// risks holds the answer of dropRisk for each routing key, as of view.
	risks map[string]*DropRisk

	// depth is its ready count at the time measured, plus what was sent since.
	depth    int64
	measured time.Time
	stats    model.QueueStats
	// largestBody is the largest that was offered to it.
	largestBody int64
	consumed    bool
	// warned is set once its risk has been reported.
	warned bool
}

// openTarget returns the named target. On first use it checks the queue, and opens a publisher for it.
func (r *replayer) openTarget(name string) (*target, error) {
	if t, ok := r.targets[name]; ok {
		return t, nil
	}
	t := &target{name: strings.Clone(name)}
	r.targets[t.name] = t
	now, err := r.control.LiveCounts(name)
	t.before, t.depth, t.consumed = now.Messages, int64(now.Messages), now.Consumers > 0
	if amqp.Refused(err, amqp091.AccessRefused) && r.Inventory.Version.PassiveDeclareNeedsConfigure() {
		return nil, err // write would not be enough, so Forbidden would give the wrong advice
	}
	if err == nil && r.options.Move {
		t.publisher, err = r.openPublisher(t.name)
	}
	switch {
	case amqp.Refused(err, amqp091.NotFound):
		t.closed = Missing
	case amqp.Refused(err, amqp091.AccessRefused):
		t.closed = Forbidden
	case amqp.Refused(err, amqp091.ResourceLocked):
		t.closed = Exclusive
	case err != nil:
		return nil, err
	}
	return t, nil
}

func (r *replayer) riskCheck(view *broker.View, key model.Maybe[string]) riskCheck {
	return riskCheck{view: view, source: r.ID, fromFile: r.result.From != "", key: key}
}

// refuseUnsafeTargets refuses a replay if every queue that it is known to serve could drop messages.
func (r *replayer) refuseUnsafeTargets() error {
	ids := []model.QueueID{{Vhost: r.ID.Vhost, Name: r.options.To}}
	if r.options.To == "" {
		ids = slices.DeleteFunc(slices.Clone(r.SourceQueues), func(id model.QueueID) bool {
			return !r.Filter.picksSource(id.Name) || !r.mayUse(id.Name)
		})
	}
	var first *DropRisk
	for _, id := range ids {
		if r.ProfileOf(id) == nil {
			return nil
		}
		risk := r.riskCheck(r.View, model.Maybe[string]{}).dropRisk(id)
		if risk == nil {
			return nil
		}
		first = cmp.Or(first, risk)
	}
	if first == nil || r.options.RiskDrop {
		return nil
	}
	return first.refusal()
}

// refresh gives the target the latest settings.
func (r *replayer) refresh(t *target) error {
	view, err := r.refreshed.get()
	if err != nil || t.view == view {
		return err
	}
	id := model.QueueID{Vhost: r.ID.Vhost, Name: t.name}
	t.view, t.profile, t.risks = view, view.Matched().ProfileOf(id), map[string]*DropRisk{}
	t.stats = view.Stats(id)
	if t.profile != nil && !t.profile.Resolved {
		t.profile = view.ProfileOf(id)
	}
	return nil
}

// checkSafe returns why a message with that key must not go to the target, or "".
func (r *replayer) checkSafe(t *target, key string) (LeftReason, error) {
	if err := r.refresh(t); err != nil {
		return "", err
	}
	if t.profile == nil {
		return NotSeenYet, nil
	}
	risk, known := t.risks[key]
	if !known {
		r.cachedRisks++
		if r.cachedRisks%maxCachedRisks == 0 {
			for _, cached := range r.targets {
				clear(cached.risks)
			}
		}
		risk = r.riskCheck(t.view, model.Some(key)).dropRisk(t.profile.ID)
		t.risks[strings.Clone(key)] = risk
	}
	if risk == nil {
		return "", nil
	}
	if r.options.RiskDrop {
		if !t.warned {
			t.warned = true
			r.notice(t.name + " could drop messages: " + risk.Cause + ". " + dropLoss + ".")
		}
		return "", nil
	}
	if !t.warned {
		t.warned, r.result.Risks = true, append(r.result.Risks, risk)
	}
	return Unsafe, nil
}
