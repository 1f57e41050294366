package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestNoConfirms(t *testing.T) {
	publish := func(s *env, confirms bool, exchanges ...string) {
		s.Queues[0].Stats.Counters.Value.Published += 10
		s.Topology.Clients.Channels = append(s.Topology.Clients.Channels, model.Channel{
			Name: "ch", Vhost: "/", Confirm: model.Some(confirms), Counters: model.Some(model.Counters{Published: 10}),
			Exchanges: exchanges,
		})
	}
	runCases(t, model.NoConfirms, []testCase{
		{"every publisher confirms", func(s *env) { publish(s, true); s.consume("work", true, 1, 0) }, ok},
		{"none does", func(s *env) { publish(s, false) }, "no publisher in its vhost uses confirms"},
		{"none needs to", func(s *env) { publish(s, false); s.contract.Publish = model.PublishFireAndForget }, ok},
		{"a transaction is as good", func(s *env) { publish(s, false); s.Topology.Clients.Channels[0].Tx = true }, ok},
		{"some do, and who publishes to the queue is not known", func(s *env) {
			publish(s, false)
			publish(s, true)
		}, unknown},
		{"the unconfirmed one may publish to another queue", func(s *env) {
			publish(s, false)
			s.Queue("logs").Stats.Counters.Value.Published = 10
		}, unknown},
		{"detailed rates tie it to the queue", func(s *env) { publish(s, false, "in"); publish(s, true) }, "from channel ch"},
		{"an app reports unconfirmed publishes", func(s *env) {
			publish(s, true)
			s.app("job").Unconfirmed = 1
		}, "from checkout"},
		{"an app reports only confirmed publishes", func(s *env) { publish(s, false); publish(s, true); s.app("job") }, ok},
		{"its publishers have left", func(s *env) { s.Queues[0].Stats.Counters.Value.Published = 1 }, unknown},
		{"channels cannot be seen", func(s *env) { s.Topology.Clients = nil }, unknown},
	})
}
