package topology_test

import (
	"testing"

	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// TestReferenceTopologiesReadTheSameFromABroker checks that these topologies resolve the same
// when they are read from a real broker.
func TestReferenceTopologiesReadTheSameFromABroker(t *testing.T) {
	b := rig.SharedBroker(t)
	for name, build := range map[string]func(*fixture){
		"quorum with a delivery limit": func(s *fixture) { s.DeliveryLimit(quorum + "x-delivery-limit=3") },
		"quorum with none set":         func(s *fixture) { s.DeliveryLimit(quorum) },
		"classic":                      func(s *fixture) { s.DeliveryLimit() },
		"timed retry":                  func(s *fixture) { s.TimedRetry("a", "b", "c") },
		"retry in place":               (*fixture).RetryInPlace,
		"retry, wait, failure":         func(s *fixture) { s.RetryWaitFailure("a", "b", "c", "d") },
		"frameworks":                   (*fixture).Frameworks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expected := topologytest.New()
			expected.Vhost, expected.Version = b.Vhost(t), b.Version
			build(expected)
			(&randomTopology{Fixture: expected}).declare(t, b.Channel(t, expected.Vhost))
			_, in := readBack(t, b, expected.Vhost)
			read := *expected
			read.Queues, read.Topology = in.Queues, in.Topology
			equal(t, "roles and owners", summary(&read), summary(expected))
			for _, want := range expected.Resolve().Profiles {
				got := read.Profile(want.ID.Name)
				equal(t, "settings of "+want.ID.Name, got.Effective, want.Effective)
				equal(t, "route of "+want.ID.Name, got.DeadLetterRoute, want.DeadLetterRoute)
			}
		})
	}
}
