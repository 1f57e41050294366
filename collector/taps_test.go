package collector

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// tapped declares a work queue with a dead-letter queue, and plans a tap on that.
func (s *fixture) tapped(kind string) (*runner, model.ProbePlan) {
	s.declare("orders", amqp091.Table{
		"x-queue-type": kind, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead",
	})
	s.declare("dlq", amqp091.Table{"x-queue-type": kind})
	s.bind("dlq", "dlx", "dead")
	binding := model.Binding{Vhost: s.vhost, Source: "dlx", Destination: "dlq", RoutingKey: "dead"}
	plan := model.ProbePlan{Taps: []model.TapPlan{{Queue: s.id("dlq"), Bindings: []model.Binding{binding}}}}
	w := run(s.t, s.cluster)
	w.SetPlan(plan)
	return w, plan
}

func (s *fixture) permitTaps() {
	s.Permit(s.t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, `^(thumper\.tap\..*|dlx)$`)
}

func (s *fixture) taps() (names []string) {
	var queues []struct{ Name string }
	rig.Check(s.t, s.Request(http.MethodGet, rig.Path("queues", s.vhost)+"?columns=name", "", &queues))
	for _, q := range queues {
		if strings.HasPrefix(q.Name, model.TapPrefix) {
			names = append(names, q.Name)
		}
	}
	return names
}

func (s *fixture) awaitNoTap() {
	s.t.Helper()
	rig.Eventually(s.t, "the tap is gone", func() bool { return len(s.taps()) == 0 })
}

func (s *fixture) depth(queue string) int {
	return rig.Must(s.channel.QueueDeclarePassive(queue, true, false, false, false, nil))(s.t).Messages
}

func inPlace(o model.Observation) bool    { return o.Tap.Problem == nil }
func notInPlace(o model.Observation) bool { return o.Tap.Problem != nil }

func (w *runner) deaths() map[string]int64 {
	total := map[string]int64{}
	for _, o := range w.all(model.TapSource) {
		for _, d := range o.Tap.Deaths {
			total[d.Source+" "+d.Reason] += d.Count
		}
	}
	return total
}

func (w *runner) awaitDeaths(want map[string]int64) {
	w.t.Helper()
	rig.Eventually(w.t, fmt.Sprint("the tap counts ", want), func() bool { return maps.Equal(w.deaths(), want) })
}

func TestTapCountsBySourceAndReason(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newFixture(t)
		s.permitTaps()
		w, _ := s.tapped(kind)
		s.declare("slow", amqp091.Table{
			"x-queue-type": kind, "x-message-ttl": 1, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead",
		})
		w.await(model.TapSource, "the tap", inPlace)
		for _, id := range []string{"a", "a", "b", "", ""} {
			s.publish("orders", amqp091.Publishing{MessageId: id})
			rig.Check(t, s.get("orders").Reject(false))
		}
		s.publish("slow", amqp091.Publishing{MessageId: "c"})
		w.awaitDeaths(map[string]int64{"orders rejected": 4, "slow expired": 1})
		rig.Eventually(t, "the dead-letter queue has them all", func() bool { return s.depth("dlq") == 6 })

		seen := newCollector(t, s.cluster).Once(t.Context())
		equal(t, "queues without the tap", len(seen[1].Snapshot.Queues), 3)
		equal(t, "bindings without the tap's", len(seen[0].Topology.Bindings), 1)
		equal(t, "consumers without the tap's", len(seen[0].Topology.Clients.Consumers), 0)
		w.stop()
		s.awaitNoTap()
	})
}

func TestTapCountsABurstInFewReadings(t *testing.T) {
	s := newFixture(t)
	s.permitTaps()
	w, _ := s.tapped("classic")
	s.declare("burst", amqp091.Table{
		"x-message-ttl": 0, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead",
	})
	w.await(model.TapSource, "the tap", inPlace)
	for i := range 5000 {
		rig.Check(t, s.channel.Publish("", "burst", false, false, amqp091.Publishing{MessageId: fmt.Sprint(i)}))
	}
	w.awaitDeaths(map[string]int64{"burst expired": 5000})
	readings := slices.DeleteFunc(w.all(model.TapSource), func(o model.Observation) bool { return len(o.Tap.Deaths) == 0 })
	for i := 1; i < len(readings); i++ {
		equal(t, "readings are spaced", readings[i].At.Sub(readings[i-1].At) >= 50*time.Millisecond, true)
	}
	ids := readings[len(readings)-1].Tap.Deaths[0].MessageIDs
	equal(t, "the latest IDs", len(ids) <= model.MaxMessageIDs && ids[len(ids)-1] == "4999", true)
}

func TestRefusedTapNamesThePermissionsThatWork(t *testing.T) {
	s := newFixture(t)
	s.Permit(t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, `^thumper\.tap\.`)
	w, _ := s.tapped("classic")
	problem := w.await(model.TapSource, "a refusal", notInPlace).Tap.Problem
	s.awaitNoTap()
	s.runFix(problem)
	w.await(model.TapSource, "the tap", inPlace)
}

func TestTapIsRemovedWithItsPath(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*fixture, *runner){
		"queue deleted":   func(s *fixture, _ *runner) { s.delete("queues", s.vhost, "dlq") },
		"binding deleted": func(s *fixture, _ *runner) { rig.Check(s.t, s.channel.QueueUnbind("dlq", "dead", "dlx", nil)) },
		"unplanned":       func(_ *fixture, w *runner) { w.SetPlan(model.ProbePlan{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.permitTaps()
			w, _ := s.tapped("classic")
			w.await(model.TapSource, "the tap", inPlace)
			equal(t, "taps", len(s.taps()), 1)
			change(s, w)
			s.awaitNoTap()
			if name != "unplanned" {
				wantProblem(t, w.await(model.TapSource, "the reason", notInPlace).Tap.Problem, "is gone")
			}
		})
	}
}

func TestTapComesBackAndFollowsItsPlan(t *testing.T) {
	s := newFixture(t)
	s.permitTaps()
	proxy := rig.NewProxy(t, s.AMQPAddress)
	s.cluster.AMQP = []string{"amqp://" + proxy.Address}
	w, plan := s.tapped("classic")
	w.await(model.TapSource, "the tap", inPlace)
	proxy.Cut()
	w.await(model.TapSource, "its loss", notInPlace)
	w.await(model.TapSource, "its return", inPlace)

	s.Permit(t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, ".*")
	rig.Check(t, s.channel.QueueBind("dlq", "", "amq.headers", false, amqp091.Table{"x-match": "all", "tenant": 7}))
	bindings := topologyOf(t, newCollector(t, s.cluster)).Bindings
	w.SetPlan(model.ProbePlan{Taps: []model.TapPlan{{Queue: plan.Taps[0].Queue, Bindings: bindings}}})
	rig.Eventually(t, "the new binding is tapped", func() bool {
		rig.Check(t,
			s.channel.Publish("amq.headers", "", false, false, amqp091.Publishing{Headers: amqp091.Table{"tenant": 7}}))
		return w.deaths()[" unknown"] > 0
	})
	equal(t, "taps", len(s.taps()), 1)
}

func TestPolicyCannotMakeATapRefuseOrDeadLetter(t *testing.T) {
	s := newFixture(t)
	s.declare("all", nil)
	rig.Check(t, s.channel.QueueBind("all", "", "amq.fanout", false, nil))
	s.Put(t, rig.Path("policies", s.vhost, "strict"),
		`{"pattern":"^thumper",
		"definition":{"max-length":1,"overflow":"reject-publish-dlx","dead-letter-exchange":"amq.fanout"}}`)
	// Unread, as while Thumper is suspended.
	unread := model.TapPrefix + "unread"
	rig.Must(s.channel.QueueDeclare(unread, false, true, true, false, amqp.TapArguments))(t)
	for range 5 {
		s.publish(unread, amqp091.Publishing{})
	}
	equal(t, "the policy applies", s.depth(unread), 1)
	equal(t, "copies dead-lettered", s.depth("all"), 0)
}

func TestTapWithoutAnAMQPAddressSaysSo(t *testing.T) {
	_, cluster := startFakeAPI(t, 2)
	w := run(t, cluster)
	w.SetPlan(model.ProbePlan{Taps: []model.TapPlan{{Queue: model.QueueID{Vhost: "/", Name: "dlq"}}}})
	wantProblem(t, w.await(model.TapSource, "a problem", notInPlace).Tap.Problem, "no AMQP address")
}
