package collector

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// in returns the vhost of an entry, and takes note that it exists.
func (d *definitions) in(vhost string) string {
	vhost = cmp.Or(vhost, d.vhost)
	if _, ok := d.queueTypes[vhost]; !ok {
		d.queueTypes[vhost] = ""
	}
	return vhost
}

type definedVhost struct {
	Name      string               `json:"name"`
	QueueType field[string]        `json:"default_queue_type"`
	Metadata  field[vhostMetadata] `json:"metadata"`
}

func (d *definitions) addVhost(v definedVhost) error {
	if v.Name == "" {
		return lacks("a vhost", "name")
	}
	d.queueTypes[v.Name] = string(cmp.Or(queueType(v.Metadata.value.QueueType), queueType(v.QueueType.value)))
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

// definedFlag is a boolean, which the broker also imports as text.
type definedFlag struct{ model.Maybe[bool] }

// UnmarshalJSONFrom refuses anything else.
func (f *definedFlag) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if text := token.String(); text == "true" || text == "false" {
		f.Maybe = model.Some(text == "true")
		return nil
	}
	return errors.New("not true or false")
}

// definedTable is a table, which older brokers export as [] when it is empty.
type definedTable struct{ model.Table }

// UnmarshalJSONFrom refuses anything else.
func (t *definedTable) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '[' {
		return json.UnmarshalDecode(in, new([0]bool))
	}
	return json.UnmarshalDecode(in, &t.Table)
}

// definedObject is a queue or an exchange. The broker takes one that does not say for durable.
type definedObject struct {
	Name       *string      `json:"name"`
	Vhost      string       `json:"vhost"`
	Type       string       `json:"type"`
	Durable    definedFlag  `json:"durable"`
	AutoDelete definedFlag  `json:"auto_delete"`
	Internal   definedFlag  `json:"internal"`
	Arguments  definedTable `json:"arguments"`
}

func (d *definitions) addQueue(q definedObject) error {
	if q.Name == nil || *q.Name == "" {
		return lacks("a queue", "name")
	}
	arguments := noArguments
	if len(q.Arguments.Table) > 0 {
		arguments = new(topology.ParseSettings(q.Arguments.Table, "x-"))
	}
	d.queues = append(d.queues, model.Queue{Declaration: model.Declaration{
		ID:      model.QueueID{Vhost: d.in(q.Vhost), Name: *q.Name},
		Type:    cmp.Or(queueType(q.Arguments.Text("x-queue-type").Value), queueType(q.Type)),
		Durable: q.Durable.Or(true), AutoDelete: q.AutoDelete.Value, Arguments: arguments,
	}})
	return nil
}

func (d *definitions) addExchange(e definedObject) error {
	exchange, err := exchangeEntry{
		Name: e.Name, Vhost: d.in(e.Vhost), Type: cmp.Or(e.Type, "direct"),
		Durable: field[bool]{value: e.Durable.Or(true), known: true}, Arguments: field[model.Table]{value: e.Arguments.Table},
	}.exchange(false)
	exchange.AutoDelete, exchange.Internal = e.AutoDelete.Value, e.Internal.Value
	d.topology.Exchanges = append(d.topology.Exchanges, exchange)
	return err
}

func (d *definitions) addBinding(e bindingEntry) error {
	e.Vhost, e.RoutingKey = d.in(e.Vhost), cmp.Or(e.RoutingKey, new(string))
	binding, err := e.binding()
	if err == nil && !implicit(binding) {
		d.topology.Bindings = append(d.topology.Bindings, binding)
	}
	return err
}

func (d *definitions) addPolicy(p rabbithole.Policy) error { return d.keepPolicy(&d.policies, p) }

func (d *definitions) keepPolicy(list *[]rabbithole.Policy, p rabbithole.Policy) error {
	p.Vhost = d.in(p.Vhost)
	*list = append(*list, p)
	_, err := convertPolicies([]rabbithole.Policy{p}, model.Globs(nil).Match)
	return err
}

type definedParameter struct {
	Component string         `json:"component"`
	Vhost     string         `json:"vhost"`
	Name      string         `json:"name"`
	Value     jsontext.Value `json:"value"`
}

// addParameter picks out operator policies, which have no section of their own.
func (d *definitions) addParameter(p definedParameter) error {
	if p.Component != "operator_policy" {
		return nil
	}
	var policy rabbithole.Policy
	if json.Unmarshal(p.Value, &policy, json.WithUnmarshalers(json.UnmarshalFromFunc(pairs))) != nil {
		return errors.New("an operator policy needs a value with a pattern, a definition and a whole number for its priority")
	}
	policy.Vhost, policy.Name = p.Vhost, p.Name
	return d.keepPolicy(&d.operators, policy)
}

// pairs reads a definition that some versions of rabbitmqctl export as [["max-length", 5]].
func pairs(in *jsontext.Decoder, definition *rabbithole.PolicyDefinition) error {
	if in.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	var list [][2]any
	err := json.UnmarshalDecode(in, &list)
	*definition = rabbithole.PolicyDefinition{}
	for _, pair := range list {
		key, _ := pair[0].(string)
		(*definition)[key] = pair[1]
	}
	return err
}
