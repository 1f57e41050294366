package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestLinkThatDoesNotRunGoesToTheOwnerOfItsQueue(t *testing.T) {
	for queue, owner := range map[string]string{"orders": "payments", "": "platform"} {
		s := sim.New(t, "")
		link := model.Link{Kind: "shovel", Vhost: "/", Name: "to-dr", Queue: queue}
		link.State, link.Running = "running", model.Some(true)
		s.Topology.Links = []model.Link{link}
		s.RunFor(5 * time.Minute)
		s.ExpectQuiet(model.LinkDown)

		link.State, link.Running = "terminated", model.Some(false)
		s.Topology.Links = []model.Link{link}
		s.RunFor(3 * time.Minute)
		if f := s.ExpectFiring(model.LinkDown, "shovel to-dr is terminated"); f.Owner != owner {
			t.Errorf("it goes to %s, want %s", f.Owner, owner)
		}
	}
}
