package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// nodeDown reports a node that is not running. While every majority is intact
// it is no emergency, and a rolling restart passes without a word.
func nodeDown(n *node) verdict {
	if !n.w.up(sweepID) || !n.Running.Is(false) {
		return verdict{unknown: !n.w.up(sweepID) || !n.Running.Known}
	}
	f := n.finding(model.NodeDown)
	f.For = n.w.patienceWithNodes()
	f.Summary = "the node is not running; every majority is intact"
	if lost := n.w.lostMajority(); lost != "" {
		f.Severity, f.For, f.Summary = model.Critical, n.w.urgently(), "the node is not running, and "+lost
	}
	f.Cause = "It crashed, was stopped, or is cut off from the node that Thumper asks."
	if n.drained {
		f.Cause = "It was drained for maintenance, and has not come back."
	}
	f.Fix = "Start the node, or look at its log and its network. If it is gone for good, remove it from the cluster."
	f.Command = "rabbitmqctl cluster_status"
	return breach(f)
}

// patienceWithNodes is 10m by default, and shortens with the defaults' `for`.
func (w *Window) patienceWithNodes() time.Duration { return min(5*w.defaults.For, 10*time.Minute) }

// urgently is long enough for an election, and for nodes that start together to find each other.
func (w *Window) urgently() time.Duration { return min(w.defaults.For, 15*time.Second) }

func (w *Window) lostMajority() string {
	running := 0
	for _, n := range w.nodes {
		if !n.Running.Is(false) {
			running++
		}
	}
	if 2*running < len(w.nodes) {
		return fmt.Sprintf("only %d of %d nodes are, which is no majority", running, len(w.nodes))
	}
	var stranded int64
	for _, q := range w.ordered {
		// A queue with one replica was never promised to outlive its node.
		if q.stats.Members != 1 && q.inMinority() {
			stranded++
		}
	}
	if stranded > 0 {
		return display.Plural(stranded, "replicated queue") + " lost a majority"
	}
	return ""
}
