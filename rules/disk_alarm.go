package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// diskAlarm reports a node under its free disk limit, which blocks publishers on every node.
func diskAlarm(n *node) verdict {
	return n.alarm(model.DiskAlarm, func(f *model.Finding) {
		f.Summary = "disk alarm: every publisher on the cluster is blocked"
		if free, limit := n.DiskFree, n.DiskLimit; free.Known && limit.Known && free.Value <= limit.Value {
			f.Summary += fmt.Sprintf("; %s free, and it needs %s", display.Value(model.Bytes, float64(free.Value)), display.Value(model.Bytes, float64(limit.Value)))
		}
		f.Cause = "Messages, streams or logs have filled the node's disk." + n.w.deepestQueue()
		f.Fix = "Free some space or grow the volume. Publishers go on by themselves once there is room."
		f.Command = "rabbitmq-diagnostics status -n " + display.ShellQuote(n.Name)
	})
}
