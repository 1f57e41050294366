package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// blockedConnections reports publishers that the broker is holding back.
func blockedConnections(w *Window) verdict {
	if !w.up(sweepID) || !w.up(topologyID) || w.clients == nil || !w.clients.Blocked.Known {
		return unknown
	}
	// The count can be a minute old. One taken during an alarm that has since ended is out of date.
	if w.clients.Blocked.Value == 0 || !w.alarmed() && w.clientsAt.Sub(w.lastAlarmed) < counterLag {
		return ok
	}
	f := w.clusterFinding(model.BlockedConnections)
	f.Value, f.Unit = float64(w.clients.Blocked.Value), model.Connections
	f.Summary = display.Value(f.Unit, f.Value) + " blocked, and cannot publish"
	f.Cause = "A memory or disk alarm on any node blocks every connection that publishes."
	f.Fix = "Clear the alarm. Consume on other connections than those that publish, so that queues can still drain."
	f.Command = "rabbitmqctl list_connections name user state"
	return breach(f)
}

func (w *Window) alarmed() bool {
	for _, n := range w.nodes {
		if n.alarmed(model.MemoryAlarm).Value || n.alarmed(model.DiskAlarm).Value {
			return true
		}
	}
	return false
}
