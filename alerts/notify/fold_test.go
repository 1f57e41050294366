package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestAnAlarmIsOneIncidentAndAffectedOwnersAreNotifiedOnceAfterAMinute(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.MemoryAlarm, node("n1"), critical))
	e.set(breach(model.BlockedConnections, wholeCluster))
	e.addQueues(10, model.SilentPublisher, after(10*time.Second))
	e.run(55 * time.Second)
	e.expect("platform opened! n1")
	e.run(10 * time.Minute)
	e.expect("payments affected ×11")
	e.recover(node("n1"))
	e.run(20 * time.Second)
	e.recover()
	e.run(5 * time.Minute)
	e.expect("platform resolved n1", "payments resolved n1")
}

func TestAShortAlarmNotifiesOnlyItsOwner(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.DiskAlarm, node("n1"), critical))
	e.set(breach(model.ConfirmLatency, orders))
	e.run(30 * time.Second)
	e.recover()
	e.run(5 * time.Minute)
	e.expect("platform opened! n1", "platform resolved n1")
}

func TestASymptomThatOutlivesItsCauseGetsItsOwnPost(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.MemoryAlarm, node("n1"), critical))
	e.set(breach(model.SilentPublisher, orders))
	e.run(30 * time.Second)
	e.recover(node("n1"))
	e.run(2 * time.Minute)
	e.expect("platform opened! n1", "payments opened orders", "platform resolved n1")
}

func TestWhatACauseDoesNotExplainIsNotFolded(t *testing.T) {
	for name, findings := range map[string][]model.Finding{
		"a queue on another node":  {breach(model.Stalled, orders, hostedOn("n2"))},
		"a rule of another kind":   {breach(model.DeadLetters, orders, hostedOn("n1"))},
		"a symptom beside another": {breach(model.QueueDown, orders, hostedOn("n1")), breach(model.DeadLetters, orders)},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.set(breach(model.NodeDown, node("n1")))
			e.set(findings...)
			e.run(poll)
			e.expect("payments opened orders", "platform opened n1")
		})
	}
}

func TestABreachThatBeganWellBeforeTheCauseIsNotItsSymptom(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.SilentPublisher, orders, after(3*time.Minute)))
	e.run(2 * time.Minute)
	e.set(breach(model.MemoryAlarm, node("n1"), critical))
	e.run(2 * time.Minute)
	e.expect("platform opened! n1", "payments opened orders")
}

func TestAPendingNodeDownFiresOnceItHasASymptom(t *testing.T) {
	e := newEnv(t, owner("payments", model.SlackChannel, model.PagerDuty))
	e.set(breach(model.NodeDown, node("n1"), after(10*time.Minute)))
	e.run(20 * time.Second)
	e.expect()
	e.set(breach(model.QueueDown, orders, critical, hostedOn("n1")))
	e.run(poll)
	e.expect("platform opened n1")
	e.run(time.Minute)
	page := e.expect("payments/pagerduty opened n1", "payments affected! n1 orders")[0].Incidents[0]
	equal(t, "the page's severity", page.Severity, model.Critical)
	equal(t, "the page's owner", page.Findings[0].Owner, "payments")
}

func TestAnOwnersCriticalSymptomRaisesItsOwnWarning(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.NodeDown, node("n1")))
	e.set(breach(model.QueueDown, orders, critical, ownedBy("platform"), hostedOn("n1")))
	e.run(2 * time.Minute)
	e.expect("platform opened n1", "platform worsened! n1")
}

func TestLostNodesShareOneMessage(t *testing.T) {
	t.Run("with a partition", func(t *testing.T) {
		e := newEnv(t)
		e.set(breach(model.Partition, wholeCluster, critical, after(30*time.Second)))
		e.set(breach(model.NodeDown, node("n2"), critical))
		e.set(breach(model.NodeDown, node("n3"), after(10*time.Minute)))
		e.set(breach(model.QueueDown, orders, hostedOn("n3")))
		e.run(15 * time.Minute)
		e.expect("platform opened! prod", "payments affected prod orders")
	})
	t.Run("with a lost majority", func(t *testing.T) {
		e := newEnv(t)
		e.set(breach(model.NodeDown, node("n2"), after(10*time.Minute)))
		e.run(5 * time.Minute)
		e.set(breach(model.NodeDown, node("n2"), critical))
		e.set(breach(model.NodeDown, node("n3"), critical))
		e.run(15 * time.Minute)
		e.recover()
		e.run(5 * time.Minute)
		e.expect("platform opened! n2", "platform resolved n2")
	})
}

func TestEachOwnerOfAFoldedIncidentAcknowledgesIsRemindedAndEscalatesAlone(t *testing.T) {
	payments := escalating()
	payments.Receivers = append(payments.Receivers, receiverAt(model.PagerDuty, "key"))
	e := newEnv(t, payments, reminded("platform"))
	e.set(breach(model.NodeDown, node("n1"), critical))
	e.set(breach(model.QueueDown, orders, critical, hostedOn("n1")))
	e.run(2 * time.Minute)
	e.expect("platform opened! n1", "payments/pagerduty opened n1", "payments affected! n1 orders")

	check(t, e.acknowledge(node("n1"), "ana"))
	e.run(50 * time.Minute)
	e.expect("platform acknowledged n1", "payments reminder! n1 orders", "search escalated! n1 orders")

	check(t, e.planner.acknowledge(e.now, node("n1").Key(), "payments", "bo", ""))
	e.run(time.Hour)
	e.expect("payments/pagerduty refreshed n1", "payments acknowledged n1 orders", "search acknowledged n1 orders")
}
