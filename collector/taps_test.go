package collector

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// tapped declares a work queue with a dead-letter queue, and plans a tap on that.
func (s *shop) tapped(kind string) (*watch, model.ProbePlan) {
	s.declare("orders", amqp.Table{"x-queue-type": kind, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead"})
	s.declare("dlq", amqp.Table{"x-queue-type": kind})
	s.bind("dlq", "dlx", "dead")
	binding := model.Binding{Vhost: s.vhost, Source: "dlx", Destination: "dlq", RoutingKey: "dead"}
	plan := model.ProbePlan{Taps: []model.TapPlan{{Queue: s.id("dlq"), Bindings: []model.Binding{binding}}}}
	w := run(s.t, s.cluster)
	w.SetPlan(plan)
	return w, plan
}

func (s *shop) permitTaps() {
	s.Permit(s.t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, `^(thumper\.tap\..*|dlx)$`)
}

func (s *shop) taps() (names []string) {
	var queues []struct{ Name string }
	rig.Check(s.t, s.Request(http.MethodGet, rig.Path("queues", s.vhost)+"?columns=name", "", &queues))
	for _, q := range queues {
		if isTap(q.Name) {
			names = append(names, q.Name)
		}
	}
	return names
}

func (s *shop) awaitNoTap() {
	s.t.Helper()
	rig.Eventually(s.t, "the tap is gone", func() bool { return len(s.taps()) == 0 })
}

func (s *shop) depth(queue string) int {
	return rig.Must(s.channel.QueueDeclarePassive(queue, true, false, false, false, nil))(s.t).Messages
}

func inPlace(o model.Observation) bool    { return o.Tap.Problem == nil }
func notInPlace(o model.Observation) bool { return o.Tap.Problem != nil }

func (w *watch) deaths() map[string]int64 {
	total := map[string]int64{}
	for _, o := range w.all(model.TapSource) {
		for _, d := range o.Tap.Deaths {
			total[d.Source+" "+d.Reason] += d.Count
		}
	}
	return total
}

func (w *watch) awaitDeaths(want map[string]int64) {
	w.t.Helper()
	rig.Eventually(w.t, fmt.Sprint("the tap counts ", want), func() bool { return maps.Equal(w.deaths(), want) })
}

func TestTapCountsBySourceAndReason(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newShop(t)
		s.permitTaps()
		w, _ := s.tapped(kind)
		s.declare("slow", amqp.Table{"x-queue-type": kind, "x-message-ttl": 1, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead"})
		w.await(model.TapSource, "the tap", inPlace)
		for _, id := range []string{"a", "a", "b", "", ""} {
			s.publish("orders", amqp.Publishing{MessageId: id})
			rig.Check(t, s.get("orders").Reject(false))
		}
		s.publish("slow", amqp.Publishing{MessageId: "c"})
		w.awaitDeaths(map[string]int64{"orders rejected": 4, "slow expired": 1})
		rig.Eventually(t, "the dead-letter queue has them all", func() bool { return s.depth("dlq") == 6 })

		seen := newCollector(t, s.cluster).Once(t.Context())
		equal(t, "the tap shows in the estate", len(seen[1].Snapshot.Queues) != 3 || len(seen[0].Topology.Bindings) != 1 || len(seen[0].Topology.Clients.Consumers) > 0, false)
		w.stop()
		s.awaitNoTap()
	})
}

func TestTapCountsAFloodInFewReadings(t *testing.T) {
	s := newShop(t)
	s.permitTaps()
	w, _ := s.tapped("classic")
	s.declare("flood", amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead"})
	w.await(model.TapSource, "the tap", inPlace)
	for i := range 5000 {
		rig.Check(t, s.channel.Publish("", "flood", false, false, amqp.Publishing{MessageId: fmt.Sprint(i)}))
	}
	w.awaitDeaths(map[string]int64{"flood expired": 5000})
	readings := slices.DeleteFunc(w.all(model.TapSource), func(o model.Observation) bool { return len(o.Tap.Deaths) == 0 })
	for i := 1; i < len(readings); i++ {
		equal(t, "readings are spaced", readings[i].At.Sub(readings[i-1].At) >= tapBatch, true)
	}
	ids := readings[len(readings)-1].Tap.Deaths[0].MessageIDs
	equal(t, "the latest IDs", len(ids) <= mostMessageIDs && ids[len(ids)-1] == "4999", true)
}

func TestRefusedTapNamesThePermissionsThatWork(t *testing.T) {
	s := newShop(t)
	s.Permit(t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, `^thumper\.tap\.`)
	w, _ := s.tapped("classic")
	problem := w.await(model.TapSource, "a refusal", notInPlace).Tap.Problem
	wantProblem(t, problem, s.cluster.Username+` '^thumper\.tap\.' '^thumper\.tap\.' '^(thumper\.tap\..*|dlx)$'`)
	s.awaitNoTap()
	s.permitTaps()
	w.await(model.TapSource, "the tap", inPlace)
}

func TestTapGoesWithItsPath(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*shop, *watch){
		"queue deleted":   func(s *shop, _ *watch) { s.delete("queues", s.vhost, "dlq") },
		"binding deleted": func(s *shop, _ *watch) { rig.Check(s.t, s.channel.QueueUnbind("dlq", "dead", "dlx", nil)) },
		"unplanned":       func(_ *shop, w *watch) { w.SetPlan(model.ProbePlan{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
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
	s := newShop(t)
	s.permitTaps()
	proxy := rig.NewProxy(t, s.AMQPAddress)
	s.cluster.AMQP = []string{"amqp://" + proxy.Address}
	w, plan := s.tapped("classic")
	w.await(model.TapSource, "the tap", inPlace)
	proxy.Cut()
	w.await(model.TapSource, "its loss", notInPlace)
	w.await(model.TapSource, "its return", inPlace)

	s.Permit(t, s.cluster.Username, s.vhost, `^thumper\.tap\.`, `^thumper\.tap\.`, ".*")
	rig.Check(t, s.channel.QueueBind("dlq", "", "amq.headers", false, amqp.Table{"x-match": "all", "tenant": 7}))
	bindings := topologyOf(t, newCollector(t, s.cluster)).Bindings
	w.SetPlan(model.ProbePlan{Taps: []model.TapPlan{{Queue: plan.Taps[0].Queue, Bindings: bindings}}})
	rig.Eventually(t, "the new binding is tapped", func() bool {
		rig.Check(t, s.channel.Publish("amq.headers", "", false, false, amqp.Publishing{Headers: amqp.Table{"tenant": 7}}))
		return w.deaths()[" unknown"] > 0
	})
	equal(t, "taps", len(s.taps()), 1)
}

func TestPolicyCannotMakeATapRefuseOrDeadLetter(t *testing.T) {
	s := newShop(t)
	s.declare("catch-all", nil)
	rig.Check(t, s.channel.QueueBind("catch-all", "", "amq.fanout", false, nil))
	s.Put(t, rig.Path("policies", s.vhost, "harsh"),
		`{"pattern":"^thumper","definition":{"max-length":1,"overflow":"reject-publish-dlx","dead-letter-exchange":"amq.fanout"}}`)
	// Unread, as while Thumper is suspended.
	unread := model.TapPrefix + "unread"
	rig.Must(s.channel.QueueDeclare(unread, false, true, true, false, tapArguments))(t)
	for range 5 {
		s.publish(unread, amqp.Publishing{})
	}
	equal(t, "the policy applies", s.depth(unread), 1)
	equal(t, "copies dead-lettered", s.depth("catch-all"), 0)
}

func TestTapWithoutAnAMQPAddressSaysSo(t *testing.T) {
	_, cluster := fake(t, 2)
	w := run(t, cluster)
	w.SetPlan(model.ProbePlan{Taps: []model.TapPlan{{Queue: model.QueueID{Vhost: "/", Name: "dlq"}}}})
	wantProblem(t, w.await(model.TapSource, "a problem", notInPlace).Tap.Problem, "no AMQP address")
}

func TestOnlyTheLatestDeathCounts(t *testing.T) {
	death := func(queue, reason any) amqp.Table { return amqp.Table{"queue": queue, "reason": reason} }
	for want, history := range map[string]any{
		"orders rejected": []any{death("orders", "rejected"), death("retry", "expired")},
		"orders unknown":  []any{death("orders", "made up")},
		" maxlen":         []any{death(strings.Repeat("x", 300), "maxlen")},
		" unknown":        []any{"text"},
	} {
		source, reason := lastDeath(amqp.Table{"x-death": history})
		equal(t, "death", source+" "+reason, want)
	}
}

func TestRememberedIDsAreBounded(t *testing.T) {
	recent, now := &newTally(model.QueueID{}).recent, time.Now()
	for i := range 5 * rememberIDs {
		recent.repeats("q", fmt.Sprint(i), now)
	}
	equal(t, "bounded", len(recent.young)+len(recent.old) <= 2*rememberIDs, true)
	latest := fmt.Sprint(4 * rememberIDs)
	equal(t, "a recent ID repeats", recent.repeats("q", latest, now), true)
	equal(t, "from another queue it does not", recent.repeats("other", latest, now), false)
	equal(t, "nor the next day", recent.repeats("q", latest, now.Add(24*time.Hour)), false)
}
