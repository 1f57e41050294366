package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// grouped returns the findings of some rules, by cause.
func grouped(facts audit.Facts, rules ...model.Rule) []auditgroup.Group {
	all, _ := judge(facts)
	var findings []*model.Finding
	for i := range all {
		if slices.Contains(rules, all[i].Rule) {
			findings = append(findings, &all[i])
		}
	}
	return auditgroup.ByCause(findings)
}

func TestOneNodeIsOneFindingForEachOwner(t *testing.T) {
	s := newEnv()
	s.Contract("search", model.CriticalTier, "index*")
	s.Queue("index1")
	s.Queue("index2", quorum)
	s.Queue("index3", "x-queue-type=stream")
	for i := range s.Queues {
		s.Queues[i].Stats.Members = min(s.Queues[i].Stats.Members, 1)
	}
	facts := s.facts()
	facts.Snapshot.Nodes = []model.Node{{Name: "rabbit@a"}}
	var got []string
	for _, g := range grouped(facts, model.NotReplicated) {
		got = append(got, fmt.Sprint(g[0].Owner, " ", len(g), " ", g[0].Cause))
	}
	want := []string{"search 3 The cluster has only 1 node.", "payments 2 The cluster has only 1 node."}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASharedPolicyIsChangedOnlyIfThatAffectsNoOtherQueue(t *testing.T) {
	const (
		edit     = `--priority 3 --apply-to all -- dlqs dlq '{"queue-leader-locator":"balanced"}'`
		override = `'^(a\.dlq|b\.dlq)$' '{"queue-leader-locator":"balanced"}'`
	)
	for _, c := range []testCase{
		{"all its queues need the change", func(*env) {}, edit},
		{"one has its own policy", func(s *env) { s.Queue("c.dlq"); s.Policy("c", "^c", 9, "overflow=drop-head") }, edit},
		{"one has another owner", func(s *env) { s.Queue("c.dlq"); s.Contract("x", model.StandardTier, "c.dlq") }, override},
		{"one disables the rule", func(s *env) {
			s.Queue("c.dlq")
			s.Contract("platform", model.StandardTier, "c.dlq").Disable = model.Rules(model.DLQCanDrop)
		}, override},
		{"one is not watched", func(s *env) { s.Queue("amq.gen-dlq").Policy = model.Some("dlqs") }, override},
		{"an unwatched queue's policy is unknown", func(s *env) { s.Queue("amq.gen-x") }, override},
		{"an unwatched queue has none", func(s *env) { s.Queue("amq.gen-x").Policy = model.Some("") }, edit},
		{"without the TTL it applies to a stream", func(s *env) { s.Queue("dlq.log", "x-queue-type=stream") }, override},
		{"with a delivery limit it skips classic queues", func(s *env) {
			s.redeclare("a.dlq", quorum)
			s.redeclare("b.dlq", quorum)
		}, `'^(a\.dlq|b\.dlq)$' '{"delivery-limit":-1,"queue-leader-locator":"balanced"}'`},
	} {
		s := &env{Fixture: topologytest.New()}
		s.Policy("dlqs", "dlq", 3, "message-ttl=1000 queue-leader-locator=balanced")
		s.Queue("a.dlq")
		s.Queue("b.dlq")
		c.change(s)
		command := grouped(s.facts(), model.DLQCanDrop)[0].Finding().Command
		if !strings.HasSuffix(command, c.want) || strings.Count(command, "rabbitmqctl") != 1 {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, command, c.want)
		}
	}
}

func TestTheFindingsOfOneQueueDoNotSetDifferentPolicies(t *testing.T) {
	s := &env{Fixture: topologytest.New()}
	s.Contract("data", model.StandardTier, "archive*").HoldsMessages = true
	s.Policy("tidy", "archive", 0, "expires=1000")
	s.Queue("archive1", quorum)
	s.Queue("archive2", quorum)
	groups := grouped(s.facts(), model.QueueCanExpire, model.DeliveryLimitDrops)
	rig.Want(t, "findings", len(groups), 2)
	rig.Want(t, "the second command", groups[1].Finding().Command, groups[0].Finding().Command)
	rig.WantText(t, groups[0].Finding().Command, `'{"dead-letter-exchange":"","dead-letter-routing-key":"archive2.dlq"}'`)
}

func TestACommandForThousandsOfQueuesFitsAShell(t *testing.T) {
	for _, suffix := range []string{"", ".dlq", strings.Repeat("'<", 100) + ".dlq"} {
		s := &env{Fixture: topologytest.New()}
		s.Contract("shop", model.StandardTier, "q*")
		s.Policy("all", ".*", 0, "message-ttl=1000")
		s.Queue("other")
		for i := range 9000 {
			s.Queue(fmt.Sprintf("q%04d%s", i, suffix))
		}
		groups := grouped(s.facts(), model.DLQCanDrop, model.NoDeadLetterPath)
		f := groups[len(groups)-1].Finding()
		if len(f.Command) > 1<<16 || !strings.Contains(f.Command, "q0001") || strings.Contains(f.Command, "q8999") {
			t.Errorf("%.10q: the command has %d bytes", suffix, len(f.Command))
		}
		rig.WantText(t, f.Fix, "of the 9,000 queues. After it, run thumper check again")
	}
}

func TestSharedCommandsClearTheFindingsAndChangeNoOtherQueue(t *testing.T) {
	l := newLiveVhost(t)
	l.Contract("shop", model.StandardTier, "*job*", "*.dlq")
	l.Contract("shop", model.StandardTier, "kept", "a-dlq", "kept a.dlq").Failures = model.FailuresDiscard
	l.Contract("shop", model.StandardTier, "archive*").HoldsMessages = true
	l.policy("dlqs", `{"pattern":"^eight","priority":2,"definition":{"message-ttl":60000,"queue-version":2}}`)
	l.policy("all", `{"pattern":".*","priority":1,"definition":{"max-length":500,"overflow":"reject-publish"}}`)
	l.policy("tidy", `{"pattern":"^archive","priority":5,"definition":{"expires":600000,"max-length":7}}`)
	// A pattern that was not quoted, or not anchored, would match the last two.
	healthy := []string{"kept", "a-dlq", "kept a.dlq"}
	names := []string{"archive1", "archive2", "a.dlq", "|.dlq", `-it's 주문 $(x) "*?\.dlq`}
	for i := range 8 {
		names = append(names, fmt.Sprintf("eight%d.dlq", i))
	}
	for i := range 4 {
		names = append(names, fmt.Sprintf("job '%d'", i))
	}
	for _, name := range slices.Concat(healthy, names) {
		l.declare(name, nil)
	}
	rules := []model.Rule{model.DLQCanDrop, model.NoDeadLetterPath, model.QueueCanExpire}
	// settings returns what the broker itself says applies to each queue.
	settings := func() map[string]string {
		command := l.broker.Shell("rabbitmqctl list_queues --silent --vhost '" + l.Vhost +
			"' name policy effective_policy_definition")
		byQueue := map[string]string{}
		for line := range strings.Lines(string(rig.Must(command.Output())(t))) {
			name, rest, _ := strings.Cut(line, "\t")
			byQueue[name] = rest
		}
		return byQueue
	}
	var groups []auditgroup.Group
	rig.Eventually(t, "all queues have their findings", func() bool {
		groups = grouped(l.read(), rules...)
		return len(slices.Concat(groups...)) == len(names) && groups[0][0].Change.SharedBy > 0
	})
	rig.Want(t, "findings", len(groups), 4)
	before := settings()
	for _, g := range groups {
		l.run(g.Finding().Command)
	}
	// The new DLQs are under the policy "all", so they have a length limit.
	rig.Eventually(t, "only the new DLQs have a finding", func() bool {
		groups = grouped(l.read(), rules...)
		return len(groups) == 1 && len(groups[0]) == 4 && groups[0][0].Queue == "job '0'.dlq"
	})
	after := settings()
	for _, name := range healthy {
		rig.WantText(t, before[name], "all\t", "500")
		rig.Want(t, name, after[name], before[name])
	}
	l.hasPolicy("eight7.dlq", "dlqs", "queue-version=2")
	l.hasPolicy("archive2", "tidy", "max-length=7")
	l.hasPolicy("job '3'", "queue job '3'",
		`max-length=500 overflow=reject-publish dead-letter-exchange= dead-letter-routing-key="job\u0020'3'.dlq"`)
	rig.WantText(t, after["a.dlq"], "queues ", "reject-publish")
	l.rejectReaches("job '3'", "job '3'.dlq")
}
