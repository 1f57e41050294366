package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
	"github.com/thumper/thumper/test/topologytest"
)

// frameworkApp is a cluster with one framework's layout, and workers that behave as that framework's do.
type frameworkApp struct {
	*sim.Cluster
	work, failure, delay *sim.Queue
	polls                bool
}

func newFrameworkApp(t *testing.T, name, config string) *frameworkApp {
	layout := topologytest.FrameworkLayouts[slices.IndexFunc(topologytest.FrameworkLayouts,
		func(l topologytest.FrameworkLayout) bool { return l.Name == name })]
	s, fixture := sim.NewWith(t, config), topologytest.New()
	layout.Declare(fixture)
	s.Add(fixture)
	a := &frameworkApp{
		Cluster: s, work: s.Queues[layout.Work], failure: s.Queues[layout.Failure], delay: s.Queues[layout.Delay],
		polls: name == "Symfony Messenger" || name == "Laravel",
	}
	for _, q := range fixture.Queues {
		if layout.Roles()[q.ID.Name] == "" { // its client has gone
			s.Queues[q.ID.Name].Publish(3)
		}
	}
	if !a.polls {
		a.work.Consumers = 1
	}
	if name == "Dramatiq" {
		a.delay.Consumers = 1
	}
	return a
}

// take publishes one message and delivers it.
func (a *frameworkApp) take() {
	a.work.Publish(1)
	a.work.Deliver(1)
	if a.polls {
		a.work.Gets++
	}
}

func (a *frameworkApp) succeed() {
	a.take()
	a.work.Ack(1)
}

// fail handles one message whose last attempt fails.
func (a *frameworkApp) fail(name string) {
	a.take()
	switch name {
	case "Wolverine", "Dramatiq", "Rascal": // the broker dead-letters it
		a.work.Unacked--
		a.failure.Ready++
	case "Symfony Messenger":
		a.work.Unacked--
		a.failure.Publish(1)
	default:
		a.work.Ack(1)
		a.failure.Publish(1)
	}
}

func (a *frameworkApp) expectOnlyIncident(rule model.Rule) model.TrackedFinding {
	a.Helper()
	for subject, incident := range a.Opened {
		for _, f := range incident.Findings {
			if subject.Name != a.work.ID.Name || f.Rule == model.MessagesLost {
				a.Errorf("false alarm on %s: %s: %s", subject.Name, f.Rule, f.Summary)
			}
		}
	}
	return a.ExpectFiring(rule)
}

func TestEachFrameworkIsQuietWhenHealthyAndAlertsWhenItFails(t *testing.T) {
	for _, layout := range topologytest.FrameworkLayouts {
		t.Run(layout.Name, func(t *testing.T) {
			a := newFrameworkApp(t, layout.Name, "")
			a.RunFor(20*time.Minute, a.succeed)
			a.ExpectQuiet(model.NoConsumers)
			if a.failure != nil {
				a.ExpectNoFinding(model.NoDeadLetterPath)
				a.ExpectNoFinding(model.RetryCycle)
				a.fail(layout.Name)
				a.RunFor(5*time.Minute, a.succeed)
				a.expectOnlyIncident(model.DeadLetters)
			}
			a.work.Consumers = 0
			a.RunFor(15*time.Minute, func() { a.work.Publish(1) })
			f := a.expectOnlyIncident(model.NoConsumers)
			if strings.Contains(f.Cause, "basic.get") != a.polls {
				t.Errorf("the cause is %q", f.Cause)
			}
		})
	}
}

func TestAFailureQueueThatIsDeclaredOnFirstUseIsNotMissed(t *testing.T) {
	for name, onFirstUse := range map[string]bool{"MassTransit": true, "EasyNetQ": true, "NServiceBus": false} {
		t.Run(name, func(t *testing.T) {
			a := newFrameworkApp(t, name, "")
			delete(a.Queues, a.failure.ID.Name)
			a.Unbind(a.failure.ID.Name)
			a.RunFor(2*time.Minute, a.succeed)
			if onFirstUse {
				a.ExpectNoFinding(model.NoDeadLetterPath)
			} else {
				a.ExpectFiring(model.NoDeadLetterPath, "no dead-letter exchange")
			}
		})
	}
}

func TestDelayedTasksAreQuietUntilWorkWaitsBehindThem(t *testing.T) {
	for name, queue := range map[string]string{"Celery": "celery", "Dramatiq": "default.DQ"} {
		t.Run(name, func(t *testing.T) {
			a := newFrameworkApp(t, name, "contracts: [{queues: "+queue+", owner: payments, max_unacked: 5, max_wait: 2m}]")
			q := a.work
			if a.delay != nil {
				q = a.delay
			}
			q.Publish(10)
			q.Deliver(10)
			a.RunFor(30 * time.Minute)
			q.Delivered, q.Redelivered = q.Delivered+10, q.Redelivered+10 // the worker restarts
			a.RunFor(30 * time.Minute)
			q.Publish(50) // a burst waits for a moment
			a.RunFor(10 * time.Second)
			a.RunFor(time.Minute, func() { q.Work(5) })
			a.ExpectQuiet(model.Stalled)

			q.Publish(3) // the worker hangs
			a.RunFor(15 * time.Minute)
			a.ExpectFiring(model.Stalled, "10 unacknowledged and 3 ready")
			a.ExpectFiring(model.Wait)
			a.ExpectFiring(model.Unacked)
		})
	}
}

func TestDramatiqsDelayQueueNeedsAWorker(t *testing.T) {
	a := newFrameworkApp(t, "Dramatiq", "")
	a.delay.Consumers = 0
	a.delay.Publish(2)
	a.RunFor(10 * time.Minute)
	a.expectOnlyIncident(model.NoConsumers)
}

func TestACeleryTaskThatKeepsCrashingItsWorkerIsALoop(t *testing.T) {
	a := newFrameworkApp(t, "Celery", "")
	a.take()
	a.RunFor(15*time.Minute, func() {
		if a.Seconds%30 == 20 {
			a.work.Delivered++
			a.work.Redelivered++
		}
	})
	a.expectOnlyIncident(model.RedeliveryLoop)
}

func TestSymfonysRetriesAreNotLostMessages(t *testing.T) {
	for _, polls := range []bool{true, false} {
		a := newFrameworkApp(t, "Symfony Messenger", "")
		if a.polls = polls; !polls { // another application has the same layout
			a.work.Consumers = 1
		}
		a.RunFor(2*time.Minute, a.succeed)
		a.take()
		a.work.Unacked--
		a.delay.Publish(1)
		a.RunFor(30 * time.Second)
		a.delay.Ready, a.work.Ready = 0, 1
		a.work.Work(1)
		a.RunFor(3 * time.Minute)
		if polls {
			a.ExpectQuiet(model.MessagesLost)
		} else {
			a.ExpectFiring(model.MessagesLost)
		}
	}
}

func TestPollingWorkersAreExpectedEvenWithoutCounters(t *testing.T) {
	a := newFrameworkApp(t, "Symfony Messenger", "")
	a.work.Override = func(s *model.QueueStats) { s.Counters = model.Maybe[model.Counters]{} }
	a.work.Publish(1)
	a.RunFor(5 * time.Minute)
	a.ExpectNoFinding(model.NoConsumers)
	a.RunFor(10 * time.Minute)
	a.ExpectFiring(model.NoConsumers)
}

func TestNServiceBusAuditQueueNeedsNoConsumer(t *testing.T) {
	a, audit := newFrameworkApp(t, "NServiceBus", ""), topologytest.New()
	audit.Endpoint("audit", "fanout", "")
	a.Add(audit)
	a.RunFor(20*time.Minute, a.succeed, func() { a.Queues["audit"].Publish(1) })
	a.ExpectQuiet(model.NoDeadLetterPath)
}
