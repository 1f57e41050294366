package rules

import (
	"maps"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// restarted is the notice that nodes have restarted. It lasts for as long as a node may be down,
// so that a rolling restart is one notice. Each owner hears of its own losses from messages-lost.
func restarted(w *window.Window) verdict {
	// The notice waits until it is known what the restart has cost.
	wait := 2 * w.Lag()
	gap := max(restartTime(w), wait) + w.Lag()
	nodes := slices.SortedFunc(maps.Values(w.Nodes), func(a, b *window.Node) int {
		return b.RestartedAt.Compare(a.RestartedAt)
	})
	var names []string
	first := w.Now
	for _, n := range nodes {
		if first.Sub(n.RestartedAt) > gap {
			break
		}
		names, first = append(names, n.Name), n.RestartedAt
	}
	if len(names) == 0 {
		return healthy
	}
	slices.Sort(names)
	f := w.Finding(model.Restarted)
	f.Subject, f.Severity, f.For = restartSubject(w), model.Info, wait
	f.Summary = display.SomeOf(names, shortList) + " restarted " + display.Period(first, nodes[0].RestartedAt)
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
