package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// memoryAlarm reports a node over its memory limit, which blocks publishers on every node.
func memoryAlarm(n *node) verdict {
	return n.alarm(model.MemoryAlarm, func(f *model.Finding) {
		f.Summary = "memory alarm: every publisher on the cluster is blocked"
		// A sweep's figures lag the alarm, and are shown only once they agree with it.
		if used, limit := n.MemoryUsed, n.MemoryLimit; used.Known && limit.Known && used.Value >= limit.Value {
			f.Value, f.Limit, f.Unit = float64(used.Value), model.Some(float64(limit.Value)), model.Bytes
			f.Summary += fmt.Sprintf("; %s used, limit %s", display.Value(f.Unit, f.Value), display.Value(f.Unit, f.Limit.Value))
		}
		f.Cause = "Queues, unacknowledged messages or connections have filled the node's memory." + n.w.deepestQueue()
		f.Fix = "See what uses the memory. Drain or purge the deepest queues, or raise the watermark for now."
		f.Command = "rabbitmq-diagnostics memory_breakdown -n " + display.ShellQuote(n.Name)
	})
}

// deepestQueue names the first suspect of an alarm.
func (w *Window) deepestQueue() string {
	const worthNaming = 1000
	var deepest *queue
	depth := int64(worthNaming - 1)
	for _, q := range w.ordered {
		if q.stats.Depth().Value > depth {
			deepest, depth = q, q.stats.Depth().Value
		}
	}
	if deepest == nil {
		return ""
	}
	return fmt.Sprintf(" The deepest queue is %s (%s), with %s.", deepest.ID.Name, deepest.Contract.Owner, messages(depth))
}
