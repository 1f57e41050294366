package definitions

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// exportedForms reads the other forms in which brokers export and import booleans and tables.
var exportedForms = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(decodeBool), json.UnmarshalFromFunc(decodePairs),
))

// decodeBool also accepts "true" and "false" as text, and refuses anything else.
func decodeBool(in *jsontext.Decoder, flag *model.Maybe[bool]) error {
	token, err := in.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if text := token.String(); text == "true" || text == "false" {
		*flag = model.Some(text == "true")
		return nil
	}
	return errors.New("not true or false")
}

// decodePairs reads a table that some versions export as [["max-length", 5]], or as [] if it is empty.
func decodePairs(in *jsontext.Decoder, table *model.Table) error {
	if in.PeekKind() != '[' {
		return errors.ErrUnsupported // The library then decodes it as usual.
	}
	var pairs [][2]jsontext.Value
	err := json.UnmarshalDecode(in, &pairs)
	*table = model.Table{}
	for _, pair := range pairs {
		var key string
		err = cmp.Or(err, json.Unmarshal(pair[0], &key))
		(*table)[key] = []byte(pair[1])
	}
	return err
}

// builder converts a file's entries.
type builder struct {
	defaultVhost string
	// queueTypes has every vhost, with its default queue type or "".
	queueTypes map[string]model.QueueType
	snapshot   model.Snapshot
	topology   model.Topology
}

// useVhost returns the vhost of an entry, and records that it exists.
func (b *builder) useVhost(vhost string) string {
	vhost = cmp.Or(vhost, b.defaultVhost)
	if _, ok := b.queueTypes[vhost]; !ok {
		b.queueTypes[vhost] = ""
	}
	return vhost
}

// finish adds the vhosts and their built-in exchanges, which exports leave out, and sorts everything.
func (b *builder) finish() {
	t := &b.topology
	for _, vhost := range slices.Sorted(maps.Keys(b.queueTypes)) {
		b.snapshot.Vhosts = append(b.snapshot.Vhosts, model.Vhost{Name: vhost})
		for name, kind := range topology.BuiltinExchanges {
			id := model.ExchangeID{Vhost: vhost, Name: name}
			t.Exchanges = append(t.Exchanges, model.Exchange{ID: id, Type: kind, Durable: true})
		}
	}
	management.SortRouting(t)
	t.Exchanges = slices.CompactFunc(t.Exchanges, func(a, b model.Exchange) bool { return a.ID == b.ID })
	b.snapshot.Queues = management.SortQueues(b.snapshot.Queues)
	b.snapshot.NodesProblem = &model.Problem{Reason: "a definitions file says nothing about nodes"}
}

type vhostMetadata struct {
	QueueType string `json:"default_queue_type"`
}

type vhostEntry struct {
	Name      string                     `json:"name"`
	QueueType model.Maybe[string]        `json:"default_queue_type"`
	Metadata  model.Maybe[vhostMetadata] `json:"metadata"`
}

func (b *builder) addVhost(e vhostEntry) error {
	if e.Name == "" {
		return errors.New("a vhost has no usable name")
	}
	b.queueTypes[e.Name] = cmp.Or(queueType(e.Metadata.Value.QueueType), queueType(e.QueueType.Value))
	return nil
}

// queueType reads a type as any version exports it: "quorum", "rabbit_quorum_queue", or "undefined" for none.
func queueType(name string) model.QueueType {
	if module, ok := strings.CutPrefix(name, "rabbit_"); ok {
		name = strings.TrimSuffix(module, "_queue")
	}
	if name == "undefined" {
		return ""
	}
	return model.QueueType(name)
}

// objectEntry is a queue or an exchange. The broker imports it as durable unless it says otherwise.
type objectEntry struct {
	Name       model.Maybe[string] `json:"name"`
	Vhost      string              `json:"vhost"`
	Type       string              `json:"type"`
	Durable    model.Maybe[bool]   `json:"durable"`
	AutoDelete model.Maybe[bool]   `json:"auto_delete"`
	Internal   model.Maybe[bool]   `json:"internal"`
	Arguments  model.Table         `json:"arguments"`
}

func (b *builder) addQueue(e objectEntry) error {
	if e.Name.Value == "" {
		return errors.New("a queue has no usable name")
	}
	id := model.QueueID{Vhost: b.useVhost(e.Vhost), Name: e.Name.Value}
	settings := topology.ParseSettings(e.Arguments, "x-")
	declared := cmp.Or(queueType(e.Arguments.Text("x-queue-type").Value), queueType(e.Type))
	b.snapshot.Queues = append(b.snapshot.Queues, model.Queue{Declaration: model.Declaration{
		ID: id, Type: cmp.Or(declared, b.queueTypes[id.Vhost], model.Classic),
		Durable: e.Durable.Or(true), AutoDelete: e.AutoDelete.Value, Arguments: &settings,
	}})
	return nil
}

func (b *builder) addExchange(e objectEntry) error {
	if !e.Name.Known {
		return errors.New("an exchange has no usable name")
	}
	b.topology.Exchanges = append(b.topology.Exchanges, model.Exchange{
		ID: model.ExchangeID{Vhost: b.useVhost(e.Vhost), Name: e.Name.Value}, Type: cmp.Or(e.Type, "direct"),
		Durable: e.Durable.Or(true), AutoDelete: e.AutoDelete.Value, Internal: e.Internal.Value,
		Arguments: management.NilIfEmpty(e.Arguments),
	})
	return nil
}

type bindingEntry struct {
	Vhost       string              `json:"vhost"`
	Source      model.Maybe[string] `json:"source"`
	Destination string              `json:"destination"`
	Kind        string              `json:"destination_type"`
	RoutingKey  string              `json:"routing_key"`
	Arguments   model.Table         `json:"arguments"`
}

func (b *builder) addBinding(e bindingEntry) error {
	if !e.Source.Known || e.Destination == "" || e.Kind != "queue" && e.Kind != "exchange" {
		return errors.New("a binding has no usable source, destination or destination_type")
	}
	binding := model.Binding{
		Vhost: b.useVhost(e.Vhost), Source: e.Source.Value, Destination: e.Destination,
		ToExchange: e.Kind == "exchange", RoutingKey: e.RoutingKey, Arguments: management.NilIfEmpty(e.Arguments),
	}
	if binding.Source != "" { // A topology leaves out the bindings of the default exchange.
		b.topology.Bindings = append(b.topology.Bindings, binding)
	}
	return nil
}

// policyEntry has the fields of model.Policy.
type policyEntry struct {
	Vhost      string      `json:"vhost"`
	Name       string      `json:"name"`
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to"`
	Priority   int         `json:"priority"`
	Definition model.Table `json:"definition"`
}

func (b *builder) addPolicy(e policyEntry) error { return b.appendPolicy(&b.topology.Policies, e) }

func (b *builder) appendPolicy(policies *[]model.Policy, e policyEntry) error {
	if e.Name == "" || e.Definition == nil {
		return errors.New("a policy has no usable name or definition")
	}
	e.Vhost, e.ApplyTo = b.useVhost(e.Vhost), cmp.Or(e.ApplyTo, "all")
	*policies = append(*policies, model.Policy(e))
	return nil
}

type parameterEntry struct {
	Component string         `json:"component"`
	Vhost     string         `json:"vhost"`
	Name      string         `json:"name"`
	Value     jsontext.Value `json:"value"`
}

// addParameter reads operator policies, which have no section of their own.
func (b *builder) addParameter(e parameterEntry) error {
	if e.Component != "operator_policy" {
		return nil
	}
	var policy policyEntry
	if json.Unmarshal(e.Value, &policy, exportedForms) != nil {
		return errors.New("an operator policy needs a value with a pattern, a definition and a whole number as its priority")
	}
	policy.Vhost, policy.Name = e.Vhost, e.Name
	return b.appendPolicy(&b.topology.OperatorPolicies, policy)
}
