package model

import (
	"cmp"
	"time"
)

// ClusterRules are not judged for single queues, so they read the defaults. blind also reads an app's settings.
var ClusterRules = Rules(MemoryAlarm, DiskAlarm, Headroom, NodeDown, Restarted, Partition, BlockedConnections,
	ConnectionChurn, Blind, BadConfig)

// RuleSettings are what a contract sets for one rule. They replace the contract's values and the rule's own.
type RuleSettings struct {
	// Severity is "" if it is not set.
	Severity Severity
	For      Maybe[time.Duration]
}

// Or fills the values that s lacks from fallback. Either can be nil.
func (s *RuleSettings) Or(fallback *RuleSettings) *RuleSettings {
	if s == nil || fallback == nil {
		return cmp.Or(s, fallback)
	}
	return &RuleSettings{Severity: cmp.Or(s.Severity, fallback.Severity), For: cmp.Or(s.For, fallback.For)}
}

// ForRule is how long a breach must last, for a rule that has no time of its own.
func (c *Contract) ForRule(rule Rule) time.Duration {
	if s := c.Rules[rule]; s != nil {
		return s.For.Or(c.For)
	}
	return c.For
}

// ApplyRuleSettings gives each breach the severity and `for` that its contract sets for its rule.
// It is the last step of judging, so that no rule can undo it.
func (j *Judgement) ApplyRuleSettings() {
	for i := range j.Breaches {
		f := &j.Breaches[i]
		if f.Settings == nil {
			continue
		}
		f.Severity = cmp.Or(f.Settings.Severity, f.Severity)
		if !f.Audit {
			f.For = f.Settings.For.Or(f.For)
		}
	}
}
