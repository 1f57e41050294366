package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestLinkThatDoesNotRunGoesToTheOwnerOfItsQueue(t *testing.T) {
	for queue, owner := range map[string]string{"orders": "payments", "": "platform"} {
		s := newSim(t, "")
		link := model.Link{Kind: "shovel", Vhost: "/", Name: "to-dr", Queue: queue, State: "running", Running: model.Some(true)}
		s.topology.Links = []model.Link{link}
		s.run(5 * time.Minute)
		s.quiet(model.LinkDown)

		link.State, link.Running = "terminated", model.Some(false)
		s.topology.Links = []model.Link{link}
		s.run(3 * time.Minute)
		if f := s.fires(model.LinkDown, "shovel to-dr is terminated"); f.Owner != owner {
			t.Errorf("it goes to %s, want %s", f.Owner, owner)
		}
	}
}
