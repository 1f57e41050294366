package rules_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// pair is a queue without a TTL that dead-letters to another one.
type pair struct {
	*sim.Cluster
	from, to *sim.Queue
}

func newPair(t *testing.T, from, to string) pair {
	s := sim.NewWith(t, `contracts: [{queues: "*", owner: payments}]`)
	return pair{s, s.Declare(from, sim.DeadLetterTo("", to)), s.Declare(to, model.Settings{})}
}

func (p pair) roles() string {
	role := func(q *sim.Queue) model.Role { return p.Loop.Report().Queue(q.ID).Profile.Role }
	return fmt.Sprint(role(p.from), " ", role(p.to))
}

func (p pair) unclear() (queues []string) {
	for _, f := range p.Loop.Report().Audit {
		if f.Rule == model.RoleUnclear {
			queues = append(queues, f.Queue)
		}
	}
	return queues
}

func (p pair) expectNoIncident() {
	p.Helper()
	if len(p.Opened) > 0 {
		p.Errorf("these have incidents: %v", slices.Collect(maps.Keys(p.Opened)))
	}
}

// delayTraffic keeps messages waiting in the first queue, and the consumer of the second one up to date.
func (p pair) delayTraffic() {
	p.from.Publish(2)
	if p.from.Ready > 100 {
		p.from.Ready, p.to.Ready = p.from.Ready-2, p.to.Ready+2
	}
	p.to.Work(p.to.Ready)
}

func TestADelayQueueAndItsWorkQueueAreQuiet(t *testing.T) {
	for _, c := range []struct {
		from, to  string
		published bool
		unclear   []string
	}{
		{from: "tasks_dlx", to: "tasks"},
		{from: "jobs.scheduled", to: "jobs"},
		{from: "later", to: "jobs", published: true},
		{from: "later", to: "jobs", unclear: []string{"later"}},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := newPair(t, c.from, c.to)
			p.to.Consumers = 1
			p.RunFor(20*time.Minute, p.delayTraffic, func() {
				if c.published {
					p.to.Publish(1)
					p.to.Work(1)
				}
			})
			rig.Want(t, "roles", p.roles(), "retry work")
			rig.Want(t, "unclear roles", fmt.Sprint(p.unclear()), fmt.Sprint(c.unclear))
			p.expectNoIncident()

			p.to.Consumers = 0
			p.to.Publish(5)
			p.RunFor(10 * time.Minute)
			rig.Want(t, "the queue without consumers", p.ExpectFiring(model.NoConsumers).Queue, c.to)
			rig.Want(t, "roles without the consumer", p.roles(), "retry work")
		})
	}
}

func TestADLQThatAListenerDrainsIsStillOne(t *testing.T) {
	for _, dlq := range []string{"graveyard", "jobs.dlq", "jobs.bad"} {
		p := newPair(t, "jobs", dlq)
		p.from.Consumers, p.to.Consumers = 1, 1
		p.to.Publish(1) // somebody tests the listener
		p.to.Work(1)
		p.RunFor(3*time.Minute, func() {
			p.from.Publish(2)
			p.from.Work(1)
			p.from.RejectInto(p.to, 1)
			p.to.Work(1)
		})
		rig.Want(t, "roles", p.roles(), "work dead-letter")
		p.ExpectFiring(model.DeadLetters, "a consumer is taking them")

		// After a restart of both, no counter shows that the first queue has had consumers.
		p.from.Consumers, p.from.Counters = 0, model.Counters{}
		p.Restart()
		p.RunFor(time.Minute)
		rig.Want(t, "roles after a restart", p.roles(), "work dead-letter")
	}
}

func TestSplitEvidenceIsInTheAuditAndRaisesNoAlert(t *testing.T) {
	for name, deadLetters := range map[string]bool{"fallback": true, "jobs.failed": false, "dlq-commands": false} {
		p := newPair(t, "jobs", name)
		p.Bind("shop", "command", name)
		if !deadLetters {
			p.from = p.Declare("jobs", model.Settings{})
		}
		p.from.Consumers, p.to.Consumers, p.to.Published = 1, 1, 10
		p.RunFor(10*time.Minute, func() { p.to.Publish(3); p.to.Work(3) })
		rig.Want(t, "roles", p.roles(), "work work")
		rig.Want(t, "unclear roles", fmt.Sprint(p.unclear()), "["+name+"]")
		p.expectNoIncident()

		p.Reload(`contracts: [{queues: "*", owner: payments}, {queues: ` + name + `, owner: payments, role: dead-letter}]`)
		p.RunFor(2*time.Minute, func() { p.to.Publish(3); p.to.Work(3) })
		rig.Want(t, "unclear roles once it is stated", len(p.unclear()), 0)
		p.ExpectFiring(model.DeadLetters)
	}
}

func TestAPollingWorkerMakesAWorkQueue(t *testing.T) {
	p := newPair(t, "reminders", "push")
	poll := func() { p.to.Publish(1); p.to.Gets++; p.delayTraffic() }
	poll()
	p.RunFor(20*time.Minute, poll)
	rig.Want(t, "roles", p.roles(), "retry work")
	p.expectNoIncident()
}

func TestAQueueWithoutConsumersIsWorkIfItsTargetIsNamedAfterIt(t *testing.T) {
	p := newPair(t, "jobs", "jobs.bad")
	p.to.Consumers = 1
	p.RunFor(10*time.Minute, p.delayTraffic)
	rig.Want(t, "roles", p.roles(), "work dead-letter")
	p.ExpectFiring(model.NoConsumers)
}

func TestARoleChangeIsNoRecovery(t *testing.T) {
	p := newPair(t, "jobs", "fallback")
	p.from.Consumers, p.to.Consumers = 1, 1
	fail := func() { p.from.Publish(2); p.from.Work(1); p.from.RejectInto(p.to, 1); p.to.Work(p.to.Ready) }
	p.RunFor(2*time.Minute, fail)
	p.ExpectFiring(model.DeadLetters)
	p.RunFor(10*time.Minute, func() { p.to.Publish(50); fail() })
	rig.Want(t, "roles", p.roles(), "work work")
	p.ExpectNoRecovery()
}

func TestAToolThatMovesMessagesChangesNoRole(t *testing.T) {
	p := newPair(t, "jobs", "graveyard")
	p.from.Consumers = 1
	p.to.Publish(10)
	p.RunFor(2 * time.Minute)
	p.to.Consumers = 1
	p.RunFor(30*time.Second, func() { p.to.Work(2) })
	p.to.Consumers = 0
	p.RunFor(time.Minute)
	rig.Want(t, "roles", p.roles(), "work dead-letter")
}

func TestAConsumedQueueIsWorkWhateverItsName(t *testing.T) {
	p := newPair(t, "jobs.urgent", "jobs")
	p.from.Consumers, p.to.Consumers = 1, 1
	p.RunFor(time.Minute)
	p.from.Consumers = 0
	p.from.Publish(5)
	p.RunFor(10 * time.Minute)
	rig.Want(t, "roles", p.roles(), "work work")
	rig.Want(t, "the queue without consumers", p.ExpectFiring(model.NoConsumers).Queue, "jobs.urgent")
}

func TestRolesDoNotFlap(t *testing.T) {
	names := [][2]string{{"a", "b"}, {"jobs.scheduled", "jobs"}, {"jobs", "jobs.dlq"}, {"jobs", "jobs.failed"}}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		p := newPair(t, names[seed%4][0], names[seed%4][1])
		var seen []string
		for range 60 {
			q := []*sim.Queue{p.from, p.to}[r.IntN(2)]
			switch r.IntN(5) {
			case 0:
				q.Publish(1)
			case 1:
				p.from.Counters, p.to.Counters = model.Counters{}, model.Counters{}
				p.Restart()
			default:
				q.Consumers = 1 - q.Consumers
			}
			p.RunFor(time.Duration(1+r.IntN(20)) * sim.SweepPeriod)
			seen = slices.Compact(append(seen, p.roles()))
		}
		// Each queue can show once that it has consumers, and once that it has publishers.
		if len(seen) > 4 {
			t.Errorf("seed %d: the roles were %q", seed, seen)
		}
	}
}
