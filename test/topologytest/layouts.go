package topologytest

import (
	"fmt"
	"regexp"

	"github.com/thumper/thumper/model"
)

// Layout is a kind of large cluster.
type Layout struct {
	Name string
	// add adds the i-th group of queues, under a name that one team's contract covers.
	add func(s *Fixture, i int, name string)
}

// Build returns about n queues, under a tenth as many contracts, up to 1,000.
func (layout Layout) Build(n int) *Fixture {
	s, teams := New(), min(n/10, 1000)
	s.Exchange("events", "topic")
	s.Exchange("all", "fanout")
	for _, kind := range []string{"direct", "topic", "fanout"} {
		s.Exchange(kind+".x", kind)
	}
	for i := range teams {
		team, tier := fmt.Sprintf("team%d", i), model.StandardTier
		if i%10 == 0 {
			tier = model.CriticalTier
		}
		glob := fmt.Sprintf([]string{"acme.%s.*", "acme.%s.*", "*.%s.*"}[i%3], team)
		s.Contract(team, tier, model.Glob(glob)).Tap = i%20 == 0
	}
	for i := 0; len(s.Queues) < n; i++ {
		layout.add(s, i, fmt.Sprintf("acme.team%d.job%d", i%teams, i))
	}
	return s
}

// Layouts start with a typical cluster. The others would take quadratic time in a naive implementation.
var Layouts = []Layout{
	{"typical", func(s *Fixture, i int, name string) {
		s.BoundQueue("events", name+".*", name,
			"x-queue-type=quorum x-dead-letter-exchange=direct.x x-dead-letter-routing-key="+name)
		s.BoundQueue("direct.x", name, name+".dlq")
		if i%2 == 0 {
			s.Queue(name+".retry", "x-message-ttl=5000 x-dead-letter-exchange= x-dead-letter-routing-key="+name)
		}
		s.Topology.Clients.Consumers = append(s.Topology.Clients.Consumers,
			model.Consumer{Queue: s.ID(name), AckRequired: model.Some(true), Prefetch: model.Some[int64](10)})
	}},
	{"uncovered", func(s *Fixture, i int, _ string) { s.Queue(fmt.Sprintf("legacy-%d", i)) }},
	{"one DLQ for all", func(s *Fixture, i int, name string) {
		if i == 0 {
			s.BoundQueue("topic.x", "#", "graveyard")
			s.Policy("dlx", "^acme", 0, "dead-letter-exchange=topic.x")
		}
		s.BoundQueue("events", name, name)
	}},
	{"patterns into a topic DLX", func(s *Fixture, _ int, name string) {
		s.BoundQueue("events", name+".#", name, "x-dead-letter-exchange=topic.x")
		s.BoundQueue("topic.x", name+".#", name+".dlq")
	}},
	{"every DLQ on one fanout", func(s *Fixture, _ int, name string) {
		s.BoundQueue("events", name, name, "x-dead-letter-exchange=fanout.x")
		s.BoundQueue("fanout.x", "", name+".dlq")
	}},
	{"any key into a direct DLX", func(s *Fixture, _ int, name string) {
		s.BoundQueue("all", "", name, "x-dead-letter-exchange=direct.x")
		s.BoundQueue("direct.x", name, name+".dlq")
	}},
	{"all patterns overlap", func(s *Fixture, i int, name string) {
		s.BoundQueue("events", fmt.Sprintf("*.e%d", i), name, "x-dead-letter-exchange=topic.x")
		s.BoundQueue("topic.x", fmt.Sprintf("s%d.#", i), name+".dlq")
	}},
	{"a command for each queue", func(s *Fixture, i int, name string) {
		if i == 0 {
			s.Policy("limits", "^acme", 0, "message-ttl=86400000 max-length=100000")
		}
		s.BoundQueue("events", name, name)
		s.Queue(name + ".dlq")
	}},
	{"a policy for each queue", func(s *Fixture, _ int, name string) {
		s.Policy(name, "^"+regexp.QuoteMeta(name)+"$", 0, "dead-letter-exchange= dead-letter-routing-key="+name+".dlq")
		s.Queue(name)
		s.Queue(name + ".dlq")
	}},
}
