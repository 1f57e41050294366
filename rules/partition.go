package rules

import (
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// partition reports a network partition. It is enough that one node lists it, because the others often do not.
func partition(w *window.Window) verdict {
	if !w.Sweep.Up || w.Snapshot.NodesProblem != nil {
		return unknown
	}
	var cuts []string
	known := true
	for _, n := range w.Snapshot.Nodes {
		if len(n.Partitions) > 0 {
			cuts = append(cuts, n.Name+" is cut off from "+display.SomeOf(n.Partitions, shortList))
		}
		known = known && n.PartitionsKnown
	}
	if len(cuts) == 0 {
		return healthyIf(known)
	}
	f := w.Finding(model.Partition)
	f.Severity, f.For = model.Critical, electionTime(w)
	f.Summary = "network partition: " + strings.Join(cuts[:min(len(cuts), shortList)], "; ")
	f.Cause = "The nodes lost contact because of the network or a long pause, and each side continued alone."
	f.Fix = "Fix the network, choose the side to keep, and restart the nodes of the other side."
	f.Command = "rabbitmqctl cluster_status"
	return breach(f)
}
