package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
	"github.com/thumper/thumper/topology"
)

const (
	// A node may be down for restartFactor times the defaults' `for`, and for at most maxRestartTime.
	restartFactor  = 5
	maxRestartTime = 10 * time.Minute
	// maxElectionTime is enough for an election, and for nodes that start together to find each other.
	maxElectionTime = 15 * time.Second
)

func restartTime(w *window.Window) time.Duration {
	return min(restartFactor*w.Contracts.Defaults.For, maxRestartTime)
}

func electionTime(w *window.Window) time.Duration {
	return min(w.Contracts.Defaults.For, maxElectionTime)
}

// nodeDown reports a node that is not running. While every majority is
// intact it is only a late warning, so that a rolling restart sends no alert.
func nodeDown(n *window.Node) verdict {
	w := n.Window
	if !w.Sweep.Up || !n.Running.Is(false) {
		return healthyIf(w.Sweep.Up && n.Running.Known)
	}
	f := n.Finding(model.NodeDown)
	f.For, f.Summary = restartTime(w), "the node is not running; every majority is intact"
	if lost := lostMajority(w); lost != "" {
		f.Severity, f.For, f.Summary = model.Critical, electionTime(w), "the node is not running, and "+lost
	}
	f.Cause = "It crashed, was stopped, or is cut off from the node that Thumper polls."
	if n.Drained {
		f.Cause = "It was drained for maintenance, and has not come back."
	}
	f.Fix = "Start the node, or look at its log and its network. If it will not come back, remove it from the cluster."
	f.Command = "rabbitmqctl cluster_status"
	return breach(f)
}

// lostMajority says which majority is lost, or returns "".
func lostMajority(w *window.Window) string {
	running, all := topology.RunningNodes(w.Snapshot.Nodes), len(w.Snapshot.Nodes)
	if !topology.IsMajority(running, all) {
		return fmt.Sprintf("only %d of %d nodes are, which is not a majority", running, all)
	}
	var queues int64
	for _, q := range w.Queues {
		if q.Stats.Members != 1 && q.InMinority() { // a queue with one replica is not expected to survive its node
			queues++
		}
	}
	if queues == 0 {
		return ""
	}
	return display.Plural(queues, "replicated queue") + " lost a majority"
}
