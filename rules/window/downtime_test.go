package window_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestABacklogEndsAsWhatEmptiedItWhileThumperWasDown(t *testing.T) {
	purge := func(s *sim.Cluster) { s.Orders.Ready = 0 }
	ttl := model.Settings{MessageTTL: model.Some(time.Hour.Milliseconds())}
	ttlToDLQ := sim.DeadLetterTo("dlx", "orders")
	ttlToDLQ.MessageTTL = ttl.MessageTTL
	for name, c := range map[string]struct {
		keys      string
		arguments model.Settings
		meanwhile func(*sim.Cluster)
		want      string
	}{
		"it is purged":     {meanwhile: purge, want: "lost 492 purged"},
		"it has a DLQ":     {arguments: ttlToDLQ, meanwhile: purge, want: "lost 492 purged"},
		"it has a TTL":     {arguments: ttl, meanwhile: purge, want: "lost 492 unknown"},
		"it may expire":    {keys: "may_lose: expired", arguments: ttl, meanwhile: purge, want: "lost 492 expired"},
		"the work is done": {meanwhile: func(s *sim.Cluster) { s.Orders.Work(492) }, want: "recovered"},
		"new work follows it": {want: "lost 492 purged", meanwhile: func(s *sim.Cluster) {
			purge(s)
			s.Orders.Publish(300)
			s.Orders.Work(300)
		}},
		"the counters are late": {want: "recovered", meanwhile: func(s *sim.Cluster) {
			s.Orders.Work(492)
			s.Orders.CountersLag = 9
		}},
		"it is dead-lettered": {keys: "max_dead_letters: off", arguments: ttlToDLQ, want: "recovered",
			meanwhile: func(s *sim.Cluster) { s.Orders.Ready, s.DLQ.Ready = 0, 492 }},
		"an AMQP 1.0 client has logged in": {want: "recovered", meanwhile: func(s *sim.Cluster) {
			s.Orders.Ready, s.Nodes[0].Logins.Value.AMQP10 = 0, 1
		}},
		"the broker restarts after the work": {want: "recovered", meanwhile: func(s *sim.Cluster) {
			s.RestartNode(0)
			s.Orders.Ready, s.Orders.Counters = 0, model.Counters{}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "max_ready: 100, max_wait: off, max_processing: off, "+c.keys).WithNodeStats()
			s.Orders.Arguments = &c.arguments
			s.RunFor(time.Minute)
			s.Orders.Publish(492)
			s.RunFor(5 * time.Minute)
			s.ExpectFiring(model.Backlog)
			s.Restart()
			c.meanwhile(s)
			rig.Want(t, "ending", endings(s), "orders: "+c.want)
		})
	}
}

func TestDeadLettersEndAsWhatRemovedThemWhileThumperWasDown(t *testing.T) {
	for want, meanwhile := range map[string]func(*sim.Cluster){
		"orders: discarded 340": func(s *sim.Cluster) { s.DLQ.Ready = 0 },
		"orders: recovered":     func(s *sim.Cluster) { s.DLQ.Work(340) },
	} {
		s := sim.New(t, "").WithNodeStats()
		s.RunFor(time.Minute)
		s.Orders.Publish(340)
		s.Orders.RejectInto(s.DLQ, 340)
		s.RunFor(2 * time.Minute)
		s.Restart()
		meanwhile(s)
		rig.Want(t, "ending", endings(s), want)
	}
}
