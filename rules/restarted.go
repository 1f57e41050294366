package rules

import (
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// restarted is the notice that nodes have restarted. It lasts for as long as a node may be down,
// so that a rolling restart is one notice. Each owner hears of its own losses from messages-lost.
func restarted(w *window.Window) verdict {
	var names []string
	var first, last time.Time
	for _, n := range w.Nodes {
		at := n.RestartedAt
		if w.Since(at) > restartTime(w)+w.Lag() {
			continue
		}
		names = append(names, n.Name)
		if first.IsZero() || at.Before(first) {
			first = at
		}
		if at.After(last) {
			last = at
		}
	}
	if len(names) == 0 {
		return healthy
	}
	slices.Sort(names)
	f := w.Finding(model.Restarted)
	// The notice waits until it is known what the restart has cost.
	f.Subject, f.Severity, f.For = restartSubject(w), model.Info, 2*w.Lag()
	f.Summary = display.SomeOf(names, shortList) + " restarted " + display.Period(first, last)
	if lost, queues := w.LostByRestart(first); lost > 0 {
		f.Summary += "; " + display.Plural(queues, "queue") + " lost " + messages(lost)
	}
	f.Fix = "If that was not planned, read the log of the node."
	return breach(f)
}

// restartSubject is not the cluster's own, so that the notice does not keep an incident about the outage open.
func restartSubject(w *window.Window) model.Subject {
	return w.Subject(model.ClusterSubject, w.Cluster.Name+" restart")
}
