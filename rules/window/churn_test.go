package window_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestANewTopologyWaitsForTheNextSweepOnlyWhileQueuesComeAndGo(t *testing.T) {
	for _, churn := range []bool{false, true} {
		s := sim.New(t, "tier: critical")
		s.RunFor(time.Minute, func() {
			if churn {
				s.Declare(fmt.Sprint("reply.", s.Seconds), model.Settings{})
			}
		})
		bindings := func() int { return len(s.Loop.Report().Inventory.Profile(s.Orders.ID).Bindings) }
		s.Bind("shop", "refund", "orders")
		s.PollTopology()
		rig.Want(t, "the new binding is known at once", bindings() == 2, !churn)
		s.RunFor(2 * sim.SweepPeriod)
		rig.Want(t, "the bindings after a sweep", bindings(), 2)
	}
}
