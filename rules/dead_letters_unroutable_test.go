package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestDLQBehindAnAlternateExchangeNamesTheExchangeAndTheKeys(t *testing.T) {
	s := sim.NewWithApp(t, "")
	addAlternateExchange(s)
	s.Unbind("caught")
	s.Bind("unrouted", "", "unrouted.dlq")
	s.Declare("unrouted.dlq", model.Settings{}).Publish(2)
	s.RunFor(2 * time.Minute)
	f := s.ExpectFiring(model.DeadLetters, "2 dead letters in unrouted.dlq")
	rig.Want(t, "cause", f.Cause, "They matched no binding of exchange shop, so its alternate exchange put them here.")
	rig.WantText(t, f.Fix, "Read their routing keys", "Add the binding", "replay --to QUEUE")

	s.AppPublishes(model.Publishing{Published: 10})
	s.Activity.Publishing[0].RoutingKeys = []string{"order", "odrer"}
	s.RunFor(time.Minute)
	rig.WantText(t, s.ExpectFiring(model.DeadLetters).Cause, "exchange shop", "Unroutable keys: odrer.")
}

func TestDLQThatAlsoGetsUnroutableMessagesNamesBothCauses(t *testing.T) {
	for _, behindAlternate := range []bool{true, false} {
		s := sim.New(t, "")
		addAlternateExchange(s)
		if behindAlternate {
			s.Bind("unrouted", "", "orders.dlq")
		}
		s.DLQ.Publish(2)
		s.RunFor(2 * time.Minute)
		f := s.ExpectFiring(model.DeadLetters)
		rig.WantText(t, f.Cause, "A consumer rejected them")
		rig.Want(t, "names the exchange", strings.Contains(f.Cause, "no binding of exchange shop"), behindAlternate)
	}
}
