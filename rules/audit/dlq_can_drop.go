package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// limit is a setting that makes a queue let go of messages.
type limit struct {
	key  string
	read func(*model.Settings) model.Count
	says func(value int64) string
}

const deliveryLimitKey = "delivery-limit"

var limits = []limit{
	{"message-ttl", func(s *model.Settings) model.Count { return s.MessageTTL },
		func(n int64) string { return "after " + display.Duration(topology.Millis(n)) }},
	{"max-length", func(s *model.Settings) model.Count { return s.MaxLength },
		func(n int64) string { return "beyond " + display.Plural(n, "message") }},
	{"max-length-bytes", func(s *model.Settings) model.Count { return s.MaxLengthBytes },
		func(n int64) string { return "beyond " + display.Value(model.Bytes, float64(n)) }},
	{deliveryLimitKey, func(s *model.Settings) model.Count { return s.DeliveryLimit },
		func(n int64) string { return "after " + display.Plural(n, "return") + ", of which each peek is one" }},
	{"expires", func(s *model.Settings) model.Count { return s.Expires },
		func(n int64) string { return "with the queue, once unused for " + display.Duration(topology.Millis(n)) }},
}

// dlqCanDrop reports a dead-letter queue that does not keep what it gets.
func dlqCanDrop(a *auditor, q *queue) {
	if q.Role != model.DeadLetterRole || q.Contract.Failures != model.FailuresDeadLetter {
		return
	}
	var reasons, fixes []string
	var changes model.Table
	for _, l := range limits {
		value := l.read(q.Effective)
		if !value.Known || !a.loses(q, l) {
			continue
		}
		reasons = append(reasons, l.says(value.Value)+" ("+l.key+")")
		if obstacle := a.obstacle(q, l); obstacle != "" {
			fixes = append(fixes, obstacle)
			continue
		}
		if changes == nil {
			changes = model.Table{}
		}
		changes[l.key] = nil
		if l.key == deliveryLimitKey && a.liftsLimits() {
			changes[l.key] = rabbitmqctl.JSON(-1)
		}
	}
	if len(reasons) == 0 {
		return
	}
	if len(changes) > 0 {
		fixes = append(fixes, "Lift "+strings.Join(slices.Sorted(maps.Keys(changes)), " and ")+" for this queue by policy.")
	}
	f := a.breach(q, "it loses dead letters "+strings.Join(reasons, "; "), strings.Join(fixes, " "))
	if len(changes) > 0 && a.commands(q) {
		f.Command = a.setPolicy(q, changes)
	}
}

// loses reports whether what the limit removes is gone, rather than passed on or held by its source.
func (a *auditor) loses(q *queue, l limit) bool {
	onward := q.DeadLetterRoute
	passesOn := onward.Reach == model.ReachAlways && (len(onward.Queues) > 1 || onward.Queues[0] != q.ID)
	switch {
	case l.key == "expires":
		return true
	case strings.HasPrefix(l.key, "max-length") && q.Effective.Overflow == "reject-publish":
		return len(q.SourceQueues) == 0 || slices.ContainsFunc(q.SourceQueues, func(id model.QueueID) bool {
			return a.Inventory.Profile(id).Effective.DeadLetterStrategy != "at-least-once"
		})
	case onward.Reach == model.ReachUnknown:
		a.cannotTell()
		return false
	}
	return !passesOn
}

// obstacle says why no policy can lift the limit, and what to do instead.
func (a *auditor) obstacle(q *queue, l limit) string {
	binds := func(c model.Count) bool { return c.Known && (c.Value >= 0 || !a.version.AtLeast(4, 0)) }
	switch {
	case binds(l.read(q.Arguments)):
		return "No policy can lift the argument x-" + l.key + ": move the messages to a queue that is declared without it."
	case q.AppliedOperatorPolicy != nil && binds(q.AppliedOperatorPolicy.Definition.Number(l.key)):
		return "Operator policy " + q.AppliedOperatorPolicy.Name + " sets " + l.key + ": have it leave this queue out."
	case l.key == deliveryLimitKey && a.version.AtLeast(4, 0) && !a.liftsLimits():
		return "After the upgrade, not before, set delivery-limit to -1 by policy."
	}
	return ""
}
