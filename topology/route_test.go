package topology_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

type fixture = topologytest.Fixture

// withDLX has a work queue that is bound with key to an exchange of type in, and dead-letters to one of type dlx.
func withDLX(in, key, dlx string) *fixture {
	s := topologytest.New()
	s.Exchange("in", in)
	s.Exchange("dlx", dlx)
	s.BoundQueue("in", key, "work", "x-dead-letter-exchange=dlx")
	return s
}

func TestDeadLettersKeepTheKeyTheyCameWith(t *testing.T) {
	for _, c := range []struct {
		in, key, dlx, binding string
		want                  model.Reach
	}{
		{"direct", "a", "direct", "a", model.ReachAlways},
		{"direct", "a", "direct", "work", model.ReachNever},
		{"direct", "a.*", "topic", "a.b", model.ReachNever},
		{"topic", "a.*", "direct", "a.*", model.ReachSomeKeys},
		{"topic", "a.*", "direct", "b.c", model.ReachNever},
		{"topic", "a.*", "topic", "a.#", model.ReachAlways},
		{"topic", "a.#", "topic", "a.*", model.ReachSomeKeys},
		{"topic", "a.#", "topic", "#.z", model.ReachSomeKeys},
		{"topic", "a.#", "topic", "b.#", model.ReachNever},
		{"fanout", "", "topic", "#", model.ReachAlways},
		{"fanout", "", "direct", "", model.ReachSomeKeys},
		{"fanout", "", "fanout", "x", model.ReachAlways},
		{"direct", "a", "headers", "", model.ReachAlways},
		{"direct", "a", "x-random", "a", model.ReachUnknown},
	} {
		s := withDLX(c.in, c.key, c.dlx)
		s.BoundQueue("dlx", c.binding, "end")
		equal(t, fmt.Sprint(c), s.Profile("work").DeadLetterRoute.Reach, c.want)
	}
}

func TestRoutesAreDrawnHopByHop(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture)
		reach  model.Reach
		want   string
	}{
		"the DLX is missing": {func(s *fixture) { s.Topology.Exchanges = s.Topology.Exchanges[:1] }, model.ReachNever, `
			→ exchange dlx ✗ the exchange does not exist`},
		"no binding matches": {func(s *fixture) { s.BoundQueue("dlx", "b", "end") }, model.ReachNever, `
			→ exchange dlx (direct), key "a" ✗ no binding matches key "a"`},
		"one of two keys is lost": {func(s *fixture) {
			s.BoundQueue("dlx", "a", "end")
			s.Bind("in", "b", "work")
		}, model.ReachSomeKeys, `
			→ exchange dlx (direct) ✗ no binding matches key "b"
			  → queue end, key "a"`},
		"the DLQ went after its binding was read": {func(s *fixture) { s.Bind("dlx", "a", "end") }, model.ReachNever, `
			→ exchange dlx (direct), key "a" ✗ no binding matches key "a"
			  → queue end, key "a" ✗ the queue does not exist`},
		"a tap is no route": {func(s *fixture) { s.BoundQueue("dlx", "a", model.TapPrefix+"1") }, model.ReachNever, `
			→ exchange dlx (direct), key "a" ✗ nothing is bound to it`},
		"a replay brings no new keys": {func(s *fixture) {
			s.BoundQueue("dlx", "a", "end")
			s.Exchange(model.OwnPrefix+"dlq.1", "fanout").AutoDelete = true
			s.Bind(model.OwnPrefix+"dlq.1", "", "work")
		}, model.ReachAlways, `
			→ exchange dlx (direct), key "a"
			  → queue end, key "a"`},
		"a retry by the default exchange changes the key": {func(s *fixture) {
			s.BoundQueue("dlx", "a", "pause", "x-message-ttl=1 x-dead-letter-exchange= x-dead-letter-routing-key=work")
		}, model.ReachSomeKeys, `
			→ exchange dlx (direct) ✗ no binding matches key "work"
			  → queue pause, key "a"`},
		"a policy names an alternate exchange": {func(s *fixture) {
			s.Policy("ae", "^dlx$", 0, "alternate-exchange=amq.fanout")
			s.BoundQueue("amq.fanout", "", "e\x1b[2Jnd")
		}, model.ReachAlways, `
			→ exchange dlx (direct), key "a"
			  → exchange amq.fanout (fanout), as the alternate exchange
			    → queue e\x1b[2Jnd`},
		"exchanges in a ring": {func(s *fixture) {
			s.BindExchange("dlx", "a", "amq.topic")
			s.BindExchange("amq.topic", "#", "dlx")
		}, model.ReachNever, `
			→ exchange dlx (direct), key "a"
			  → exchange amq.topic (topic), key "a" ✗ its bindings only lead back`},
		"headers decide": {func(s *fixture) {
			s.BindExchange("dlx", "a", "amq.headers")
			s.Queue("end")
			s.Bind("amq.headers", "", "end", "kind=x")
		}, model.ReachUnknown, `
			→ exchange dlx (direct), key "a"
			  → exchange amq.headers (headers), key "a" ? it depends on each message's headers
			    → queue end`},
		"the topology is not read yet": {func(s *fixture) { s.Topology = nil }, model.ReachUnknown, `
			→ exchange dlx ? its bindings have not been read yet`},
		"a new DLQ is not read yet": {func(s *fixture) {
			s.Queue("work.dlq")
			s.Topology.Seen = map[model.QueueID]struct{}{s.ID("work"): {}}
		}, model.ReachUnknown, `
			→ exchange dlx ? the bindings of a new dead-letter queue have not been read yet`},
	} {
		s := withDLX("direct", "a", "direct")
		c.change(s)
		route := s.Profile("work").DeadLetterRoute
		equal(t, name, route.Reach, c.reach)
		equal(t, name, topology.Draw(route), strings.Split(c.want, "\n\t\t\t")[1:])
	}
}

func TestAnAlternateExchangeTakesTheKeysThatNoBindingDoes(t *testing.T) {
	s := withDLX("fanout", "", "direct")
	s.BoundQueue("dlx", "a", "end")
	s.Policy("ae", "^dlx$", 0, "alternate-exchange=amq.fanout")
	equal(t, "with nothing behind it", s.Profile("work").DeadLetterRoute.Reach, model.ReachSomeKeys)
	s.BoundQueue("amq.fanout", "", "rest")
	equal(t, "with a queue behind it", s.Profile("work").DeadLetterRoute.Reach, model.ReachAlways)
}

func TestAQueueWithNoBindingGetsMessagesUnderItsName(t *testing.T) {
	s := topologytest.New()
	s.Queue("work", "x-dead-letter-exchange=amq.direct")
	s.BoundQueue("amq.direct", "work", "end")
	equal(t, "queues", namesOf(s.Profile("work").DeadLetterRoute.Queues), []string{"end"})
}

func TestALongRouteIsCutShortButShowsWhereItBreaks(t *testing.T) {
	s := withDLX("direct", "a", "fanout")
	for i := range 100 {
		s.BoundQueue("dlx", "", fmt.Sprint("end", i))
	}
	s.BindExchange("dlx", "", "amq.direct")
	lines := topology.Draw(s.Profile("work").DeadLetterRoute)
	equal(t, "the end", lines[40:], []string{"  → exchange amq.direct (direct) ✗ nothing is bound to it",
		"  and 61 more hops"})
}

// topicMatches is the rule itself, with no index.
func topicMatches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicMatches(pattern[1:], key) || len(key) > 0 && topicMatches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicMatches(pattern[1:], key[1:])
}

// FuzzTopicRoutes checks that no key which can enter a queue contradicts its route.
func FuzzTopicRoutes(f *testing.F) {
	patterns := []string{"", "a", "*", "#", "a.*", "#.b", "*.#", "#.a.#", "a..b", "*.*.#"}
	for _, entry := range patterns {
		for _, binding := range patterns {
			for _, key := range []string{"", "a.b", "c.a.b"} {
				f.Add(entry, binding, key)
			}
		}
	}
	f.Fuzz(func(t *testing.T, entry, binding, key string) {
		words := func(text string) []string {
			return strings.Split(text, ".")[:min(len(text)*2, strings.Count(text, ".")+1)]
		}
		if len(entry) > 20 || len(binding) > 20 || len(key) > 20 || !topicMatches(words(entry), words(key)) {
			return
		}
		s := withDLX("topic", entry, "topic")
		s.BoundQueue("dlx", binding, "end")
		inventory, arrives := s.Resolve(), topicMatches(words(binding), words(key))
		reach := inventory.Profile(s.ID("work")).DeadLetterRoute.Reach
		if reach == model.ReachAlways && !arrives || reach == model.ReachNever && arrives {
			t.Errorf("the route is %q, but arrival is %v", reach, arrives)
		}
		exact := inventory.Router.Route(model.ExchangeID{Vhost: "/", Name: "dlx"}, model.Some(key))
		equal(t, "arrival of the one key", exact.Reach == model.ReachAlways, arrives)
	})
}
