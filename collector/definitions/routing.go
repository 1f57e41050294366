package definitions

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const localRandom = "x-local-random"

// exchangeTypes are the types that need no plugin.
var exchangeTypes = map[string]versions{
	"direct": {}, "fanout": {}, "topic": {}, "headers": {}, localRandom: from4, "x-modulus-hash": from43,
}

// builtinType returns the type of an exchange that the broker declares itself, or "".
func (b *builder) builtinType(vhost, name string) string {
	switch {
	case name == "amq.rabbitmq.log" && vhost == "/", name == "amq.rabbitmq.event":
		b.needsPlugin(exchangeKind, name)
		return "topic"
	case name == "amq.rabbitmq.trace":
		return "topic"
	}
	return topology.BuiltinExchanges[name]
}

func (b *builder) addExchange(e *objectEntry) {
	id := model.ExchangeID{Vhost: b.begin(exchangeKind, e.Vhost, e.Name.Value), Name: e.Name.Value}
	if !b.require(e.Name.Known, "name") {
		return
	}
	if id.Name == "" || strings.HasPrefix(id.Name, reservedPrefix) {
		if kind := b.builtinType(id.Vhost, id.Name); kind == "" || kind != e.Type || len(e.Arguments.values) > 0 {
			b.reservedName()
		}
		return
	}
	if first, ok := b.exchanges[id]; ok {
		if e.Type != first.entry.Type || !e.sameSettings(first.entry) {
			b.duplicate(first.after, keepsEither)
		}
		return
	}
	b.checkExchange(e)
	b.exchanges[id] = declared[objectEntry]{e, b.entry.after}
	b.Topology.Exchanges = append(b.Topology.Exchanges, model.Exchange{
		ID: id, Type: cmp.Or(e.Type, "direct"), Durable: e.durable(), AutoDelete: e.autoDelete(),
		Internal: e.Internal.value.Value, Arguments: management.NilIfEmpty(e.Arguments.values),
	})
}

func (b *builder) checkExchange(e *objectEntry) {
	if b.version.AtLeast(4, 2) {
		b.checkFlag(Differs, "durable", e.Durable)
	} else {
		b.require(e.Durable.isSet(), "durable")
	}
	b.checkFlag(Differs, "auto_delete", e.AutoDelete)
	b.checkFlag(Differs, "internal", e.Internal)
	b.checkArguments(e.Arguments)
	since, builtin := exchangeTypes[e.Type]
	switch {
	case builtin && since.has(b.version), !b.require(e.Type != "", "type"):
	case strings.HasPrefix(e.Type, "x-"): // AMQP keeps this prefix for extensions.
		b.needsPlugin("exchange type", e.Type)
	default:
		b.fault(Refused, fmt.Sprintf("%q is not an exchange type", e.Type), "Use direct, fanout, topic or headers.")
	}
}

type bindingEntry struct {
	Vhost       string              `json:"vhost"`
	Source      model.Maybe[string] `json:"source"`
	Destination string              `json:"destination"`
	Kind        string              `json:"destination_type"`
	RoutingKey  model.Maybe[string] `json:"routing_key"`
	Arguments   table               `json:"arguments"`
}

var matchModes = oneOf("all", "any", "all-with-x", "any-with-x")

func (b *builder) addBinding(e *bindingEntry) {
	vhost := b.begin("the binding to", e.Vhost, e.Destination)
	if !b.require(e.Source.Known, "source") || !b.require(e.Destination != "", "destination") ||
		!b.require(e.Kind == queueKind || e.Kind == exchangeKind, "destination_type") {
		return
	}
	b.checkArguments(e.Arguments)
	if !e.RoutingKey.Known {
		b.fault(Differs, `it has no "routing_key" that is text`, `Set "routing_key", to "" if the exchange ignores it.`)
	}
	effect := b.refusedFrom(3, 13)
	sourceType := b.boundExchange(effect, vhost, e.Source.Value)
	var destination declaredQueue
	if e.Kind == exchangeKind {
		if b.boundExchange(effect, vhost, e.Destination) == "" {
			return
		}
	} else if destination = b.queues[model.QueueID{Vhost: vhost, Name: e.Destination}]; destination.entry == nil ||
		destination.leftOut {
		b.missing(effect, id{queueKind, vhost, e.Destination})
		return
	}
	b.checkBinding(effect, e, sourceType, destination.kind)
	if sourceType != "" && e.Source.Value != "" { // A topology leaves out the bindings of the default exchange.
		b.Topology.Bindings = append(b.Topology.Bindings, model.Binding{
			Vhost: vhost, Source: e.Source.Value, Destination: e.Destination, ToExchange: e.Kind == exchangeKind,
			RoutingKey: e.RoutingKey.Value, Arguments: management.NilIfEmpty(e.Arguments.values),
		})
	}
}

// checkBinding applies the rules of the source's type. queueType is "" if the destination is an exchange.
func (b *builder) checkBinding(effect Effect, e *bindingEntry, sourceType string, queueType model.QueueType) {
	key, mode := e.RoutingKey.Value, e.Arguments.values["x-match"]
	switch {
	case sourceType == "headers" && mode != nil:
		b.checkValue(effect, "x-match", mode, matchModes)
	case sourceType == localRandom && (key != "" || queueType != model.Classic):
		b.fault(effect, "an "+localRandom+" exchange binds only classic queues, with an empty routing key",
			"Change the binding, or the type of the exchange.")
	case sourceType == "topic" && b.limitsHashes() && countHashes(key) > maxHashes:
		b.fault(effect, fmt.Sprintf(`its routing key has more than %d "#" wildcards`, maxHashes), "Use fewer wildcards.")
	}
}

func countHashes(key string) (n int) {
	for word := range strings.SplitSeq(key, ".") {
		if word == "#" {
			n++
		}
	}
	return n
}

// maxHashes is how many "#" a topic binding may have, from RabbitMQ 4.3.5.
const maxHashes = 2

// limitsHashes takes 4.3 without a patch number, as in a target version, for its newest release.
func (b *builder) limitsHashes() bool {
	return b.version.AtLeast(4, 4) || b.version.AtLeast(4, 3) && (b.version.Patch == 0 || b.version.Patch >= 5)
}

// boundExchange returns the type of an exchange that a binding names. It reports a missing one, and returns "".
func (b *builder) boundExchange(effect Effect, vhost, name string) string {
	if x, ok := b.exchanges[model.ExchangeID{Vhost: vhost, Name: name}]; ok {
		return cmp.Or(x.entry.Type, "direct")
	}
	kind := b.builtinType(vhost, name)
	if kind == "" {
		b.missing(effect, id{exchangeKind, vhost, name})
	}
	return kind
}
