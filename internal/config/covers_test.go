package config

import (
	"slices"
	"testing"
)

func TestOwnersOfTheSamePatternCoverTheSame(t *testing.T) {
	covers := func(owner, queues string) []string {
		c := load(t, oneCluster+"owners: [{name: ops}, {name: "+owner+"}]\ndefault_owner: ops\n"+
			"contracts: [{queues: "+queues+", owner: "+owner+"}]")
		return c.Routing.Owners[1].Covers
	}
	before := covers("payments", "orders")[0]
	checkEqual(t, slices.Contains(covers("billing", "[refunds, orders]"), before), true)
	checkEqual(t, slices.Contains(covers("shipping", "parcels"), before), false)
}
