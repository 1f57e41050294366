package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// blockedConnections reports connections that the broker has blocked from publishing.
func blockedConnections(w *window.Window) verdict {
	if !w.TopologyCurrent() || w.Clients == nil || !w.Clients.Blocked.Known {
		return unknown
	}
	// The count can be a minute old. It is out of date if it was read during an alarm that has ended.
	if w.Clients.Blocked.Value == 0 || !w.AnyAlarm() && w.ClientsAt.Sub(w.LastAlarm) < window.CounterLag {
		return healthy
	}
	f := w.Finding(model.BlockedConnections)
	f.Value, f.Unit = float64(w.Clients.Blocked.Value), model.Connections
	f.Summary = display.Value(f.Unit, f.Value) + " blocked, and cannot publish"
	for name, c := range w.Clients.Connections {
		if c.Blocked && (f.Connection == "" || name < f.Connection) {
			f.Connection = name
		}
	}
	if f.Connection != "" {
		f.Summary += "; one is " + display.Connection(w.Clients, f.Connection)
	}
	f.Cause = "A memory or disk alarm on any node blocks every connection that publishes."
	f.Fix = "Clear the alarm. Use separate connections to consume and to publish, so that queues can still drain."
	f.Command = "rabbitmqctl list_connections name user state"
	return breach(f)
}
