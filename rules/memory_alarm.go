package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// minDepthToName is the depth from which a queue is a likely cause of an alarm.
const minDepthToName = 1000

// memoryAlarm reports a node over its memory limit, which blocks publishers on every node.
func memoryAlarm(n *window.Node) verdict {
	alarm := n.Alarm(model.MemoryAlarm)
	if !alarm.Value {
		return healthyIf(alarm.Known)
	}
	f := n.Finding(model.MemoryAlarm)
	f.Severity, f.For = model.Critical, 0
	f.Summary = "memory alarm: every publisher on the cluster is blocked"
	// A sweep's numbers are older than the alarm, so they are only shown once they agree with it.
	used, limit := n.MemoryUsed, n.MemoryLimit
	if used.Known && limit.Known && used.Value >= limit.Value {
		f.Value, f.Limit, f.Unit = float64(used.Value), model.Some(float64(limit.Value)), model.Bytes
		f.Summary += "; " + size(used.Value) + " used, limit " + size(limit.Value)
	}
	f.Cause = "Queues, unacknowledged messages or connections have filled the node's memory." + deepestQueue(n.Window)
	f.Fix = "See what uses the memory. Drain or purge the deepest queues, or raise the watermark for now."
	f.Command = "rabbitmq-diagnostics memory_breakdown -n " + display.ShellQuote(n.Name)
	return breach(f)
}

// deepestQueue returns a sentence that names the most likely cause of an alarm, or "".
func deepestQueue(w *window.Window) string {
	var deepest *window.Queue
	var depth int64
	for _, q := range w.Queues {
		if q.Stats.Depth().Value > depth {
			deepest, depth = q, q.Stats.Depth().Value
		}
	}
	if depth < minDepthToName {
		return ""
	}
	return fmt.Sprintf(" The deepest queue is %s (%s), with %s.", deepest.ID.Name, deepest.Contract.Owner, messages(depth))
}
