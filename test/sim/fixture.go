package sim

import (
	"slices"

	"github.com/thumper/thumper/test/topologytest"
)

// Add declares a fixture's queues, exchanges and bindings.
func (s *Cluster) Add(f *topologytest.Fixture) {
	for _, q := range f.Queues {
		s.Queues[q.ID.Name] = &Queue{Declaration: q.Declaration}
	}
	s.Topology.Exchanges = slices.Concat(s.Topology.Exchanges, f.Topology.Exchanges)
	s.Topology.Bindings = slices.Concat(s.Topology.Bindings, f.Topology.Bindings)
}
