package definitions

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const policyKind, operatorPolicyKind = "policy", "operator policy"

type policyEntry struct {
	Vhost      string              `json:"vhost"`
	Name       string              `json:"name"`
	Pattern    model.Maybe[string] `json:"pattern"`
	ApplyTo    jsontext.Value      `json:"apply-to"`
	Priority   jsontext.Value      `json:"priority"`
	Definition table               `json:"definition"`
}

func (e *policyEntry) policy(key id) model.Policy {
	fields := model.Table{"apply-to": []byte(e.ApplyTo), "priority": []byte(e.Priority)}
	return model.Policy{
		Vhost: key.vhost, Name: key.name, Pattern: e.Pattern.Value, ApplyTo: fields.Text("apply-to").Or("all"),
		Priority: int(fields.Number("priority").Value), Definition: e.Definition.values,
	}
}

var (
	oldTargets = oneOf("all", "exchanges", "queues")
	targets    = oneOf("all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams")
)

func (b *builder) addPolicy(e *policyEntry) {
	b.begin(policyKind, e.Vhost, e.Name)
	b.storePolicy(e)
}

// storePolicy checks and stores the current entry, which is a policy or an operator policy.
func (b *builder) storePolicy(e *policyEntry) {
	if e.ApplyTo != nil && b.version.AtLeast(3, 12) {
		b.checkValue(Refused, "apply-to", e.ApplyTo, targets)
	} else if e.ApplyTo != nil {
		b.checkValue(Refused, "apply-to", e.ApplyTo, oldTargets)
	}
	if e.Priority != nil && b.checkValue(Refused, "priority", e.Priority, anyNumber) && !anyInteger.has(e.Priority) {
		b.unknown(fmt.Sprintf("the priority of %s is not a whole number", b.entry), "Use a whole number.")
	}
	if b.require(len(e.Definition.values) > 0 && !e.Definition.malformed, "definition") {
		b.checkDefinition(e.Definition.values)
	}
	if !b.checkPattern("pattern", e.Pattern) || !b.require(e.Name != "", "name") {
		return
	}
	key := b.entry.id
	if first, ok := b.policies[key]; ok && !samePolicy(first.entry.policy(key), e.policy(key)) {
		b.duplicate(first.after, keepsLast)
	}
	b.policies[key] = declared[policyEntry]{e, b.entry.after}
}

func samePolicy(a, b model.Policy) bool {
	return a.Pattern == b.Pattern && a.ApplyTo == b.ApplyTo && a.Priority == b.Priority &&
		topology.CompareTables(a.Definition, b.Definition) == 0
}

func (b *builder) collectPolicies() {
	for key, last := range b.policies {
		list := &b.Topology.Policies
		if key.kind == operatorPolicyKind {
			list = &b.Topology.OperatorPolicies
		}
		*list = append(*list, last.entry.policy(key))
	}
}

type parameterEntry struct {
	Component string         `json:"component"`
	Vhost     string         `json:"vhost"`
	Name      string         `json:"name"`
	Value     jsontext.Value `json:"value"`
}

// addParameter reads operator policies and the limits of vhosts, which have no section of their own.
func (b *builder) addParameter(e *parameterEntry) {
	kind := "parameter"
	if e.Component == "operator_policy" {
		kind = operatorPolicyKind
	}
	vhost := b.begin(kind, e.Vhost, e.Name)
	var fields table
	isObject := json.Unmarshal(e.Value, &fields) == nil && !fields.malformed
	switch e.Component {
	case "":
		b.require(false, "component")
	case "policy":
		b.fault(Refused, "a policy cannot be a parameter", `Move it to "policies".`)
	case "operator_policy":
		var policy policyEntry
		if b.require(isObject && json.Unmarshal(e.Value, &policy) == nil, "value") {
			policy.Name = e.Name
			b.addOperatorPolicy(&policy, fields.values)
		}
	case "vhost-limits":
		if b.require(isObject, "value") {
			b.checkLimits(fields.values, "max-queues")
			limits := b.vhosts[vhost]
			limits.maxQueues = cmp.Or(fields.values.Number("max-queues"), limits.maxQueues)
		}
	default:
		b.needsPlugin("parameter component", e.Component)
	}
}

func (b *builder) addOperatorPolicy(e *policyEntry, fields model.Table) {
	for field := range fields {
		if field != "pattern" && field != "definition" && field != "priority" && field != "apply-to" {
			b.fault(Refused, fmt.Sprintf("its value has the unknown field %q", field), "Remove the field.")
		}
	}
	b.require(e.Priority != nil, "priority")
	if e.ApplyTo == nil {
		b.fault(Differs, `without "apply-to" it applies to nothing`, `Set "apply-to": "queues".`)
		e.ApplyTo = jsontext.Value(`"exchanges"`)
	}
	b.storePolicy(e)
}
