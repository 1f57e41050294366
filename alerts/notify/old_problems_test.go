package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func reminded(name string) model.Owner {
	o := owner(name, model.SlackChannel)
	o.RemindAfter = 30 * time.Minute
	return o
}

func TestAFirstStartOnQueuesWithOldProblemsIsOneDigestWithoutAMention(t *testing.T) {
	e := newEnv(t, owner("platform", model.SlackChannel, model.PagerDuty))
	e.addQueues(100, model.DeadLetters, uncovered, critical, value(7))
	idle := e.addQueues(200, model.NoConsumers, uncovered, after(2*time.Minute))
	e.run(time.Minute)
	e.restart()
	e.run(9 * time.Minute)
	e.expect("platform first-start ×300")

	for _, subject := range idle {
		e.set(breach(model.NoConsumers, subject, uncovered), breach(model.Wait, subject, uncovered))
	}
	e.recover(idle[0])
	e.restart()
	e.run(10 * time.Minute)
	e.expect()
}

func TestAnOldProblemAlertsIfItWorsens(t *testing.T) {
	dead := func(options ...option) model.Finding {
		return breach(model.DeadLetters, orders, append([]option{uncovered, value(3)}, options...)...)
	}
	for name, worse := range map[string][]model.Finding{
		"tenfold":          {dead(value(30))},
		"new dead letters": {dead(value(4), arrivedAt(monday.Add(5*time.Minute)))},
		"another rule":     {dead(), breach(model.Stalled, orders, uncovered)},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.set(dead())
			e.run(5 * time.Minute)
			e.set(worse...)
			e.run(time.Minute)
			e.recover()
			e.run(2 * time.Minute)
			e.expect("platform first-start orders", "platform opened orders", "platform resolved orders")
		})
	}
}

func TestOnlyWhatBreachedWithoutAContractAtTheFirstSweepIsOld(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.NoConsumers, queue("old"), uncovered))
	e.set(breach(model.NoConsumers, orders))
	e.run(2 * poll)
	e.expect("payments opened orders", "platform first-start old")
	e.set(breach(model.NoConsumers, queue("new"), uncovered))
	e.recover(queue("old"))
	e.run(5 * time.Minute)
	e.set(breach(model.NoConsumers, queue("old"), uncovered))
	e.run(poll)
	e.expect("platform opened new", "platform opened old")
}

func TestADeadLetterQueueThatIsNeverEmptiedStillReportsNewArrivals(t *testing.T) {
	e := newEnv(t, reminded("payments"))
	e.set(breach(model.DeadLetters, orders, critical, value(3), arrivedAt(monday)))
	e.run(poll)
	check(t, e.acknowledge(orders, "ana"))
	e.run(3*day + time.Hour)
	e.expect("payments opened! orders", "payments acknowledged orders", "payments standing orders",
		"payments standing orders", "payments standing orders")

	e.restart()
	e.set(breach(model.DeadLetters, orders, critical, value(2003), arrivedAt(e.now)))
	e.run(3 * time.Hour)
	contains(t, e.expect("payments worsened! orders", "payments reminder! orders")[0].Note, "arriving again")
}

func TestOneArrivalAfterAQuietHourNotifiesAndSteadyArrivalsOnlyAtTenTimesTheDepth(t *testing.T) {
	e := newEnv(t)
	for depth := 2.0; depth <= 25; depth++ {
		e.set(breach(model.DeadLetters, orders, value(depth), arrivedAt(e.now)))
		e.run(20 * time.Minute)
	}
	post := e.expect("payments opened orders", "payments worsened orders")[1]
	equal(t, "depth in the second post", post.Incidents[0].Findings[0].Value, 20)
	e.run(time.Hour)
	e.set(breach(model.DeadLetters, orders, value(26), arrivedAt(e.now)))
	e.run(time.Hour)
	e.expect("payments worsened orders")
}

func TestAnIdleDeadLetterQueueDoesNotHideANewRule(t *testing.T) {
	e := newEnv(t, reminded("payments"))
	dead := breach(model.DeadLetters, orders, critical, value(3))
	e.set(dead)
	e.run(poll)
	check(t, e.acknowledge(orders, "ana"))
	e.run(5 * time.Hour)
	e.set(dead, breach(model.Stalled, orders, critical))
	e.run(40 * time.Minute)
	e.expect("payments opened! orders", "payments acknowledged orders", "payments rule-added! orders",
		"payments reminder! orders")
}

func TestAuditFindingsAreOneDigestAndThenOnlyChanges(t *testing.T) {
	e := newEnv(t)
	first := e.addQueues(30, model.AutoAck, audited, critical)
	e.run(10 * time.Second)
	e.addQueues(10, model.NotDurable, audited)
	e.addQueues(1, model.Unowned, audited, ownedBy("platform"))
	e.run(time.Hour)
	e.expect("payments audit +40 -0", "platform audit +1 -0")

	e.blind = true
	e.restart()
	e.run(time.Hour)
	e.blind = false
	e.recover(first[0])
	e.run(5 * time.Minute)
	e.set(breach(model.AutoAck, first[0], audited))
	e.run(time.Hour)
	e.expect()

	e.addQueues(2, model.AutoAck, audited)
	e.run(time.Minute)
	e.recover(first[:3]...)
	e.run(time.Hour)
	e.expect("payments audit +2 -0", "payments audit +0 -3")
}
