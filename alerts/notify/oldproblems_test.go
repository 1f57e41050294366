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

func TestAFirstStartOnNeglectedQueuesIsOneDigestWithoutAMention(t *testing.T) {
	w := newWorld(t, owner("platform", model.SlackChannel, model.PagerDuty))
	w.many(100, model.DeadLetters, uncovered, critical, value(7))
	idle := w.many(200, model.NoConsumers, uncovered, after(2*time.Minute))
	w.run(time.Minute)
	w.restart()
	w.run(9 * time.Minute)
	w.expect("platform first-start ×300")

	for _, subject := range idle {
		w.set(breach(model.NoConsumers, subject, uncovered), breach(model.Wait, subject, uncovered))
	}
	w.heal(idle[0])
	w.restart()
	w.run(10 * time.Minute)
	w.expect()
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
			w := newWorld(t)
			w.set(dead())
			w.run(5 * time.Minute)
			w.set(worse...)
			w.run(time.Minute)
			w.heal()
			w.run(2 * time.Minute)
			w.expect("platform first-start orders", "platform opened orders", "platform resolved orders")
		})
	}
}

func TestOnlyWhatBreachedUncontractedAtTheFirstSweepIsOld(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.NoConsumers, queue("old"), uncovered))
	w.set(breach(model.NoConsumers, orders))
	w.run(poll)
	w.expect("platform first-start old", "payments opened orders")
	w.set(breach(model.NoConsumers, queue("new"), uncovered))
	w.heal(queue("old"))
	w.run(5 * time.Minute)
	w.set(breach(model.NoConsumers, queue("old"), uncovered))
	w.run(poll)
	w.expect("platform opened new", "platform opened old")
}

func TestADeadLetterQueueThatIsNeverEmptiedStillTellsOfNewArrivals(t *testing.T) {
	w := newWorld(t, reminded("payments"))
	w.set(breach(model.DeadLetters, orders, critical, value(3), arrivedAt(monday)))
	w.run(poll)
	check(t, w.planner.acknowledge(w.now, orders.Key(), "ana"))
	w.run(3*day + time.Hour)
	w.expect("payments opened! orders", "payments acknowledged orders", "payments standing orders", "payments standing orders", "payments standing orders")

	w.restart()
	w.set(breach(model.DeadLetters, orders, critical, value(2003), arrivedAt(w.now)))
	w.run(3 * time.Hour)
	contains(t, w.expect("payments worsened! orders", "payments reminder! orders")[0].Note, "arriving again")
}

func TestOneArrivalAfterAQuietHourNotifiesAndASteadyTrickleOnlyAtTenfold(t *testing.T) {
	w := newWorld(t)
	for depth := 2.0; depth <= 25; depth++ {
		w.set(breach(model.DeadLetters, orders, value(depth), arrivedAt(w.now)))
		w.run(20 * time.Minute)
	}
	equal(t, "told at", w.expect("payments opened orders", "payments worsened orders")[1].Incidents[0].Findings[0].Value, 20)
	w.run(time.Hour)
	w.set(breach(model.DeadLetters, orders, value(26), arrivedAt(w.now)))
	w.run(time.Hour)
	w.expect("payments worsened orders")
}

func TestAStandingDepthDoesNotHideANewRule(t *testing.T) {
	w := newWorld(t, reminded("payments"))
	dead := breach(model.DeadLetters, orders, critical, value(3))
	w.set(dead)
	w.run(poll)
	check(t, w.planner.acknowledge(w.now, orders.Key(), "ana"))
	w.run(5 * time.Hour)
	w.set(dead, breach(model.Stalled, orders, critical))
	w.run(40 * time.Minute)
	w.expect("payments opened! orders", "payments acknowledged orders", "payments rule-added! orders", "payments reminder! orders")
}

func TestAuditFindingsAreOneDigestAndThenOnlyChanges(t *testing.T) {
	w := newWorld(t)
	first := w.many(30, model.AutoAck, audited, critical)
	w.run(10 * time.Second)
	w.many(10, model.NotDurable, audited)
	w.many(1, model.Unowned, audited, ownedBy("platform"))
	w.run(time.Hour)
	w.expect("payments audit +40 -0", "platform audit +1 -0")

	w.blind = true
	w.restart()
	w.run(time.Hour)
	w.blind = false
	w.heal(first[0])
	w.run(5 * time.Minute)
	w.set(breach(model.AutoAck, first[0], audited))
	w.run(time.Hour)
	w.expect()

	w.many(2, model.AutoAck, audited)
	w.run(time.Minute)
	w.heal(first[:3]...)
	w.run(time.Hour)
	w.expect("payments audit +2 -0", "payments audit +0 -3")
}
