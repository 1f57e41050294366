package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kinds is a set of the things that a policy can apply to.
type kinds uint8

const (
	exchangeKind kinds = 1 << iota
	classicKind
	quorumKind
	streamKind
	pluginQueueKind
	queueKinds = classicKind | quorumKind | streamKind | pluginQueueKind
)

var applyTo = map[string]kinds{
	"": exchangeKind | queueKinds, "all": exchangeKind | queueKinds, "exchanges": exchangeKind, "queues": queueKinds,
	"classic_queues": classicKind, "quorum_queues": quorumKind, "streams": streamKind,
}

func kindOf(t model.QueueType) kinds {
	switch t {
	case model.Classic, "":
		return classicKind
	case model.Quorum:
		return quorumKind
	case model.Stream:
		return streamKind
	}
	return pluginQueueKind
}

// unsupportedBy returns the queue types that do not support a policy key. One such key makes the broker skip the
// whole policy.
func unsupportedBy(key string, version model.Version) kinds {
	switch key {
	case "max-age", "stream-max-segment-size-bytes", "initial-cluster-size":
		return classicKind | quorumKind
	case "delivery-limit", "dead-letter-strategy", "target-group-size":
		return classicKind | streamKind
	case "max-priority", "queue-mode", "queue-master-locator",
		"ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure":
		return quorumKind | streamKind
	case "expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key", "max-length", "overflow":
		return streamKind
	case "max-in-memory-length", "max-in-memory-bytes":
		if version.AtLeast(3, 13) {
			return classicKind | streamKind
		}
		return streamKind
	case "queue-leader-locator":
		if !version.AtLeast(4, 0) {
			return classicKind
		}
	}
	return 0
}

// policy is a policy, ready to be matched.
type policy struct {
	*model.Policy
	applies  kinds
	settings model.Settings
	pattern  *pattern
}

// policySet holds a vhost's policies, or its operator policies.
type policySet struct {
	all    []*policy
	byName map[string]*policy
	// versionDependent means that an upgrade changes which queues some policy applies to. The policy names that the live
	// broker reports may then be wrong for the target version.
	versionDependent bool
	index            *substringIndex[*policy]
	found            []*policy
	// perPriority counts the policies of each priority.
	perPriority map[int]int
	// tied holds the pairs that the last match could not choose between.
	tied [][2]*model.Policy
}

func (s *policySet) add(from *model.Policy, version model.Version) {
	p := &policy{Policy: from, applies: appliesTo(from, version), settings: ParseSettings(from.Definition, "")}
	for key := range from.Definition {
		unsupported := unsupportedBy(key, version)
		s.versionDependent = s.versionDependent || unsupported != unsupportedBy(key, model.Version{})
	}
	if s.byName == nil {
		s.byName, s.perPriority = map[string]*policy{}, map[int]int{}
	}
	s.perPriority[from.Priority]++
	s.all, s.byName[from.Name] = append(s.all, p), p
}

// applied returns a queue's policy: the one that the broker reports, or else the one that it would pick. If that
// cannot be decided, it returns the reason. It also records the queue's ties.
func (s *policySet) applied(q *queue, reported model.Maybe[string], operator bool) (p *policy, unknown string) {
	named, kind := s.byName[reported.Value], kindOf(q.Type)
	decides := !reported.Known || s.versionDependent && kind == classicKind
	if decides || named != nil && s.perPriority[named.Priority] > 1 {
		p, unknown = s.match(q.ID.Name, kind)
		for _, pair := range s.tied {
			q.PolicyTies = append(q.PolicyTies, model.PolicyTie{First: pair[0], Second: pair[1], Operator: operator})
		}
	}
	switch {
	case decides && (unknown == "" || !reported.Known):
		return p, unknown
	case named == nil && reported.Value != "":
		return nil, fmt.Sprintf("policy %q has not been read yet", reported.Value)
	}
	return named, ""
}

// match returns the applicable policy of the highest priority whose pattern matches name. It sets s.tied.
func (s *policySet) match(name string, kind kinds) (best *policy, unknown string) {
	s.tied = s.tied[:0]
	if len(s.all) == 0 {
		return nil, ""
	}
	if s.index == nil {
		s.index = &substringIndex[*policy]{}
		for _, p := range s.all {
			p.pattern = parsePattern(p.Pattern)
			s.index.add(p.pattern.literal, p.pattern.anchored, p)
		}
	}
	s.found = s.index.find(s.found[:0], name)
	s.found = slices.DeleteFunc(s.found, func(p *policy) bool { return p.applies&kind == 0 })
	slices.SortFunc(s.found, func(a, b *policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
	for _, p := range slices.Compact(s.found) {
		if best != nil && p.Priority < best.Priority || len(s.tied) == maxRelated {
			break
		}
		matches, certain := p.pattern.match(name)
		switch {
		case !certain:
			return nil, fmt.Sprintf("it is not known whether the pattern of policy %q matches", p.Name)
		case matches && best == nil:
			best = p
		case matches && CompareTables(p.Definition, best.Definition) != 0:
			s.tied = append(s.tied, [2]*model.Policy{best.Policy, p.Policy})
		}
	}
	if len(s.tied) > 0 {
		const tie = "policies %q and %q match with the same priority, so the broker may pick either"
		return nil, fmt.Sprintf(tie, best.Name, s.tied[0][1].Name)
	}
	return best, ""
}

// applyPolicies sets the queue's policies, and returns the sources of its effective settings.
func (v *vhost) applyPolicies(q *queue) settingSources {
	from := settingSources{kindOf(q.Type), cmp.Or(q.Arguments, noSettings), noSettings, noSettings}
	if v.topology == nil {
		return from
	}
	user, userUnknown := v.policies.applied(q, q.Policy, false)
	operator, operatorUnknown := v.operatorPolicies.applied(q, q.OperatorPolicy, true)
	if v.topology.Covers(q.ID) {
		q.UnresolvedReason = cmp.Or(userUnknown, operatorUnknown)
		q.Resolved = q.UnresolvedReason == ""
	}
	if user != nil {
		q.AppliedPolicy, from.policy = user.Policy, &user.settings
	}
	if operator != nil {
		q.AppliedOperatorPolicy, from.operator = operator.Policy, &operator.settings
	}
	return from
}
