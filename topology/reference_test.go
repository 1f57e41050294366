package topology_test

import (
	"testing"

	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// TestReferenceTopologiesReadTheSameFromABroker carries what the other tests
// expect of these topologies over to a real broker's account of them.
func TestReferenceTopologiesReadTheSameFromABroker(t *testing.T) {
	b := rig.SharedBroker(t)
	for name, build := range map[string]func(*sketch){
		"quorum with a delivery limit": func(s *sketch) { s.DeliveryLimit(quorum + "x-delivery-limit=3") },
		"quorum with none set":         func(s *sketch) { s.DeliveryLimit(quorum) },
		"classic":                      func(s *sketch) { s.DeliveryLimit() },
		"timed retry":                  func(s *sketch) { s.TimedRetry("a", "b", "c") },
		"retry in place":               (*sketch).RetryInPlace,
		"retry, wait, failure":         func(s *sketch) { s.RetryWaitFailure("a", "b", "c", "d") },
		"frameworks":                   (*sketch).Frameworks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			drawn := topologytest.New()
			drawn.In, drawn.Version = b.Vhost(t), b.Version
			build(drawn)
			(&trial{Sketch: drawn}).declare(t, b.Channel(t, drawn.In))
			_, in := readBack(t, b, drawn.In)
			read := *drawn
			read.Queues, read.Topology = in.Queues, in.Topology
			equal(t, "roles and owners", summary(&read), summary(drawn))
			for _, want := range drawn.Resolve().Profiles {
				got := read.Profile(want.ID.Name)
				equal(t, "settings of "+want.ID.Name, got.Effective, want.Effective)
				equal(t, "route of "+want.ID.Name, got.DeadLetterRoute, want.DeadLetterRoute)
			}
		})
	}
}
