package dlq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// minRetention is the shortest TTL with which a dead-letter queue still counts as keeping a message.
const minRetention = time.Hour

// maxPathLength is how many queues in a row are followed.
const maxPathLength = 4

const refusesWhenFull = "refuses them when it is full"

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
		Kind: UnsafeTarget, Action: fmt.Sprintf("replay into %q", r.Queue), Reason: r.Cause, Remedy: r.Remedy,
		Override: r.override(),
	}
}

// riskCheck follows the paths by which a message can leave a queue without being processed.
type riskCheck struct {
	view *broker.View
	// source is the dead-letter queue. fromFile means that the messages are copies, not taken from it.
	source   model.QueueID
	fromFile bool
	// key is the message's routing key. Without one, a route that works for some keys is taken to work.
	key model.Maybe[string]
}

// dropRisk returns nil if the queue cannot destroy a message. A policy that has
// just changed counts in its old and in its new form.
func (c riskCheck) dropRisk(id model.QueueID) *DropRisk {
	resolved := false
	for _, view := range []*broker.View{c.view.Matched(), c.view} {
		q := view.ProfileOf(id)
		if !q.Resolved {
			continue
		}
		c.view, resolved = view, true
		if risk := c.explain(q); risk != nil {
			return risk
		}
	}
	if resolved {
		return nil
	}
	cause := cmp.Or(c.view.ProfileOf(id).UnresolvedReason, "its policy is not known yet")
	return &DropRisk{Queue: id.Name, Cause: cause, Remedy: Remedy{Fix: "Check its policies, and try again"}}
}

func (c riskCheck) explain(q *model.Profile) *DropRisk {
	risk := &DropRisk{Queue: q.ID.Name}
	cause := deletionCause(q)
	if cause != "" {
		risk.Cause, risk.Fix = cause, "Remove that setting, or send the messages to another queue with --to"
		return risk
	}
	fault := c.limitFault(q, c.key, nil)
	if fault == "" {
		return nil
	}
	risk.Cause = "it " + fault
	if q.Type == model.Quorum && q.Arguments.DeadLetterStrategy == "" && strings.HasSuffix(fault, refusesWhenFull) {
		risk.Fix = "Make it keep its dead letters until they are confirmed"
		risk.Command = setPolicy(c.view, q, model.Table{
			"dead-letter-strategy": rabbitmqctl.JSON(topology.AtLeastOnce), "overflow": rabbitmqctl.JSON(rejectPublish),
		})
		return risk
	}
	fixed := q.Arguments.DeadLetterExchange.Known || q.Arguments.DeadLetterRoutingKey.Known
	if fixed || c.keepFault(q, c.source, c.key, []model.QueueID{q.ID}) != "" {
		risk.Fix = "Give it a dead-letter path that ends in a queue without limits; thumper check draws the present one"
		return risk
	}
	risk.Fix = fmt.Sprintf("Make it dead-letter to %s", c.source.Name)
	risk.Command = setPolicy(c.view, q, deadLetterTo(c.source.Name))
	return risk
}

// deletionCause names a setting that deletes messages without dead-lettering them, or returns "".
func deletionCause(q *model.Profile) string {
	switch s := q.Effective; {
	case s.Expires.Known:
		idle := topology.Millis(s.Expires.Value)
		return "it expires, with its messages, after " + display.Duration(idle) + " without use"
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
	ttl := topology.Millis(s.MessageTTL.Value)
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

// limitFault names the limits of q, and says why a message that exceeds one is lost. Otherwise it returns "".
func (c riskCheck) limitFault(q *model.Profile, key model.Maybe[string], passed []model.QueueID) string {
	if limits := droppingLimits(q); len(limits) > 0 {
		if fault := c.pathFault(q, key, passed); fault != "" {
			return "has " + strings.Join(limits, " and ") + ", and " + fault
		}
	}
	return ""
}

// pathFault says why what q dead-letters does not reach a queue that keeps it, or returns "".
// passed are the queues on the way here: the broker drops a message that comes back to one.
func (c riskCheck) pathFault(q *model.Profile, key model.Maybe[string], passed []model.QueueID) string {
	exchange := q.Effective.DeadLetterExchange
	if !exchange.Known {
		return "no dead-letter exchange"
	}
	key = cmp.Or(q.Effective.DeadLetterRoutingKey, key)
	routes := []model.Route{c.view.Inventory.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: exchange.Value}, key)}
	if !key.Known && routes[0].Reach == model.ReachSomeKeys {
		routes[0].Reach = model.ReachAlways
	}
	if len(passed) == 0 && dropsOldest(q) { // the live messages that are pushed out have keys of their own
		routes = append(routes, q.DeadLetterRoute)
	}
	passed = append(slices.Clip(passed), q.ID)
	for _, route := range routes {
		if route.Reach != model.ReachAlways {
			return fmt.Sprintf("its dead-letter exchange %q does not lead to a queue%s", exchange.Value, routeFault(route))
		}
		fault := ""
		keeps := func(id model.QueueID) bool {
			fault = c.keepFault(q, id, key, passed)
			return fault == ""
		}
		if !slices.ContainsFunc(route.Queues, keeps) {
			return "its dead letters go to " + fault
		}
	}
	return ""
}

func routeFault(route model.Route) string {
	for _, hop := range route.Hops {
		if reason := cmp.Or(hop.Broken, hop.UnknownReason); reason != "" {
			return ": " + reason
		}
	}
	return " for every routing key"
}

// keepFault names a queue and says why a message that from dead-letters into it is not safe there, or returns "".
func (c riskCheck) keepFault(
	from *model.Profile, id model.QueueID, key model.Maybe[string], passed []model.QueueID,
) string {
	q, which := c.view.ProfileOf(id), id.Name+", which "
	switch {
	case q == nil || !q.Resolved || q.Exclusive:
		return which + "is temporary or has unknown settings"
	case slices.Contains(passed, id) || len(passed) > maxPathLength:
		return which + "is part of a loop or of a long chain"
	// A dead letter that a full queue refuses is lost, unless its source keeps it until it is confirmed.
	case hasLengthLimit(q) && !dropsOldest(q) && from.Effective.DeadLetterStrategy != topology.AtLeastOnce:
		return which + refusesWhenFull
	// Its TTL or its limit in messages would do the same without a replay. A larger message could take more room.
	case id == c.source && !c.fromFile && !q.Effective.MaxLengthBytes.Known:
		return ""
	case deletionCause(q) != "":
		return which + "can be deleted or truncated"
	}
	if fault := c.limitFault(q, key, passed); fault != "" {
		return which + fault
	}
	return ""
}
