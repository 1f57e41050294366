package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestSeverityOfOneRuleLeavesTheOthersAlone(t *testing.T) {
	s := sim.New(t, "tier: critical, rules: {dead-letters: {severity: warning}}")
	s.RunFor(time.Minute)
	rejectNew(s, s.Orders, 1)
	s.RunFor(10 * time.Second)
	rig.Want(t, "severity", s.ExpectFiring(model.DeadLetters).Severity, model.Warning)

	s.Orders.Consumers = 0
	s.Orders.Publish(5)
	s.RunFor(2 * time.Minute)
	rig.Want(t, "severity", s.ExpectFiring(model.NoConsumers).Severity, model.Critical)
}

func TestForOfOneRule(t *testing.T) {
	hang := func(s *sim.Cluster) {
		s.Orders.Publish(5)
		s.Orders.Deliver(5)
	}
	for _, c := range []struct {
		rule model.Rule
		keys string
		// limit is how long the fault lasts before it is a breach.
		limit time.Duration
		fault func(*sim.Cluster)
	}{
		{model.Backlog, "max_ready: 1, max_wait: off", 0, func(s *sim.Cluster) { s.Orders.Publish(5) }},
		{model.DeadLetters, "max_wait: off", 0, func(s *sim.Cluster) { rejectNew(s, s.Orders, 1) }},
		{model.Stalled, "max_wait: 1m", time.Minute, hang},
		{model.NoConsumers, "max_wait: off", 0, func(s *sim.Cluster) { s.Orders.Consumers = 0; s.Orders.Publish(5) }},
	} {
		for _, delay := range []time.Duration{time.Minute, 10 * time.Minute} { // the contract's is between them
			t.Run(c.rule.String()+" "+delay.String(), func(t *testing.T) {
				s := sim.New(t, c.keys+", for: 5m, rules: {"+c.rule.String()+": {for: "+delay.String()+"}}")
				s.RunFor(time.Minute)
				c.fault(s)
				s.RunFor(c.limit + delay - 10*time.Second)
				rig.Want(t, "incidents", len(s.Opened), 0)
				s.RunFor(40 * time.Second)
				s.ExpectFiring(c.rule)
			})
		}
	}
}

func TestDefaultsTuneTheRulesOfNodes(t *testing.T) {
	s := sim.NewWith(t, "defaults: {rules: {memory-alarm: {severity: info, for: 3m}}}")
	s.Alarms = []model.Alarm{{Node: "rabbit@a", Rule: model.MemoryAlarm}}
	s.RunFor(170 * time.Second)
	rig.Want(t, "incidents", len(s.Opened), 0)
	s.RunFor(20 * time.Second)
	rig.Want(t, "severity", s.ExpectFiring(model.MemoryAlarm).Severity, model.Info)
}

func TestSeverityOfAnAuditRule(t *testing.T) {
	s := sim.New(t, "rules: {not-durable: {severity: critical}}")
	s.Orders.Durable = false
	s.RunFor(10 * time.Second)
	rig.Want(t, "severity", s.ExpectFiring(model.NotDurable).Severity, model.Critical)
	rig.Want(t, "incidents", len(s.Opened), 0)
}

func TestReloadChangesAnOpenFinding(t *testing.T) {
	s := sim.New(t, "notify: false")
	s.DLQ.Ready, s.Orders.Durable = 3, false
	s.RunFor(time.Minute)
	for _, rule := range []model.Rule{model.DeadLetters, model.NotDurable} {
		rig.Want(t, "notify off for "+rule.String(), s.ExpectFiring(rule).NotifyOff, true)
	}
	s.Reload(`contracts: [{queues: "orders*", owner: payments, rules: {dead-letters: {severity: info}}}]`)
	s.RunFor(10 * time.Second)
	rig.Want(t, "severity", s.ExpectFiring(model.DeadLetters).Severity, model.Info)
	for _, rule := range []model.Rule{model.DeadLetters, model.NotDurable} {
		rig.Want(t, "notify off for "+rule.String(), s.ExpectFiring(rule).NotifyOff, false)
	}
}

func TestSharedDLQNotifiesUnlessNoneOfItsSourcesDoes(t *testing.T) {
	for other, want := range map[string]bool{
		"owner: payments": false, "owner: checkout": false, "owner: checkout, notify: false": true,
	} {
		s := sim.NewWith(t, `contracts:
- {queues: orders, owner: payments, tier: critical, notify: false}
- {queues: emails, `+other+`}`)
		s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
		s.DLQ.Ready = 3
		s.RunFor(time.Minute)
		rig.Want(t, "notify off with "+other, s.ExpectFiring(model.DeadLetters).NotifyOff, want)
	}
}

func TestNotifyFalseInTheDefaultsKeepsTheAlertsAboutTheBroker(t *testing.T) {
	s := sim.NewWith(t, "defaults: {notify: false}")
	s.DLQ.Ready, s.Alarms = 3, []model.Alarm{{Node: "rabbit@a", Rule: model.MemoryAlarm}}
	s.RunFor(3 * time.Minute)
	rig.Want(t, "notify off for a queue", s.ExpectFiring(model.DeadLetters).NotifyOff, true)
	rig.Want(t, "notify off for a node", s.ExpectFiring(model.MemoryAlarm).NotifyOff, false)
	s.SweepProblem = sim.Refused
	s.RunFor(3 * time.Minute)
	rig.Want(t, "notify off for a cluster", s.ExpectFiring(model.Blind).NotifyOff, false)
}

func TestUnjudgedLimitsOfAContractWithNotifyFalseAreNotSent(t *testing.T) {
	for keys, want := range map[string]bool{"notify: false": true, "notify: true": false} {
		s := sim.New(t, keys)
		s.Orders.Override = sim.NoCounts
		s.RunFor(7 * time.Minute)
		found := s.Findings(model.Blind)
		rig.Want(t, "findings", len(found), 2)
		for _, f := range found {
			rig.Want(t, "notify off for "+f.Owner, f.NotifyOff, want)
		}
	}
}

func TestSettingsOfARuleThatCanNeverFireAreReported(t *testing.T) {
	for keys, want := range map[string]string{
		"rules: {backlog: {for: 1m}}":                     "max_ready is off",
		"rules: {backlog: {for: 1m}}, max_ready: 5":       "",
		"rules: {wait: {for: 1m}}, disable: [wait]":       "the rule is disabled",
		"rules: {stream-lag: {for: 1m}}":                  "it is not a stream",
		"rules: {dead-letters: {for: 1m}}":                "",
		"rules: {wait: {for: 1m}, stalled: {for: 1m}}":    "",
		"rules: {wait: {for: 1m}}, holds_messages: true":  "holds_messages",
		"rules: {queue-missing: {severity: critical}}":    "",
		"rules: {no-consumers: {for: 1m}}, max_wait: off": "",
	} {
		t.Run(keys, func(t *testing.T) {
			s := sim.New(t, keys)
			s.RunFor(10 * time.Second)
			if want == "" {
				s.ExpectNoFinding(model.LimitIgnored)
			} else {
				s.ExpectFiring(model.LimitIgnored, "has no effect", want)
			}
		})
	}
}

func TestRuleSettingsFromTheDefaultsAreNotReported(t *testing.T) {
	s := sim.NewWith(t, "defaults: {rules: {backlog: {for: 1m}}}\ncontracts: [{queues: orders}]")
	s.Declare("uncovered", model.Settings{})
	s.RunFor(10 * time.Second)
	s.ExpectNoFinding(model.LimitIgnored)
}
