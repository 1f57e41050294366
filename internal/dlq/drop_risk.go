package dlq

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// minRetention is the shortest TTL with which a dead-letter queue still counts as keeping a message.
const minRetention = time.Hour

// dropLoss is what --risk-drop accepts.
const dropLoss = "Replayed messages, and live ones that they push out or delay, can then be deleted by the broker"

// DropRisk says why a queue could destroy what is replayed into it.
//
// No pace makes such a queue safe. Its consumers can stop, or requeue what they
// took, and its publishers can fill it after the replay has ended.
type DropRisk struct {
	Queue string `json:"queue"`
	Cause string `json:"cause"`
	Remedy
}

func (r *DropRisk) override() string { return "Or pass --risk-drop. " + dropLoss }

func (r *DropRisk) refusal() error {
	return &Refusal{
		Action: fmt.Sprintf("replay into %q", r.Queue), Reason: r.Cause, Remedy: r.Remedy, Override: r.override(),
	}
}

// riskCheck follows the ways on which a message can leave a queue unfinished.
type riskCheck struct {
	site *Site
	// source is the dead-letter queue. Unless fromFile, a message that goes back there is where it was.
	source   model.QueueID
	fromFile bool
	// key is the message's routing key. Without one, a route that works for some keys is taken to work.
	key model.Maybe[string]
}

// dropRisk returns nil if the queue cannot destroy a message. A policy that has
// just changed counts in its old and in its new form.
func (c riskCheck) dropRisk(id model.QueueID) *DropRisk {
	reported := c.site.profile(id)
	if !reported.Resolved {
		cause := "its policy cannot be told"
		if reported.UnresolvedReason != "" {
			cause = reported.UnresolvedReason
		}
		return &DropRisk{Queue: id.Name, Cause: cause, Remedy: Remedy{Fix: "Check its policies, and try again"}}
	}
	risk := c.explain(reported)
	c.site = c.site.matched()
	matched := c.site.profile(id)
	if risk == nil && matched.Resolved {
		return c.explain(matched)
	}
	return risk
}

func (c riskCheck) explain(q *model.Profile) *DropRisk {
	risk := &DropRisk{Queue: q.ID.Name}
	cause := deletionCause(q)
	if cause != "" {
		risk.Cause, risk.Fix = cause, "Remove that setting, or send the messages to another queue with --to"
		return risk
	}
	limits := droppingLimits(q)
	if len(limits) == 0 || c.pathWorks(q, c.key, nil) {
		return nil
	}
	risk.Cause = "it has " + strings.Join(limits, " and ") + ", and "
	exchange := q.Effective.DeadLetterExchange
	if exchange.Known {
		risk.Cause += fmt.Sprintf("its dead-letter exchange %q does not lead to a queue that keeps what it drops", exchange.Value)
	} else {
		risk.Cause += "no dead-letter exchange"
	}
	if q.Arguments.DeadLetterExchange.Known || q.Arguments.DeadLetterRoutingKey.Known {
		risk.Fix = "Give it a dead-letter path that ends in a queue without limits; thumper check draws the present one"
		return risk
	}
	risk.Fix = fmt.Sprintf("Make it dead-letter to %s", c.source.Name)
	risk.Command = setPolicy(q, model.Table{"dead-letter-exchange": raw(""), "dead-letter-routing-key": raw(c.source.Name)})
	return risk
}

// deletionCause names a setting that deletes messages without dead-lettering them, or returns "".
func deletionCause(q *model.Profile) string {
	switch s := q.Effective; {
	case s.Expires.Known:
		return fmt.Sprintf("it expires, with its messages, after %s without use", display.Duration(model.Millis(s.Expires.Value)))
	case q.AutoDelete:
		return "it is auto-delete, so it is deleted with its messages when its last consumer leaves"
	case q.Type == model.Stream && (s.MaxLengthBytes.Known || s.MaxAge != ""):
		return "it is a stream that deletes its oldest messages, read or not"
	}
	return ""
}

// droppingLimits names the settings that make a queue dead-letter or drop a message.
func droppingLimits(q *model.Profile) (limits []string) {
	s, holdsDeadLetters := q.Effective, q.Role == model.DeadLetterRole
	if dropsOldest(q) && s.MaxLength.Known {
		limits = append(limits, "a length limit of "+display.Plural(s.MaxLength.Value, "message"))
	}
	if dropsOldest(q) && s.MaxLengthBytes.Known {
		limits = append(limits, "a length limit of "+display.Plural(s.MaxLengthBytes.Value, "byte"))
	}
	ttl := model.Millis(s.MessageTTL.Value)
	if s.MessageTTL.Known && (!holdsDeadLetters || ttl < minRetention) {
		limits = append(limits, "a message TTL of "+display.Duration(ttl))
	}
	// Nothing fails again and again in a dead-letter queue.
	if s.DeliveryLimit.Known && !holdsDeadLetters {
		limits = append(limits, fmt.Sprintf("a delivery limit of %d", s.DeliveryLimit.Value))
	}
	return limits
}

func hasLengthLimit(q *model.Profile) bool {
	return q.Effective.MaxLength.Known || q.Effective.MaxLengthBytes.Known
}

func dropsOldest(q *model.Profile) bool {
	return hasLengthLimit(q) && !strings.HasPrefix(q.Effective.Overflow, rejectPublish)
}

// pathWorks reports whether what q dead-letters reaches a queue that keeps it.
// passed are the queues on the way here: the broker drops a message that comes back to one.
func (c riskCheck) pathWorks(q *model.Profile, key model.Maybe[string], passed []model.QueueID) bool {
	s := q.Effective
	if !s.DeadLetterExchange.Known {
		return false
	}
	isTarget := len(passed) == 0
	passed = append(slices.Clip(passed), q.ID)
	if s.DeadLetterRoutingKey.Known {
		key = s.DeadLetterRoutingKey
	}
	keeps := func(id model.QueueID) bool { return !slices.Contains(passed, id) && c.keeps(q, id, key, passed) }
	// The live messages that a length limit pushes out have keys of their own.
	live := q.DeadLetterRoute
	if isTarget && dropsOldest(q) && (live.Reach != model.ReachAlways || !slices.ContainsFunc(live.Queues, keeps)) {
		return false
	}
	route := c.site.Inventory.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: s.DeadLetterExchange.Value}, key)
	arrives := route.Reach == model.ReachAlways || !key.Known && route.Reach == model.ReachSomeKeys
	return arrives && slices.ContainsFunc(route.Queues, keeps)
}

// keeps reports whether a message that from dead-letters into a queue is safe there.
func (c riskCheck) keeps(from *model.Profile, id model.QueueID, key model.Maybe[string], passed []model.QueueID) bool {
	if id == c.source && !c.fromFile {
		return true
	}
	q := c.site.profile(id)
	if q == nil || !q.Resolved || q.Exclusive || deletionCause(q) != "" {
		return false
	}
	// A dead letter that a full queue refuses is lost, unless its source keeps it until it is confirmed.
	if hasLengthLimit(q) && !dropsOldest(q) && from.Effective.DeadLetterStrategy != "at-least-once" {
		return false
	}
	return len(droppingLimits(q)) == 0 || len(passed) < maxPathLength && c.pathWorks(q, key, passed)
}

// maxPathLength is how many queues in a row are followed.
const maxPathLength = 4
