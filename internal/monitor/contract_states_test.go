package monitor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// wantStates compares each contract's "owner name kept/broken/unjudged".
func wantStates(s *sim.Cluster, want ...string) {
	s.Helper()
	var got []string
	for _, c := range s.Loop.Report().Contracts {
		got = append(got, fmt.Sprintf("%s %s %d/%d/%d", c.Owner, c.Name, c.Kept, c.Broken, c.Unjudged))
	}
	rig.Want(s.T, "states", strings.Join(got, "; "), strings.Join(want, "; "))
}

func TestOneOldDLQBreaksOnlyItsOwnSubject(t *testing.T) {
	s := sim.New(t, "notify: false").WithNodeStats()
	s.Declare("orders2", model.Settings{}).Consumers = 1
	s.Declare("no-contract", model.Settings{})
	s.DLQ.Ready = 3
	wantStates(s)
	s.RunFor(10 * time.Minute)
	wantStates(s, "payments orders* 1/1/0")
	before := s.Loop.Report().Contracts
	s.RunFor(time.Minute)
	rig.Want(t, "the same slice", &s.Loop.Report().Contracts[0] == &before[0], true)

	s.DLQ.Ready = 0
	s.RunFor(50 * time.Second) // the finding is still clearing
	wantStates(s, "payments orders* 2/0/0")
	s.DLQ.Override = sim.NoCounts
	s.RunFor(10 * time.Second)
	wantStates(s, "payments orders* 1/0/1")
}

func TestWhatCannotBeSeenIsUnjudged(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.RunFor(10 * time.Minute)
	wantStates(s, "checkout app shop 1/0/0", "payments orders* 1/0/0")
	s.AppProblem = sim.Refused
	s.RunFor(5 * time.Minute)
	wantStates(s, "checkout app shop 0/0/1", "payments orders* 1/0/0")
	s.AppProblem, s.Vhost.Problem = nil, sim.Refused
	s.RunFor(5 * time.Minute)
	wantStates(s, "checkout app shop 1/0/0", "payments orders* 0/0/1")
	s.Vhost.Problem, s.DLQ.Ready = nil, 1
	s.RunFor(10 * time.Minute)
	wantStates(s, "checkout app shop 1/0/0", "payments orders* 0/1/0")
	s.Idle(time.Minute)
	wantStates(s, "checkout app shop 0/0/1", "payments orders* 0/0/1")
	s.Reload(`contracts: [{queues: "order*", vhost: /, owner: checkout}]`)
	wantStates(s, "checkout order* in vhost / 0/0/1")
}

func TestNamedQueueIsOneSubjectWhenMissingOrHidden(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: [orders, gone], owner: payments}]`)
	s.RunFor(10 * time.Minute)
	wantStates(s, "payments orders, gone 1/1/0")
	s.Vhost.Problem = sim.Refused
	s.RunFor(time.Minute)
	wantStates(s, "payments orders, gone 0/0/2")
}

func TestSharedDLQBreaksTheContractOfTheSource(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: mail, owner: checkout}]`)
	s.Declare("mail", sim.DeadLetterTo("dlx", "orders")).Consumers = 1
	s.RunFor(time.Minute)
	s.Tap()
	s.RunFor(10 * time.Minute)
	s.DLQ.Ready++
	s.Tap(model.Deaths{Source: "mail", Reason: "rejected", Count: 1})
	for _, c := range s.Loop.Report().Contracts {
		rig.Want(t, c.Name+" is broken", c.Broken == 1, c.Name == "mail")
	}
	rig.Want(t, "contracts", len(s.Loop.Report().Contracts), 2)
}

func TestLongContractNamesAreShortAndDistinct(t *testing.T) {
	name := func(last model.Glob) string {
		c := model.Contract{Queues: model.Globs{"a", model.Glob(strings.Repeat("b", 100)), last}}
		return c.ID().Name
	}
	rig.WantText(t, name("c"), "a and 2 more (")
	rig.Want(t, "the same name", name("c") == name("d"), false)
}
