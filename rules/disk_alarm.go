package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// diskAlarm reports a node under its free disk limit, which blocks publishers on every node.
func diskAlarm(n *window.Node) verdict {
	alarm := n.Alarm(model.DiskAlarm)
	if !alarm.Value {
		return healthyIf(alarm.Known)
	}
	f := n.Finding(model.DiskAlarm)
	f.Severity, f.For = model.Critical, 0
	f.Summary = "disk alarm: every publisher on the cluster is blocked"
	if n.DiskFree.Known && n.DiskLimit.Known && n.DiskFree.Value <= n.DiskLimit.Value {
		f.Summary += "; " + size(n.DiskFree.Value) + " free, and it needs " + size(n.DiskLimit.Value)
	}
	f.Cause = "Messages, streams or logs have filled the node's disk." + deepestQueue(n.Window)
	f.Fix = "Free some space or grow the volume. Publishers continue by themselves when there is room."
	f.Command = "rabbitmq-diagnostics status -n " + display.ShellQuote(n.Name)
	return breach(f)
}
