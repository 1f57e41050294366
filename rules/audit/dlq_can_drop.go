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

// limit is a setting that makes a queue remove messages.
type limit struct {
	key      string
	read     func(*model.Settings) model.Count
	describe func(value int64) string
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
		func(n int64) string { return "after " + display.Plural(n, "return") + ", and each peek is a return" }},
	expiry,
}

var expiry = limit{"expires", func(s *model.Settings) model.Count { return s.Expires },
	func(n int64) string { return "with the queue, once unused for " + display.Duration(topology.Millis(n)) }}

// dlqCanDrop reports a dead-letter queue that can lose its messages.
func dlqCanDrop(a *auditor, q *queue) {
	if q.Role != model.DeadLetterRole || q.Contract.Failures != model.FailuresDeadLetter {
		return
	}
	var reasons, fixes []string
	changes := model.Table{}
	for _, l := range limits {
		value := l.read(q.Effective)
		if !value.Known || !a.loses(q, l) {
			continue
		}
		reasons = append(reasons, l.describe(value.Value)+" ("+l.key+")")
		if fix := a.manualFix(q, l); fix != "" {
			fixes = append(fixes, fix)
			continue
		}
		changes[l.key] = nil
		if l.key == deliveryLimitKey && a.acceptsNoLimit() {
			changes[l.key] = rabbitmqctl.JSON(-1)
		}
	}
	if len(reasons) == 0 {
		return
	}
	if len(changes) > 0 {
		keys := strings.Join(slices.Sorted(maps.Keys(changes)), " and ")
		fixes = append(fixes, "Remove "+keys+" with a policy.")
	}
	a.breach(q, "it loses dead letters "+strings.Join(reasons, "; "), strings.Join(fixes, " "))
	a.suggestPolicy(q, changes)
}

// loses reports whether the messages that the limit removes are lost, and not forwarded or kept by their source.
func (a *auditor) loses(q *queue, l limit) bool {
	onward := q.DeadLetterRoute
	forwards := onward.Reach == model.ReachAlways && (len(onward.Queues) > 1 || onward.Queues[0] != q.ID)
	switch {
	case l.key == expiry.key:
		return true
	case strings.HasPrefix(l.key, "max-length") && q.Effective.Overflow == "reject-publish":
		return len(q.SourceQueues) == 0 || slices.ContainsFunc(q.SourceQueues, func(id model.QueueID) bool {
			return a.Inventory.Profile(id).Effective.DeadLetterStrategy != topology.AtLeastOnce
		})
	case onward.Reach == model.ReachUnknown:
		a.markUnknown()
		return false
	}
	return !forwards
}

// manualFix says what to do if no policy can remove the limit. Otherwise it returns "".
func (a *auditor) manualFix(q *queue, l limit) string {
	isLimit := func(c model.Count) bool { return c.Known && (c.Value >= 0 || !a.version.AtLeast(4, 0)) }
	switch {
	case isLimit(l.read(q.Arguments)):
		return "No policy can override the argument x-" + l.key +
			". Move the messages to a queue that is declared without it."
	case q.AppliedOperatorPolicy != nil && isLimit(q.AppliedOperatorPolicy.Definition.Number(l.key)):
		return "Operator policy " + q.AppliedOperatorPolicy.Name + " sets " + l.key + ". Exclude the queue from it."
	case l.key == deliveryLimitKey && a.version.AtLeast(4, 0) && !a.acceptsNoLimit():
		return "After the upgrade, not before, set delivery-limit to -1 with a policy."
	}
	return ""
}
