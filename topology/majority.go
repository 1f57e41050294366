package topology

import "github.com/thumper/thumper/model"

// IsMajority reports whether part is more than half of all. Half is not enough to elect a leader.
func IsMajority(part, all int) bool { return 2*part > all }

// RunningNodes counts the nodes that are not known to be down.
func RunningNodes(nodes []model.Node) (running int) {
	for i := range nodes {
		if !nodes[i].Running.Is(false) {
			running++
		}
	}
	return running
}
