package definitions

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// queueTypes is a set of queue types.
type queueTypes uint8

const (
	classic queueTypes = 1 << iota
	quorum
	stream
)

// typeBit returns 0 for a type that the broker does not have.
func typeBit(kind model.QueueType) queueTypes {
	switch kind {
	case model.Classic:
		return classic
	case model.Quorum:
		return quorum
	case model.Stream:
		return stream
	}
	return 0
}

// argumentRule says which queue types accept an argument in some versions. The other types refuse it.
type argumentRule struct {
	types queueTypes
	values
	versions
}

// tenYears is the longest TTL that an argument may have, in milliseconds.
const tenYears = 315_360_000_000

// queueArguments has the arguments that the broker knows. It stores any other argument without a check.
var queueArguments = map[string][]argumentRule{
	"x-queue-type":                    {{types: classic | quorum | stream, values: anyText}},
	"x-expires":                       {{types: classic | quorum, values: between(1, tenYears)}},
	"x-message-ttl":                   {{types: classic | quorum, values: between(0, tenYears)}},
	"x-dead-letter-exchange":          {{types: classic | quorum, values: anyText}},
	"x-dead-letter-routing-key":       {{types: classic | quorum, values: anyText}},
	"x-max-length":                    {{types: classic | quorum, values: atLeast(0)}},
	"x-max-length-bytes":              {{types: classic | quorum | stream, values: atLeast(0)}},
	"x-overflow":                      {{types: classic | quorum, values: overflows}},
	"x-single-active-consumer":        {{types: classic | quorum, values: anyBool}},
	"x-max-priority":                  {{types: classic, values: between(0, 255)}},
	"x-queue-mode":                    {{classic, queueModes, versions{until: 403}}, {classic, anyValue, from43}},
	"x-queue-version":                 {{types: classic, values: between(1, 2)}},
	"x-queue-master-locator":          {{types: classic, values: anyValue}},
	"x-dead-letter-strategy":          {{types: quorum, values: strategies}},
	"x-delivery-limit":                {{types: quorum, values: anyValue}},
	"x-max-in-memory-length":          {{types: quorum, values: atLeast(0)}},
	"x-max-in-memory-bytes":           {{types: quorum, values: atLeast(0)}},
	"x-quorum-initial-group-size":     {{types: quorum, values: atLeast(1)}},
	"x-consumer-timeout":              {{quorum, atLeast(0), from43}},
	"x-consumer-disconnected-timeout": {{quorum, atLeast(0), from43}},
	"x-delayed-retry-type":            {{quorum, anyValue, from43}},
	"x-delayed-retry-min":             {{quorum, anyValue, from43}},
	"x-delayed-retry-max":             {{quorum, anyValue, from43}},
	"x-max-age":                       {{types: stream, values: maxAge}},
	"x-stream-max-segment-size-bytes": {{types: stream, values: atLeast(0)}},
	"x-stream-filter-size-bytes":      {{stream, atLeast(0), from43}},
	"x-initial-cluster-size":          {{types: stream, values: atLeast(1)}},
	"x-queue-leader-locator": {
		{quorum | stream, locators, before4}, {classic | quorum | stream, allLocators, from4},
	},
}

var before4, from4, from43 = versions{until: 400}, versions{from: 400}, versions{from: 403}

func (b *builder) checkQueueArguments(arguments model.Table, kind model.QueueType) {
	for key, raw := range arguments {
		for _, rule := range queueArguments[key] {
			switch {
			case !rule.versions.has(b.version), containsNull(raw):
			case rule.types&typeBit(kind) == 0:
				b.fault(Refused, fmt.Sprintf("a %s queue cannot have the argument %q in %s", kind, key, b.release()),
					`Remove the argument, or set "x-queue-type" to a type that has it.`)
			case key == "x-delivery-limit": // The broker stores any value, and then does not apply it.
				b.checkValue(Differs, key, raw, anyInteger)
			default:
				b.checkValue(Refused, key, raw, rule.values)
			}
		}
	}
	if arguments["x-dead-letter-routing-key"] != nil && arguments["x-dead-letter-exchange"] == nil {
		b.fault(Refused, "it has x-dead-letter-routing-key without x-dead-letter-exchange",
			"Set both as arguments, or set the routing key in a policy.")
	}
}
