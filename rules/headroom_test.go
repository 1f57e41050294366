package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestResourceNearItsLimitOrHeadingThereFires(t *testing.T) {
	for word, each := range map[string]func(*model.Node){
		"3.8 GiB of memory": func(n *model.Node) { n.MemoryUsed.Value = 38 * gib / 10 },
		"950 of 1,000":      func(n *model.Node) { n.DescriptorsUsed.Value = 950 },
		"2.5 GiB of disk":   func(n *model.Node) { n.DiskFree.Value = 5 * gib / 2 },
		"is in about 34m":   func(n *model.Node) { n.DiskFree.Value -= 2 * gib / 60 },
	} {
		s := newSim(t, "")
		s.run(15*time.Minute, func() { each(&s.nodes[0]) })
		s.fires(model.Headroom, word)
	}
}

func TestMemoryThatSawsAndADiskThatFillsSlowlyAreHealthy(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Hour, func() {
		s.nodes[0].MemoryUsed.Value = gib + int64(s.seconds%400)*gib/200
		s.nodes[0].DiskFree.Value -= gib / 600
	})
	s.quiet(model.Headroom)
}
