package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// limitOfRule names the key that a rule judges. The rule applies to the queues that the key applies to.
// needed means that the rule never fires while the key is off.
var limitOfRule = map[model.Rule]struct {
	key    string
	needed bool
}{
	model.Backlog:         {"max_ready", true},
	model.Unacked:         {"max_unacked", true},
	model.Wait:            {"max_wait", true},
	model.DeadLetters:     {"max_dead_letters", true},
	model.MessagesLost:    {"max_lost", true},
	model.SilentPublisher: {"max_silence", true},
	model.ConsumerErrors:  {"max_error_ratio", true},
	model.Retries:         {"max_retry_ratio", true},
	model.Stalled:         {"max_processing", true},
	model.StreamLag:       {"max_lag", false},
	model.NoConsumers:     {"on_demand", false},
}

// ruleSetting is one rule under a contract's key "rules".
type ruleSetting struct {
	setting
	rule model.Rule
	// limit is nil unless the rule needs one.
	limit *setting
}

var ruleSettings = func() (all []ruleSetting) {
	for rule := range model.AllRules.All() {
		s := ruleSetting{rule: rule, setting: setting{key: "rules." + rule.String()}}
		s.applies = func(*model.Profile) bool { return true }
		limit := limitOfRule[rule]
		if i := slices.IndexFunc(settings, func(s setting) bool { return s.key == limit.key }); i >= 0 {
			s.applies = settings[i].applies
			if limit.needed {
				s.limit = &settings[i]
			}
		}
		if rule == model.Stalled || rule == model.RedeliveryLoop || rule == model.FallingBehind {
			s.applies = (*model.Profile).NeedsConsumers
		}
		all = append(all, s)
	}
	return all
}()

// ruleSettingsIgnored reports each rule that the contract has settings for, and that can never fire for the queue.
func ruleSettingsIgnored(a *auditor, q *queue) {
	c := q.Contract
	for i := range ruleSettings {
		s := &ruleSettings[i]
		if c.Rules[s.rule] == nil || !slices.Contains(c.OwnKeys, s.key) || a.sharesContract(q) {
			continue
		}
		switch {
		case c.Disable.Has(s.rule):
			a.ignored(q, s.key, "the rule is disabled", "Remove "+s.key+", or take the rule out of disable.")
		case s.limit != nil && !s.limit.on(c):
			a.ignored(q, s.key, s.limit.key+" is off", "Set "+s.limit.key+", or remove "+s.key+".")
		case !s.applies(q.Profile) && a.writtenFor(q, &s.setting):
			reason, fix := whyIgnored(q, &s.setting)
			a.ignored(q, s.key, reason, fix)
		}
	}
}
