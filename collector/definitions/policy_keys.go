package definitions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
)

// keyRule says which values a policy key accepts in some versions.
type keyRule struct {
	values
	versions
	// operator holds the versions, among those, in which an operator policy may have the key.
	operator versions
}

var (
	always, never             = versions{}, versions{until: 1}
	from311, from312, from313 = versions{from: 311}, versions{from: 312}, versions{from: 313}
	promotions                = oneOf("always", "when-synced")
)

// policyKeys has the keys that need no plugin. The broker refuses a key that it does not know.
var policyKeys = map[string][]keyRule{
	"alternate-exchange":            {{anyText, always, never}},
	"dead-letter-exchange":          {{anyText, always, never}},
	"dead-letter-routing-key":       {{anyText, always, never}},
	"dead-letter-strategy":          {{strategies, always, never}},
	"message-ttl":                   {{atLeast(0), always, always}},
	"expires":                       {{atLeast(1), always, always}},
	"max-length":                    {{atLeast(0), always, always}},
	"max-length-bytes":              {{atLeast(0), always, always}},
	"max-in-memory-length":          {{atLeast(0), always, always}},
	"max-in-memory-bytes":           {{atLeast(0), always, always}},
	"overflow":                      {{overflows, always, from312}},
	"delivery-limit":                {{atLeast(0), before4, always}, {anyInteger, from4, always}},
	"queue-mode":                    {{queueModes, always, never}},
	"queue-version":                 {{between(1, 2), always, from311}},
	"queue-leader-locator":          {{locators, always, never}},
	"max-age":                       {{maxAge, always, never}},
	"initial-cluster-size":          {{atLeast(0), always, never}},
	"stream-max-segment-size-bytes": {{segmentSizes, always, never}},
	"stream-filter-size-bytes":      {{filterSizes, from313, never}},
	"target-group-size":             {{atLeast(1), from313, always}},
	"consumer-timeout":              {{atLeast(0), from312, never}},
	"consumer-disconnected-timeout": {{atLeast(0), from43, never}},
	"delayed-retry-type":            {{oneOf("all", "failed", "returned", "disabled"), from43, always}},
	"delayed-retry-min":             {{atLeast(1), from43, always}},
	"delayed-retry-max":             {{atLeast(1), from43, always}},
	"ha-mode":                       {{oneOf("all", "exactly", "nodes"), before4, from311}},
	"ha-params":                     {{anyValue, before4, from311}},
	"ha-sync-mode":                  {{oneOf("automatic", "manual"), before4, from311}},
	"ha-sync-batch-size":            {{atLeast(1), before4, never}},
	"ha-promote-on-shutdown":        {{promotions, before4, never}},
	"ha-promote-on-failure":         {{promotions, before4, never}},
	"queue-master-locator": {
		{oneOf("min-masters", "client-local", "random"), before4, never}, {allLocators, versions{400, 403}, always},
	},
}

// pluginPolicyKeys belong to the federation and sharding plugins.
var pluginPolicyKeys = []string{
	"federation-upstream", "federation-upstream-set", "federation-upstream-pattern", "shards-per-node", "routing-key",
}

func (b *builder) checkDefinition(definition model.Table) {
	var mirroring []string
	for key, raw := range definition {
		rules := policyKeys[key]
		i := slices.IndexFunc(rules, func(r keyRule) bool { return r.versions.has(b.version) })
		isOperator, isMirroring := b.entry.kind == operatorPolicyKind, rules != nil && strings.HasPrefix(key, "ha-")
		if isMirroring {
			mirroring = append(mirroring, key)
		}
		switch {
		case i < 0 && isMirroring:
		case i < 0 && !isOperator && slices.Contains(pluginPolicyKeys, key):
			b.needsPlugin("policy key", key)
		case i < 0:
			b.fault(Refused, fmt.Sprintf("%s does not accept the key %q", b.release(), key),
				`Remove the key, or correct its name. A policy's keys do not start with "x-".`)
		case isOperator && !rules[i].operator.has(b.version):
			b.fault(Refused, fmt.Sprintf("an operator policy cannot have the key %q in %s", key, b.release()),
				"Move the key to a policy.")
		default:
			b.checkValue(Refused, key, raw, rules[i].values)
		}
	}
	if mirroring != nil {
		b.checkMirroring(definition, mirroring)
	}
	if b.version.AtLeast(4, 3) {
		b.checkDelayedRetry(definition)
	}
}

var nodeNames = values{"a list of node names", func(v jsontext.Value) bool {
	var names []string
	return json.Unmarshal(v, &names) == nil && len(names) > 0
}}

// checkMirroring checks the ha-* keys, which depend on each other.
func (b *builder) checkMirroring(definition model.Table, keys []string) {
	mode, params := definition.Text("ha-mode").Value, definition["ha-params"]
	switch {
	case b.version.AtLeast(4, 0):
		slices.Sort(keys)
		b.fault(Refused, "it has "+strings.Join(keys, ", ")+", and RabbitMQ 4.0 removed mirrored queues",
			"Remove the ha-* keys, and use quorum queues for replication.")
	case !b.require(definition["ha-mode"] != nil, "ha-mode"):
	case mode == "all" && params != nil:
		b.fault(Refused, `"ha-mode": "all" takes no "ha-params"`, `Remove "ha-params".`)
	case mode == "exactly":
		b.checkValue(Refused, "ha-params", params, atLeast(1))
	case mode == "nodes":
		b.checkValue(Refused, "ha-params", params, nodeNames)
	}
}

func (b *builder) checkDelayedRetry(definition model.Table) {
	low := definition.Number("delayed-retry-min")
	if definition.Text("delayed-retry-type").Or("disabled") != "disabled" {
		b.require(low.Known, "delayed-retry-min")
	}
	if high := definition["delayed-retry-max"]; high != nil && low.Value > 1 {
		b.checkValue(Refused, "delayed-retry-max", high, atLeast(low.Value))
	}
}
