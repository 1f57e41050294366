package topology

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kinds is a set of the things that a policy can apply to.
type kinds uint8

const (
	anExchange kinds = 1 << iota
	aClassicQueue
	aQuorumQueue
	aStream
	aPluginQueue
	anyQueue = aClassicQueue | aQuorumQueue | aStream | aPluginQueue
)

var applyTo = map[string]kinds{
	"": anExchange | anyQueue, "all": anExchange | anyQueue, "exchanges": anExchange, "queues": anyQueue,
	"classic_queues": aClassicQueue, "quorum_queues": aQuorumQueue, "streams": aStream,
}

func kindOf(t model.QueueType) kinds {
	switch t {
	case model.Classic, "":
		return aClassicQueue
	case model.Quorum:
		return aQuorumQueue
	case model.Stream:
		return aStream
	}
	return aPluginQueue
}

// lacking returns the queue types that do not support a policy key. One such
// key makes the broker skip the whole policy. shifts means that an earlier
// version answers otherwise.
func lacking(key string, version model.Version) (types kinds, shifts bool) {
	since := func(major, minor int, before, after kinds) (kinds, bool) {
		if version.AtLeast(major, minor) {
			return after, true
		}
		return before, false
	}
	switch key {
	case "max-age", "stream-max-segment-size-bytes", "initial-cluster-size":
		return aClassicQueue | aQuorumQueue, false
	case "delivery-limit", "dead-letter-strategy", "target-group-size":
		return aClassicQueue | aStream, false
	case "max-priority", "queue-mode", "queue-master-locator",
		"ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure":
		return aQuorumQueue | aStream, false
	case "expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key", "max-length", "overflow":
		return aStream, false
	case "max-in-memory-length", "max-in-memory-bytes":
		return since(3, 13, aStream, aClassicQueue|aStream)
	case "queue-leader-locator":
		return since(4, 0, aClassicQueue, 0)
	}
	return 0, false
}

// policy is a policy, ready to be matched.
type policy struct {
	*model.Policy
	applies  kinds
	settings *model.Settings
	pattern  *pattern
}

// policySet holds a vhost's policies, or its operator policies.
type policySet struct {
	all    []*policy
	byName map[string]*policy
	// shifts means that an upgrade changes which queues some policy applies to,
	// so the names that the live broker reports may not hold for the target version.
	shifts bool
	index  *needles[*policy]
	found  []*policy
}

func (s *policySet) add(from *model.Policy, version model.Version) {
	p := &policy{Policy: from, applies: applyTo[from.ApplyTo]}
	for key := range from.Definition {
		types, shifts := lacking(key, version)
		p.applies &^= types
		s.shifts = s.shifts || shifts
	}
	if s.byName == nil {
		s.byName = map[string]*policy{}
	}
	s.all, s.byName[from.Name] = append(s.all, p), p
}

// inForce returns a queue's policy: the one that the broker reports, or else
// the one that it would pick. doubt says why that cannot be told.
func (s *policySet) inForce(q *queue, reported model.Maybe[string]) (p *policy, doubt string) {
	if !reported.Known || s.shifts && kindOf(q.Type) == aClassicQueue {
		p, doubt = s.match(q.ID.Name, kindOf(q.Type))
		if doubt == "" || !reported.Known {
			return p, doubt
		}
	}
	p = s.byName[reported.Value]
	if p == nil && reported.Value != "" {
		return nil, fmt.Sprintf("policy %q has not been read yet", reported.Value)
	}
	return p, ""
}

// match returns the applicable policy of the highest priority whose pattern matches name.
func (s *policySet) match(name string, kind kinds) (best *policy, doubt string) {
	if len(s.all) == 0 {
		return nil, ""
	}
	if s.index == nil {
		s.index = &needles[*policy]{}
		for _, p := range s.all {
			p.pattern = parsePattern(p.Pattern)
			s.index.add(p.pattern.literal, p.pattern.anchored, p)
		}
	}
	s.found = slices.DeleteFunc(s.index.find(s.found[:0], name), func(p *policy) bool { return p.applies&kind == 0 })
	slices.SortFunc(s.found, func(a, b *policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
	for _, p := range s.found {
		if best != nil && p.Priority < best.Priority {
			break
		}
		switch matches, certain := p.pattern.match(name); {
		case !certain:
			return nil, fmt.Sprintf("cannot tell whether the pattern of policy %q matches", p.Name)
		case matches && best == nil:
			best = p
		case matches && !maps.EqualFunc(p.Definition, best.Definition, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }):
			return nil, fmt.Sprintf("policies %q and %q match with the same priority, so the broker may pick either", best.Name, p.Name)
		}
	}
	return best, ""
}

// applyPolicies fills in the queue's policies and effective settings.
func (v *vhost) applyPolicies(q *queue, cache *settingsCache) {
	var user, operator *policy
	if v.topology != nil {
		var doubt, operatorDoubt string
		user, doubt = v.policies.inForce(q, q.Policy)
		operator, operatorDoubt = v.operatorPolicies.inForce(q, q.OperatorPolicy)
		if v.topology.Covers(q.ID) {
			q.UnresolvedReason = cmp.Or(doubt, operatorDoubt)
			q.Resolved = q.UnresolvedReason == ""
		}
	}
	if user != nil {
		q.AppliedPolicy = user.Policy
	}
	if operator != nil {
		q.AppliedOperatorPolicy = operator.Policy
	}
	q.Effective = cache.effective(sources{kindOf(q.Type), q.Arguments, user.read(), operator.read()})
}

// read returns what the policy says about messages. No policy says nothing.
func (p *policy) read() *model.Settings {
	if p == nil {
		return nothing
	}
	if p.settings == nil {
		p.settings = new(ParseSettings(p.Definition, ""))
	}
	return p.settings
}
