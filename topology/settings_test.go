package topology_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

const quorum = "x-queue-type=quorum "

var v3 = model.Version{Major: 3, Minor: 13}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEffectiveSettings(t *testing.T) {
	for _, c := range []struct {
		name                              string
		version                           model.Version
		arguments, policy, operator, want string
	}{
		{name: "an argument wins the exchange and leaves the key to the policy", arguments: "x-dead-letter-exchange=a",
			policy: "dead-letter-exchange=b dead-letter-routing-key=k",
			want:   "dead-letter-exchange=a dead-letter-routing-key=k"},
		{name: "the default exchange as an argument is not an absent one", arguments: "x-dead-letter-exchange=",
			policy: "dead-letter-exchange=b", want: "dead-letter-exchange="},
		{name: "the lowest limit wins", arguments: "x-message-ttl=5 x-max-length=9 x-expires=9",
			policy:   "message-ttl=7 max-length=3 expires=8",
			operator: "message-ttl=6 expires=2", want: "message-ttl=5 max-length=3 expires=2"},
		{name: "classic overflow: argument first", arguments: "x-overflow=drop-head", operator: "overflow=reject-publish",
			want: "overflow=drop-head"},
		{name: "classic overflow: then operator", policy: "overflow=drop-head", operator: "overflow=reject-publish",
			want: "overflow=reject-publish"},
		{name: "quorum overflow: argument last", version: v3, arguments: quorum + "x-overflow=drop-head",
			policy: "overflow=reject-publish", want: "overflow=reject-publish"},
		{name: "a quorum queue cannot reject to its DLX", version: v3, arguments: quorum,
			policy: "overflow=reject-publish-dlx", want: "overflow=drop-head"},
		{name: "at-least-once needs reject-publish", version: v3, arguments: quorum + "x-dead-letter-strategy=at-least-once",
			want: "dead-letter-strategy=at-most-once"},
		{name: "an unknown version has the default delivery limit", arguments: quorum, want: "delivery-limit=20"},
		{name: "3.x has none", version: v3, arguments: quorum},
		{name: "-1 lifts the limit", arguments: quorum, policy: "delivery-limit=-1"},
		{name: "a real limit beats -1", arguments: quorum + "x-delivery-limit=-1", operator: "delivery-limit=50",
			want: "delivery-limit=50"},
		{name: "on 3.x, -1 allows no return", version: v3, arguments: quorum + "x-delivery-limit=-1",
			want: "delivery-limit=0"},
		{name: "a classic queue skips a policy with a quorum key", policy: "dead-letter-exchange=b delivery-limit=5"},
		{name: "a quorum queue skips a policy with a classic key", version: v3, arguments: quorum,
			policy: "dead-letter-exchange=b ha-mode=all"},
		{name: "a stream does not dead-letter", arguments: "x-queue-type=stream", policy: "dead-letter-exchange=b"},
	} {
		s := topologytest.New()
		s.Version = c.version
		s.Queue("q", c.arguments)
		s.Policy("p", "q", 0, c.policy)
		s.OperatorPolicy("o", "q", c.operator)
		equal(t, c.name, *s.Profile("q").Effective, topology.ParseSettings(topologytest.Table(c.want), ""))
	}
}

func TestPolicyPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, name, want string }{
		{"", "orders", "match"},
		{"ders", "orders", "match"},
		{"^ders", "orders", "none"},
		{"^orders$", "orders.dlq", "none"},
		{`^a\.b|^orders`, "orders", "match"},
		{"^orderss?$", "orders", "match"},
		{"(?i)^ORDERS", "orders", "match"},
		{`^(?!amq\.).*`, "orders", "match"},
		{`^orders.*(?<!\.dlq)$`, "orders.dlq", "none"},
		{"^.{2}$", "주문", "none"},
		{"^.{6}$", "주문", "match"},
		{"^주문$", "주문", "match"},
		{`^\w+$`, "é", "unknown"},
		{`^(o)rders\1?$`, "orders", "unknown"},
		{`^o\Krders`, "orders", "unknown"},
		{`^o.*+s`, "orders", "unknown"},
		{`^(?=(a+)+b)`, strings.Repeat("a", 200) + "cb", "unknown"},
	} {
		s := topologytest.New()
		s.Queue(c.name)
		s.Policy("p", c.pattern, 0, "max-length=1")
		p, got := s.Profile(c.name), "none"
		if p.AppliedPolicy != nil {
			got = "match"
		} else if !p.Resolved && p.UnresolvedReason != "" && p.DeadLetterRoute.Reach == model.ReachUnknown {
			got = "unknown"
		}
		equal(t, c.pattern, got, c.want)
	}
}

func TestWhichPolicyApplies(t *testing.T) {
	appliedPolicy := func(change func(*topologytest.Fixture, *model.Queue)) string {
		s := topologytest.New()
		s.Policy("low", ".*", 1, "max-length=1")
		change(s, s.Queue("q"))
		if p := s.Profile("q"); !p.Resolved {
			return "unknown"
		} else if p.AppliedPolicy != nil {
			return p.AppliedPolicy.Name
		}
		return "none"
	}
	for name, c := range map[string]struct {
		want   string
		change func(*topologytest.Fixture, *model.Queue)
	}{
		"the higher priority": {"high", func(s *topologytest.Fixture, _ *model.Queue) {
			s.Policy("high", "q", 2, "max-length=2")
		}},
		"not one for another type": {"low", func(s *topologytest.Fixture, _ *model.Queue) {
			s.Policy("high", "q", 2, "max-length=2").ApplyTo = "quorum_queues"
		}},
		"not one in another vhost": {"low", func(s *topologytest.Fixture, _ *model.Queue) {
			s.Policy("high", "q", 2, "max-length=2").Vhost = "other"
		}},
		"a tie is the broker's choice": {"unknown", func(s *topologytest.Fixture, _ *model.Queue) {
			s.Policy("also", "q", 1, "max-length=2")
		}},
		"an odd pattern further down": {"low", func(s *topologytest.Fixture, _ *model.Queue) {
			s.Policy("odd", `\K`, 0, "max-length=2")
		}},
		"the name that the broker reports decides": {"odd", func(s *topologytest.Fixture, q *model.Queue) {
			s.Policy("odd", `\K`, 2, "max-length=2")
			q.Policy = model.Some("odd")
		}},
		"the broker says none": {"none", func(_ *topologytest.Fixture, q *model.Queue) { q.Policy = model.Some("") }},
		"one that is not read yet": {"unknown", func(_ *topologytest.Fixture, q *model.Queue) {
			q.Policy = model.Some("new")
		}},
		"one that 3.x skips and the target version will not": {"locator", func(s *topologytest.Fixture, q *model.Queue) {
			s.Policy("locator", "q", 2, "queue-leader-locator=balanced")
			q.Policy = model.Some("low")
		}},
	} {
		equal(t, name, appliedPolicy(c.change), c.want)
	}
}
