package config

import (
	"reflect"
	"time"

	"github.com/thumper/thumper/model"
)

// ruleSections are the value of the key "rules".
type ruleSections map[model.Rule]*ruleSection

var (
	appRules = model.Rules(model.Blind, model.ConfirmLatency, model.PublishFailures, model.Unroutable)
	// eventRules report something that has happened, so a `for` could only hide it.
	eventRules = model.Rules(model.MessagesLost, model.Restarted, model.BadConfig)
)

// rules decodes a mapping from the names of rules to their settings.
func (d decoder) rules(e entry, into reflect.Value) keyState {
	if !d.checkMapping(e, []field{{key: model.DeadLetters.String()}}) {
		return invalid
	}
	all := ruleSections{}
	for _, child := range d.entries(e) {
		rule, known := model.ParseRule(normalizeName(child.key))
		s := new(ruleSection)
		switch {
		case !keyLike.MatchString(child.key) || isBareFlowKey(child):
			d.unknownKey(child, false, nil)
		case !known || !configurableRules.Has(rule):
			d.unknown(child.at, "rule", child.key, configurableRules.Names())
		case all[rule] != nil:
			d.add(child.at, "%s is set twice; it is also set at %s", rule, all[rule].start)
		case d.checkTag(child) && d.section(child, reflect.ValueOf(s).Elem()) == set:
			s.start, all[rule] = child.at, s
			d.checkRuleSection(rule, s)
		}
	}
	into.Set(reflect.ValueOf(all))
	return set
}

func (d decoder) checkRuleSection(rule model.Rule, s *ruleSection) {
	switch {
	case !s.hasValue("for"):
	case eventRules.Has(rule):
		d.add(s.at("for"), "%s takes no for, because it reports an event and not a state that lasts", rule)
	case model.AuditRules.Has(rule) && rule != model.NoDeadLetterPath: // a path that breaks opens an incident
		d.add(s.at("for"), "%s takes no for, because it is an audit rule and opens no incident", rule)
	}
}

// checkContractRules reports the rules that never read a contract.
func (l *loader) checkContractRules(keys *contractKeys) {
	for rule := range model.ClusterRules.All() {
		if s := keys.Rules[rule]; s != nil {
			l.add(s.start, "%s is not judged for single queues; set it in the rules of defaults", rule)
		}
	}
}

// checkAppRules reports the rules that never read an app's settings.
func (l *loader) checkAppRules(keys *contractKeys) {
	for rule := range (model.AllRules &^ appRules).All() {
		place := "the queue's contract"
		if model.ClusterRules.Has(rule) {
			place = "defaults"
		}
		if s := keys.Rules[rule]; s != nil {
			l.add(s.start, "%s is not judged for apps; set it in the rules of %s", rule, place)
		}
	}
}

// resolveRules merges the contract's rules with those of the defaults, key by key. c has all its other values.
func (r contractResolver) resolveRules(c *model.Contract, own *contractKeys) {
	for rule := range configurableRules.All() {
		settings, byDefault := own.Rules[rule].settings(), r.defaults.Rules[rule].settings()
		if settings != nil {
			c.OwnKeys = append(c.OwnKeys, "rules."+rule.String())
		}
		if byDefault != nil {
			if !r.defaultApplies(c.Tier, "severity", reflect.ValueOf(byDefault.Severity), reflect.ValueOf(c.Severity)) {
				byDefault.Severity = ""
			}
			if !r.defaultApplies(c.Tier, "for", reflect.ValueOf(byDefault.For.Value), reflect.ValueOf(c.For)) {
				byDefault.For = model.Maybe[time.Duration]{}
			}
		}
		if merged := settings.Or(byDefault); merged != nil && *merged != (model.RuleSettings{}) {
			if c.Rules == nil {
				c.Rules = map[model.Rule]*model.RuleSettings{}
			}
			c.Rules[rule] = merged
		}
	}
}

// settings returns nil if the section is nil or sets nothing.
func (s *ruleSection) settings() *model.RuleSettings {
	if s == nil || !s.hasValue("severity") && !s.hasValue("for") {
		return nil
	}
	return &model.RuleSettings{
		Severity: s.Severity, For: model.Maybe[time.Duration]{Value: s.For, Known: s.hasValue("for")},
	}
}
