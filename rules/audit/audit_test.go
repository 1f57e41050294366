package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	quorum = "x-queue-type=quorum "
	// ok and unknown are the verdicts other than a breach.
	ok, unknown = "ok", "unknown"
)

var v3 = model.Version{Major: 3, Minor: 13}

// env starts as a critical quorum queue, work, that keeps its contract, and its DLQ, work.dlq.
type env struct {
	*topologytest.Fixture
	contract   *model.Contract
	publishers []audit.Publisher
	// liveVersion is the broker's version where Version is an upgrade's target.
	liveVersion model.Version
}

func newEnv() *env {
	s := &env{Fixture: topologytest.New()}
	s.Exchange("in", "direct")
	s.Exchange("dlx", "direct")
	s.BoundQueue("in", "job", "work", quorum+"x-dead-letter-exchange=dlx x-dead-letter-routing-key=dead")
	s.BoundQueue("dlx", "dead", "work.dlq", quorum+"x-delivery-limit=-1")
	s.contract = s.Contract("payments", model.CriticalTier, "work")
	return s
}

// redeclare replaces a queue, and keeps its bindings.
func (s *env) redeclare(name string, arguments ...string) *model.Queue {
	s.delete(name)
	return s.Queue(name, arguments...)
}

func (s *env) delete(name string) {
	s.Queues = slices.DeleteFunc(s.Queues, func(q model.Queue) bool { return q.ID.Name == name })
}

func (s *env) unbindDLQ() { s.Topology.Bindings = s.Topology.Bindings[:1] }

func (s *env) consume(queue string, acks bool, prefetch, channelPrefetch int64) {
	c := s.Topology.Clients
	name := fmt.Sprintf("10.0.0.1:5000 -> 10.0.0.2:5672 (%d)", len(c.Channels)+1)
	c.Channels = append(c.Channels, model.Channel{Name: name, Vhost: "/", GlobalPrefetch: channelPrefetch,
		Counters: model.Some(model.Counters{})})
	c.Consumers = append(c.Consumers, model.Consumer{Queue: s.ID(queue), Channel: name, AckRequired: model.Some(acks),
		Prefetch: model.Some(prefetch)})
}

// app adds an instrumented publisher of 10 messages to exchange "in".
func (s *env) app(key string) *audit.Publisher {
	s.publishers = append(s.publishers, audit.Publisher{
		App:        &model.App{Name: "checkout"},
		Publishing: model.Publishing{Exchange: model.Some("in"), RoutingKeys: []string{key}, Published: 10},
	})
	return &s.publishers[len(s.publishers)-1]
}

func judge(facts audit.Facts) (findings []model.Finding, unknown model.RuleSet) {
	audit.Judge(facts, func(j model.Judgement) { findings, unknown = append(findings, j.Breaches...), unknown|j.Unknown })
	return findings, unknown
}

func (s *env) facts() audit.Facts {
	snapshot := s.Snapshot()
	if s.liveVersion.Major > 0 {
		snapshot.Broker.Version = s.liveVersion
	}
	return audit.Facts{Inventory: s.Resolve(), Snapshot: snapshot, Topology: s.Topology, Publishers: s.publishers}
}

// verdict is ok, unknown, or all that the rule's findings say.
func verdict(facts audit.Facts, rule model.Rule) string {
	findings, unknownRules := judge(facts)
	var lines []string
	for _, f := range findings {
		if f.Rule == rule {
			lines = append(lines, fmt.Sprintf("%s (%s, %s): %s | %s | %s", f.Queue, f.Owner, f.Severity, f.Summary, f.Fix,
				f.Command))
		}
	}
	switch {
	case len(lines) > 0:
		return strings.Join(lines, "\n")
	case unknownRules.Has(rule):
		return unknown
	}
	return ok
}

// testCase changes the env. want is ok, unknown, or a part of the one finding that must follow.
type testCase struct {
	name   string
	change func(*env)
	want   string
}

func runCases(t *testing.T, rule model.Rule, cases []testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newEnv()
			c.change(s)
			got := verdict(s.facts(), rule)
			if c.want == ok || c.want == unknown {
				if got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			} else if !strings.Contains(got, c.want) || strings.Count(got, "\n") != strings.Count(c.want, "\n") {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestReferenceTopologiesThatKeepTheirContractsAreQuiet(t *testing.T) {
	withLimit := func(arguments string, tier model.Tier) func(*topologytest.Fixture) {
		return func(s *topologytest.Fixture) {
			s.DeliveryLimit(arguments)
			s.Contract("shop", tier, "orders*")
		}
	}
	for name, build := range map[string]func(*topologytest.Fixture){
		"quorum with a delivery limit": withLimit(quorum+"x-delivery-limit=3", model.CriticalTier),
		"quorum with none set":         withLimit(quorum, model.CriticalTier),
		"classic":                      withLimit("", model.StandardTier),
		"timed retry": func(s *topologytest.Fixture) {
			s.TimedRetry("mail", "mail.retry", "mail.dlq")
			s.Contract("mail", model.StandardTier, "mail")
		},
		"retry, wait, failure": func(s *topologytest.Fixture) { s.RetryWaitFailure("a", "b", "c", "d") },
		"frameworks":           (*topologytest.Fixture).Frameworks,
	} {
		s := &env{Fixture: topologytest.New()}
		build(s.Fixture)
		if findings, unknownRules := judge(s.facts()); len(findings) > 0 || unknownRules != 0 {
			t.Errorf("%s: findings %+v, unknown %v", name, findings, slices.Collect(unknownRules.All()))
		}
	}
}

func TestEachSubjectIsJudgedOnce(t *testing.T) {
	s := newEnv()
	s.Queue("other").Durable = false
	var subjects []string
	audit.Judge(s.facts(), func(j model.Judgement) {
		subjects = append(subjects, j.Subject.Name)
		for _, f := range j.Breaches {
			if j.Judged != audit.Judged || !f.Audit || f.For != 0 || f.ResolveAfter != 0 || f.Subject != j.Subject ||
				f.Fix == "" || !f.Uncovered {
				t.Errorf("not an audit finding on an uncovered queue: %+v", f)
			}
		}
	})
	if diff := cmp.Diff([]string{"other", "work"}, subjects); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsOKBeforeTheTopologyIsRead(t *testing.T) {
	s := newEnv()
	s.Topology = nil
	if findings, unknownRules := judge(s.facts()); len(findings) > 0 || unknownRules != audit.Judged {
		t.Errorf("findings %+v, unknown %v", findings, slices.Collect(unknownRules.All()))
	}
}

func TestAContractCanDisableRules(t *testing.T) {
	s := newEnv()
	s.redeclare("work").Durable = false
	s.contract.Disable = model.Rules(model.NotDurable, model.NotReplicated)
	if findings, _ := judge(s.facts()); len(findings) != 1 || findings[0].Rule != model.NoDeadLetterPath {
		t.Errorf("got %+v, want no-dead-letter-path alone", findings)
	}
}

func TestEachRuleHasItsPage(t *testing.T) {
	for rule := range audit.Judged.All() {
		if _, err := os.Stat(filepath.Join(rig.Root(), "docs", "rules", rule.String()+".md")); err != nil {
			t.Error(err)
		}
	}
}
