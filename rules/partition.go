package rules

import (
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// partition reports a network partition. One node's word is enough: the others often do not list it.
func partition(w *Window) verdict {
	if !w.up(sweepID) || w.snapshot.NodesProblem != nil {
		return unknown
	}
	var claims []string
	known := true
	for _, n := range w.snapshot.Nodes {
		if len(n.Partitions) > 0 {
			claims = append(claims, n.Name+" is cut off from "+display.SomeOf(n.Partitions, 3))
		}
		known = known && n.PartitionsKnown
	}
	if len(claims) == 0 {
		return verdict{unknown: !known}
	}
	f := w.clusterFinding(model.Partition)
	f.Severity, f.For = model.Critical, w.urgently()
	f.Summary = "network partition: " + strings.Join(claims[:min(len(claims), 3)], "; ")
	f.Cause = "The nodes lost contact, through the network or a long pause, and each side went on alone."
	f.Fix = "Mend the network, choose the side to trust, and restart the nodes of the other."
	f.Command = "rabbitmqctl cluster_status"
	return breach(f)
}
