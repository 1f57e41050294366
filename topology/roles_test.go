package topology_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

// summary gives each watched queue as "name role owner", then "<" and its source queues.
func summary(s *fixture) (lines []string) {
	for _, p := range s.Resolve().Profiles {
		line := fmt.Sprint(p.ID.Name, " ", p.Role, " ", p.Contract.Owner)
		if len(p.SourceQueues) > 0 {
			line += " < " + strings.Join(namesOf(p.SourceQueues), " ")
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRolesAndOwners(t *testing.T) {
	const standard = model.StandardTier
	for name, c := range map[string]struct {
		build func(*fixture)
		want  []string
	}{
		"quorum queue with a delivery limit": {func(s *fixture) {
			s.DeliveryLimit(quorum + "x-delivery-limit=3")
			s.Contract("shop", standard, "orders")
		}, []string{"orders work shop", "orders.graveyard dead-letter shop < orders", "orders.unrouted work platform"}},
		"timed retry, with names that give no hint": {func(s *fixture) {
			s.TimedRetry("a", "b", "c")
			s.Contract("mail", standard, "a")
		}, []string{"a work mail", "b retry mail < a", "c dead-letter mail < a"}},
		"timed retry under an operator's TTL": {func(s *fixture) {
			s.TimedRetry("a", "b", "c")
			s.OperatorPolicy("ttl", ".*", "message-ttl=86400000")
		}, []string{"a work platform", "b retry platform < a", "c dead-letter platform < a"}},
		"timed retry, with another team's glob over its queues": {func(s *fixture) {
			s.TimedRetry("mail", "orders.retry", "orders.dlq")
			s.Contract("mail", standard, "mail")
			s.Contract("shop", standard, "orders.*")
		}, []string{"mail work mail", "orders.dlq dead-letter mail < mail", "orders.retry retry mail < mail"}},
		"retry in place, beside a DLQ that nothing reaches": {func(s *fixture) {
			s.RetryInPlace()
			s.Queue("stock.dlq")
			s.Contract("warehouse", standard, "stock")
		}, []string{"stock work warehouse", "stock.dlq dead-letter warehouse < stock"}},
		"retry, wait, failure, with names that give no hint": {func(s *fixture) { s.RetryWaitFailure("a", "b", "c", "d") },
			[]string{"a work shipping", "b retry shipping < a", "c retry shipping < a", "d dead-letter shipping < a"}},
		"retry, wait, failure, under one glob": {func(s *fixture) {
			s.RetryWaitFailure("q.work", "q.retry", "q.wait", "q.failure").Queues = model.Globs{"q.*"}
		}, []string{"q.failure dead-letter shipping < q.work", "q.retry retry shipping < q.work",
			"q.wait retry shipping < q.work", "q.work work shipping"}},
		"retry, wait, failure, with no dead_letter_queue": {func(s *fixture) {
			s.RetryWaitFailure("q", "q.retry", "q.wait", "q.failed").DeadLetterQueues = nil
		}, []string{"q work shipping", "q.failed dead-letter shipping < q", "q.retry dead-letter shipping < q",
			"q.wait retry shipping < q"}},
		"frameworks": {(*fixture).Frameworks, []string{
			"Billing work billing", "CancelOrder work orders", "Sales work sales", "SubmitOrder work orders",
			"SubmitOrder_error dead-letter orders < SubmitOrder", "SubmitOrder_skipped dead-letter orders < SubmitOrder",
			"audit work platform", "celery work tasks", "error dead-letter platform < Billing Sales"}},
		"a broker's DLQ beside the application's": {func(s *fixture) {
			s.BoundQueue("amq.fanout", "", "graveyard")
			s.Queue("a", "x-dead-letter-exchange=amq.fanout")
			s.Queue("a_error")
			s.Contract("x", standard, "a").DeadLetterQueues = []string{"{queue}_error"}
		}, []string{"a work x", "a_error dead-letter x < a", "graveyard dead-letter x < a"}},
		"a work queue whose messages expire is no retry queue": {func(s *fixture) {
			s.BoundQueue("amq.direct", "a", "a", "x-message-ttl=60000 x-dead-letter-exchange=amq.fanout")
			s.BoundQueue("amq.fanout", "", "b")
		}, []string{"a work platform", "b dead-letter platform < a"}},
		"a catch-all policy also covers the DLQs": {func(s *fixture) {
			s.Policy("all", ".*", 0, "dead-letter-exchange=amq.fanout message-ttl=60000")
			s.Queue("a")
			s.BoundQueue("amq.fanout", "", "b")
			s.BoundQueue("amq.fanout", "", "c")
		}, []string{"a work platform", "b dead-letter platform < a", "c dead-letter platform < a"}},
		"a DLQ that expires back to work is a retry queue, whatever its name": {func(s *fixture) {
			s.Queue("a", "x-dead-letter-exchange= x-dead-letter-routing-key=a.dlq")
			s.Queue("a.dlq", "x-message-ttl=5000 x-dead-letter-exchange= x-dead-letter-routing-key=a")
		}, []string{"a work platform", "a.dlq retry platform < a"}},
		"a DLQ that expires into a parking lot": {func(s *fixture) {
			s.Queue("a", "x-dead-letter-exchange= x-dead-letter-routing-key=b")
			s.Queue("b", "x-message-ttl=5000 x-dead-letter-exchange= x-dead-letter-routing-key=c")
			s.Queue("c")
		}, []string{"a work platform", "b dead-letter platform < a", "c dead-letter platform < a"}},
		"each message brings its own TTL": {func(s *fixture) {
			s.Queue("a")
			s.Queue("a.retry", "x-dead-letter-exchange= x-dead-letter-routing-key=a")
		}, []string{"a work platform", "a.retry retry platform < a"}},
		"a retry queue whose route back is broken": {func(s *fixture) {
			s.Queue("a")
			s.Queue("a-retry-5s", "x-message-ttl=5000 x-dead-letter-exchange=gone")
		}, []string{"a work platform", "a-retry-5s retry platform < a"}},
		"any key may reach any DLQ, but each has its own": {func(s *fixture) {
			for _, name := range []string{"a", "b"} {
				s.BoundQueue("amq.fanout", "", name, "x-dead-letter-exchange=amq.direct")
				s.BoundQueue("amq.direct", name, name+".dlq")
			}
		}, []string{"a work platform", "a.dlq dead-letter platform < a", "b work platform",
			"b.dlq dead-letter platform < b"}},
		"names are the fallback": {func(s *fixture) {
			s.BoundQueue("amq.topic", "paid", "payment")
			s.BoundQueue("amq.topic", "failed", "payment.failed")
			for _, name := range []string{"OldDeadLetters", "dead-pixels", "dlq.payment", "login_errors", "sms.retry"} {
				s.Queue(name)
			}
		}, []string{"OldDeadLetters dead-letter platform", "dead-pixels work platform",
			"dlq.payment dead-letter platform < payment",
			"login_errors work platform", "payment work platform", "payment.failed work platform", "sms.retry work platform"}},
		"a contract's role overrides all": {func(s *fixture) {
			s.TimedRetry("a", "b", "c")
			s.Queue("log", "x-queue-type=stream")
			s.Contract("x", standard, "c").Role = model.WorkRole
		}, []string{"a work platform", "b retry platform < a", "c work x", "log stream platform"}},
	} {
		s := topologytest.New()
		c.build(s)
		equal(t, name, summary(s), c.want)
	}
}

func TestASharedDLQ(t *testing.T) {
	s := topologytest.New()
	s.Policy("dlx", "^[ab]$", 0, "dead-letter-exchange=amq.fanout")
	s.Queue("a")
	s.Queue("b")
	s.BoundQueue("amq.fanout", "", "all.dead")
	s.Contract("one", model.StandardTier, "a*")
	critical := s.Contract("one", model.CriticalTier, "b")
	p := s.Profile("all.dead")
	if p.Contract != critical || p.Subject.Name != "all.dead" {
		t.Errorf("with one owner it has %+v and subject %v, not the strictest source's contract and its own subject",
			p.Contract, p.Subject)
	}
	critical.Owner = "two"
	p = s.Profile("all.dead")
	if p.Contract.Owner != "platform" || p.Contract.Tier != model.CriticalTier || p.HasContract {
		t.Errorf("with two owners it has %+v, not the default owner and the strictest tier", p.Contract)
	}
	own := s.Contract("three", model.BestEffortTier, "all.dead")
	if s.Profile("all.dead").Contract != own {
		t.Error("the contract that names it exactly does not apply")
	}
}

func TestRetryAndDeadLetterQueuesShareTheirWorkQueuesSubject(t *testing.T) {
	s := topologytest.New()
	s.RetryWaitFailure("a", "b", "c", "d")
	inventory := s.Resolve()
	for _, p := range inventory.Profiles {
		equal(t, p.ID.Name, p.Subject, model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: "a"})
	}
	equal(t, "retry queues", namesOf(inventory.Profiles[0].RetryQueues), []string{"b", "c"})
	equal(t, "dead-letter queues", namesOf(inventory.Profiles[0].DeadLetterQueues), []string{"d"})
}

func shuffle[T any](r *rand.Rand, list []T) {
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func TestTheOrderOfTheInputChangesNothing(t *testing.T) {
	for seed := range uint64(300) {
		tr := newRandomTopology(seed, model.Version{})
		tr.Frameworks()
		tr.RetryWaitFailure("a", "b", "c", "d")
		// Resolved policies point into the input, so the shuffled input is built anew.
		other := newRandomTopology(seed, model.Version{})
		other.Frameworks()
		other.RetryWaitFailure("a", "b", "c", "d")
		shuffle(tr.random, other.Topology.Exchanges)
		shuffle(tr.random, other.Topology.Bindings)
		shuffle(tr.random, other.Topology.Policies)
		shuffle(tr.random, other.Contracts.List)
		in := other.Input()
		shuffle(tr.random, in.Queues)
		if got, want := topology.Resolve(in).Profiles, tr.Resolve().Profiles; !reflect.DeepEqual(got, want) {
			equal(t, fmt.Sprint("seed ", seed), got, want)
		}
	}
}
