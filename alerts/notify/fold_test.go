package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestAnAlarmIsOneIncidentAndAffectedOwnersAreToldOnceAfterAMinute(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.MemoryAlarm, node("n1"), critical))
	w.set(breach(model.BlockedConnections, wholeCluster))
	w.many(10, model.SilentPublisher, after(10*time.Second))
	w.run(55 * time.Second)
	w.expect("platform opened! n1")
	w.run(10 * time.Minute)
	w.expect("payments affected ×11")
	w.heal(node("n1"))
	w.run(20 * time.Second)
	w.heal()
	w.run(5 * time.Minute)
	w.expect("platform resolved n1", "payments resolved n1")
}

func TestAShortAlarmTellsOnlyItsOwner(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.DiskAlarm, node("n1"), critical))
	w.set(breach(model.ConfirmLatency, orders))
	w.run(30 * time.Second)
	w.heal()
	w.run(5 * time.Minute)
	w.expect("platform opened! n1", "platform resolved n1")
}

func TestASymptomThatOutlivesItsCauseIsToldOnItsOwn(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.MemoryAlarm, node("n1"), critical))
	w.set(breach(model.SilentPublisher, orders))
	w.run(30 * time.Second)
	w.heal(node("n1"))
	w.run(2 * time.Minute)
	w.expect("platform opened! n1", "payments opened orders", "platform resolved n1")
}

func TestWhatACauseDoesNotExplainIsNotFolded(t *testing.T) {
	for name, findings := range map[string][]model.Finding{
		"a queue on another node":  {breach(model.Stalled, orders, hostedOn("n2"))},
		"a rule of another kind":   {breach(model.DeadLetters, orders, hostedOn("n1"))},
		"a symptom beside another": {breach(model.QueueDown, orders, hostedOn("n1")), breach(model.DeadLetters, orders)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(breach(model.NodeDown, node("n1")))
			w.set(findings...)
			w.run(poll)
			w.expect("payments opened orders", "platform opened n1")
		})
	}
}

func TestABreachThatBeganWellBeforeTheCauseIsNotItsSymptom(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.SilentPublisher, orders, after(3*time.Minute)))
	w.run(2 * time.Minute)
	w.set(breach(model.MemoryAlarm, node("n1"), critical))
	w.run(2 * time.Minute)
	w.expect("platform opened! n1", "payments opened orders")
}

func TestAPendingNodeDownFiresOnceItHasDoneHarm(t *testing.T) {
	w := newWorld(t, owner("payments", model.SlackChannel, model.PagerDuty))
	w.set(breach(model.NodeDown, node("n1"), after(10*time.Minute)))
	w.run(20 * time.Second)
	w.expect()
	w.set(breach(model.QueueDown, orders, critical, hostedOn("n1")))
	w.run(poll)
	w.expect("platform opened n1")
	w.run(time.Minute)
	page := w.expect("payments/pagerduty opened! n1", "payments affected! n1 orders")[0].Incidents[0]
	equal(t, "the page's severity", page.Severity, model.Critical)
	equal(t, "the page's owner", page.Findings[0].Owner, "payments")
}

func TestAnOwnersCriticalSymptomRaisesItsOwnWarning(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.NodeDown, node("n1")))
	w.set(breach(model.QueueDown, orders, critical, ownedBy("platform"), hostedOn("n1")))
	w.run(2 * time.Minute)
	w.expect("platform opened n1", "platform worsened! n1")
}

func TestLostNodesShareOneMessage(t *testing.T) {
	t.Run("with a partition", func(t *testing.T) {
		w := newWorld(t)
		w.set(breach(model.Partition, wholeCluster, critical, after(30*time.Second)))
		w.set(breach(model.NodeDown, node("n2"), critical))
		w.set(breach(model.NodeDown, node("n3"), after(10*time.Minute)))
		w.set(breach(model.QueueDown, orders, hostedOn("n3")))
		w.run(15 * time.Minute)
		w.expect("platform opened! prod", "payments affected prod orders")
	})
	t.Run("with a lost majority", func(t *testing.T) {
		w := newWorld(t)
		w.set(breach(model.NodeDown, node("n2"), after(10*time.Minute)))
		w.run(5 * time.Minute)
		w.set(breach(model.NodeDown, node("n2"), critical))
		w.set(breach(model.NodeDown, node("n3"), critical))
		w.run(15 * time.Minute)
		w.heal()
		w.run(5 * time.Minute)
		w.expect("platform opened! n2", "platform resolved n2")
	})
}
