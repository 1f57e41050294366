package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestResourceNearItsLimitOrHeadingThereFires(t *testing.T) {
	for word, each := range map[string]func(*model.Node){
		"3.8 GiB of memory": func(n *model.Node) { n.MemoryUsed.Value = 38 * sim.GiB / 10 },
		"950 of 1,000":      func(n *model.Node) { n.DescriptorsUsed.Value = 950 },
		"2.5 GiB of disk":   func(n *model.Node) { n.DiskFree.Value = 5 * sim.GiB / 2 },
		"is in about 34m":   func(n *model.Node) { n.DiskFree.Value -= 2 * sim.GiB / 60 },
	} {
		s := sim.New(t, "")
		s.RunFor(15*time.Minute, func() { each(&s.Nodes[0]) })
		s.ExpectFiring(model.Headroom, word)
	}
}

func TestMemoryThatRisesAndFallsAndADiskThatFillsSlowlyAreHealthy(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Hour, func() {
		s.Nodes[0].MemoryUsed.Value = sim.GiB + int64(s.Seconds%400)*sim.GiB/200
		s.Nodes[0].DiskFree.Value -= sim.GiB / 600
	})
	s.ExpectQuiet(model.Headroom)
}
