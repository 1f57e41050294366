package collector

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func (w *runner) awaitProbe(queue model.QueueID, ready int64) model.Observation {
	w.t.Helper()
	return w.await(model.ProbeSource, fmt.Sprint(queue.Name, " probed at ", ready), func(o model.Observation) bool {
		return slices.Contains(o.Probes, model.Probe{Queue: queue, Ready: ready})
	})
}

func TestProbesSurviveADeletedQueue(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newFixture(t)
		arguments := amqp091.Table{"x-queue-type": kind}
		s.declare("a/b", arguments)
		s.declare("주문", arguments)
		w := run(t, s.cluster)
		w.SetPlan(model.ProbePlan{Probes: []model.QueueID{s.id("a/b"), s.id("never declared"), s.id("주문")}})
		equal(t, "period", w.awaitProbe(s.id("a/b"), 0).Period, 250*time.Millisecond)

		s.delete("queues", s.vhost, "a/b")
		for ready := range int64(3) {
			s.publish("주문", amqp091.Publishing{})
			w.awaitProbe(s.id("주문"), ready+1)
		}
		s.declare("a/b", arguments)
		s.publish("a/b", amqp091.Publishing{})
		w.awaitProbe(s.id("a/b"), 1)
		equal(t, "problems", slices.ContainsFunc(w.all(model.ProbeSource), failed), false)
	})
}

func TestProbesFailOverAndSayWhenNoNodeIsLeft(t *testing.T) {
	s := newFixture(t)
	s.declare("orders", nil)
	first, second := rig.NewProxy(t, s.AMQPAddress), rig.NewProxy(t, s.AMQPAddress)
	s.cluster.AMQP = []string{"amqp://" + first.Address, "amqp://" + second.Address}
	w := run(t, s.cluster)
	w.SetPlan(model.ProbePlan{Probes: []model.QueueID{s.id("orders")}})
	w.awaitProbe(s.id("orders"), 0)

	first.Refuse(true)
	s.publish("orders", amqp091.Publishing{})
	w.awaitProbe(s.id("orders"), 1)

	second.Refuse(true)
	wantProblem(t, w.await(model.ProbeSource, "a problem", failed).Problem, "cannot connect")
	first.Refuse(false)
	w.awaitProbe(s.id("orders"), 1)
}

func TestHungQueuesDelayNoOtherProbe(t *testing.T) {
	s := newFixture(t)
	s.declare("healthy", nil)
	plan := model.ProbePlan{Probes: []model.QueueID{s.id("healthy")}}
	const probeChannels = 32
	for i := range probeChannels + 3 {
		s.declare(fmt.Sprint("hung", i), nil)
		plan.Probes = append(plan.Probes, s.id(fmt.Sprint("hung", i)))
	}
	w := run(t, s.cluster)
	w.SetPlan(plan)
	w.awaitProbe(s.id("healthy"), 0)
	s.setHung(true)
	defer s.setHung(false)
	// Long enough for every channel to be stuck, if the connection were not replaced.
	hung := time.Now().Add(time.Second)
	w.await(model.ProbeSource, "a later probe", func(o model.Observation) bool {
		return o.At.After(hung) && len(o.Probes) > 0
	})
	s.publish("healthy", amqp091.Publishing{})
	w.awaitProbe(s.id("healthy"), 1)
}

func TestProbePeriodStretchesPast200ProbesASecond(t *testing.T) {
	s := newFixture(t)
	s.declare("orders", nil)
	w := run(t, s.cluster)
	w.SetPlan(model.ProbePlan{Probes: slices.Repeat([]model.QueueID{s.id("orders")}, 400)})
	equal(t, "period", w.awaitProbe(s.id("orders"), 0).Period, 2*time.Second)
}

func TestProbesReportNoProblemOnceThePlanIsEmpty(t *testing.T) {
	t.Parallel()
	_, cluster := startFakeAPI(t, 10)
	cluster.AMQP = []string{"amqp://" + rig.Loopback(rig.FreePort())}
	w := run(t, cluster)
	w.SetPlan(model.ProbePlan{Probes: []model.QueueID{{Vhost: "/", Name: "orders"}}})
	period := w.await(model.ProbeSource, "a problem", failed).Period
	w.SetPlan(model.ProbePlan{})
	rig.Eventually(t, "the probes report nothing", func() bool {
		before := len(w.all(model.ProbeSource))
		time.Sleep(4 * period)
		return len(w.all(model.ProbeSource)) == before
	})
}
