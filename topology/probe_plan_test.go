package topology_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

func TestCriticalQueuesAndTheirDLQsAreProbed(t *testing.T) {
	s := topologytest.New()
	s.TimedRetry("a", "a.retry", "a.dlq")
	s.RetryInPlace()
	s.Queue("a.expiring")
	s.Policy("expiry", "expiring", 0, "expires=60000")
	s.Queue("a.exclusive").Exclusive = true
	s.Queue("a.stream", "x-queue-type=stream")
	s.Queue("a.new").Policy = model.Some("not read yet")
	s.Queue("standard")
	s.Contract("x", model.CriticalTier, "a*", "stock")
	s.Contract("y", model.StandardTier, "a.dlq")
	plan := topology.Plan(s.Resolve())
	equal(t, "probes", namesOf(plan.Probes), []string{"a", "a.dlq", "stock"})
	equal(t, "entries", namesOf(plan.CriticalQueues), []string{"a", "a.expiring", "a.new", "a.stream", "stock"})
	equal(t, "paths", plan.DeadLetterExchanges,
		[]model.ExchangeID{{Vhost: "/", Name: "mail.x"}, {Vhost: "/", Name: "stock.dlx"}})
	s.Topology = nil
	equal(t, "probes before any policy is known", topology.Plan(s.Resolve()).Probes, nil)
}

func TestATapIsPlacedOnlyWhereItCanTakeNothing(t *testing.T) {
	const atLeastOnce = quorum + "x-dead-letter-strategy=at-least-once x-overflow=reject-publish "
	for name, c := range map[string]struct {
		change  func(*fixture)
		refusal string
	}{
		"a plain DLX": {func(*fixture) {}, ""},
		"an at-least-once queue that goes elsewhere": {func(s *fixture) {
			s.Queue("other", atLeastOnce+"x-dead-letter-exchange=dlx x-dead-letter-routing-key=b")
			s.BoundQueue("dlx", "b", "other.dlq")
		}, ""},
		"an at-least-once source": {func(s *fixture) {
			s.Queue("other", atLeastOnce+"x-dead-letter-exchange=dlx x-dead-letter-routing-key=a")
		}, "at least once"},
		"a skipped one": {func(s *fixture) {
			s.Queue("celery_delayed_0", atLeastOnce+"x-dead-letter-exchange=dlx")
		}, "at least once"},
		"a source whose policy is unknown": {func(s *fixture) {
			s.Queue("other", quorum)
			s.Policy("odd", `\K`, 0, "dead-letter-exchange=dlx dead-letter-strategy=at-least-once overflow=reject-publish")
		}, "at least once"},
		"an alternate exchange": {func(s *fixture) {
			s.Policy("ae", "dlx", 0, "alternate-exchange=x")
		}, "alternate exchange"},
		"being one": {func(s *fixture) {
			s.Policy("ae", "^in$", 0, "alternate-exchange=dlx")
		}, "alternate exchange"},
		"counted publishes": {func(s *fixture) {
			s.Topology.Exchanges[1].PublishedIn = model.Some[int64](1)
		}, "publish to"},
		"publishes further up": {func(s *fixture) { s.BindExchange("in", "z", "dlx") }, "publish to"},
		"a second way in":      {func(s *fixture) { s.Bind("in", "z", "end") }, "publish to"},
		"a retry queue that the application fills": {func(s *fixture) {
			s.BoundQueue("dlx", "r", "work.retry", "x-message-ttl=1 x-dead-letter-exchange=in x-dead-letter-routing-key=a")
		}, "publish to"},
		"a DLQ that the application fills": {func(s *fixture) {
			s.Contracts.List[0].DeadLetterQueues = []string{"end"}
		}, "application fills"},
		"the default exchange": {func(s *fixture) {
			s.Queue("other", "x-dead-letter-exchange= x-dead-letter-routing-key=end")
		}, "default exchange"},
		"an exchange that picks one queue": {func(s *fixture) {
			s.Topology.Exchanges[1].Type = "x-consistent-hash"
		}, "only copy"},
	} {
		s := withDLX("direct", "a", "direct")
		s.BoundQueue("dlx", "a", "end")
		s.Contract("x", model.StandardTier, "work").Tap = true
		c.change(s)
		end, taps := s.Profile("end"), topology.Plan(s.Resolve()).Taps
		if c.refusal == "" {
			equal(t, name, taps, []model.TapPlan{{Queue: end.ID, Bindings: end.Bindings}})
		} else if len(taps) > 0 || !strings.Contains(end.NoTapReason, c.refusal) {
			t.Errorf("%s: taps %v and refusal %q, want one for %q", name, taps, end.NoTapReason, c.refusal)
		}
	}
}
