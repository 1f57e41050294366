package collector

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/display"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/model"
)

// mostDefinitionsBytes bounds a definitions file. 100,000 queues take about 35 MB, or 60 MB indented.
const mostDefinitionsBytes = 128 << 20

// definitionsHead is what a definitions file says about itself.
type definitionsHead struct {
	RabbitVersion   field[string] `json:"rabbit_version"`
	RabbitMQVersion field[string] `json:"rabbitmq_version"`
	// Vhost and Metadata are in newer exports of one vhost.
	Vhost    field[string]        `json:"original_vhost_name"`
	Metadata field[vhostMetadata] `json:"metadata"`

	Policies   field[[]named] `json:"policies"`
	Parameters field[[]named] `json:"parameters"`
}

// vhost is that of entries which name none. An export of one vhost from 3.10
// names it on its policies and parameters, and on nothing else.
func (h *definitionsHead) vhost() string {
	var vhosts []string
	for _, entry := range append(h.Policies.value, h.Parameters.value...) {
		vhosts = append(vhosts, entry.Vhost)
	}
	vhosts = slices.Compact(vhosts)
	if len(vhosts) == 1 {
		return cmp.Or(h.Vhost.value, vhosts[0], "/")
	}
	return cmp.Or(h.Vhost.value, "/")
}

type vhostMetadata struct {
	QueueType string `json:"default_queue_type"`
}

// definitions gathers a file's entries.
type definitions struct {
	// vhost is that of entries which name none.
	vhost string
	// queueTypes has each vhost's default, or "".
	queueTypes          map[string]string
	queues              []model.Queue
	policies, operators []rabbithole.Policy
	topology            model.Topology
}

// ReadDefinitions reads a definitions file, as exported for a whole broker or
// for one vhost. An export that does not name its vhost is read as vhost "/".
// The snapshot has declarations, and no numbers.
func ReadDefinitions(r io.Reader) (*model.Snapshot, *model.Topology, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), mostDefinitionsBytes+1))
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("reading definitions: %w", err)
	case len(text) > mostDefinitionsBytes:
		return nil, nil, fmt.Errorf("the definitions are larger than %s; export one vhost at a time", humanize.IBytes(mostDefinitionsBytes))
	case len(bytes.TrimSpace(text)) == 0, jsontext.Value(text).Kind() != '{' && jsontext.Value(text).IsValid():
		return nil, nil, errNotDefinitions
	}
	// Repeated keys and invalid UTF-8 are refused here: either would be a silent misread.
	var head definitionsHead
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, nil, locate(text, 0, err)
	}
	d := &definitions{vhost: head.vhost(), queueTypes: map[string]string{}}
	if head.Vhost.known {
		d.queueTypes[d.vhost] = head.Metadata.value.QueueType
	}
	if err := d.read(text); err != nil {
		return nil, nil, err
	}
	snapshot := d.snapshot()
	snapshot.Broker.Version, _ = model.ParseVersion(cmp.Or(head.RabbitVersion.value, head.RabbitMQVersion.value))
	return snapshot, d.finishTopology(), nil
}

var errNotDefinitions = errors.New("this is not a RabbitMQ definitions file, which is a JSON object with queues, exchanges and bindings; " +
	"to export one, run: rabbitmqctl export_definitions definitions.json")

// read goes through the sections of a file that is known to be a JSON object.
func (d *definitions) read(text []byte) error {
	sections := map[string]func(*jsontext.Decoder) error{
		"vhosts": entry(d.addVhost), "queues": entry(d.addQueue), "exchanges": entry(d.addExchange),
		"bindings": entry(d.addBinding), "policies": entry(d.addPolicy), "parameters": entry(d.addParameter),
	}
	in, found := jsontext.NewDecoder(bytes.NewBuffer(text)), false
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() == '"' {
		key, _ := in.ReadToken() // It has been peeked at.
		name := key.String()
		add := sections[name]
		if add == nil || in.PeekKind() == 'n' {
			err = in.SkipValue()
			continue
		}
		found = true
		if err := expect(in, '[', name+" is not a list"); err != nil {
			return locate(text, in.InputOffset(), err)
		}
		for n := 0; in.PeekKind() != ']'; n++ {
			start := len(text) - len(bytes.TrimLeft(text[in.InputOffset():], ", \t\r\n"))
			if n == mostEntries {
				return fmt.Errorf("the definitions have more than %s %s", humanize.Comma(mostEntries), name)
			}
			if err := add(in); err != nil {
				return locate(text, int64(start), err)
			}
		}
		_, err = in.ReadToken()
	}
	if err == nil && !found {
		return errNotDefinitions
	}
	return err
}

func entry[T any](add func(T) error) func(*jsontext.Decoder) error {
	return func(in *jsontext.Decoder) error {
		var value T
		if err := json.UnmarshalDecode(in, &value); err != nil {
			return err
		}
		return add(value)
	}
}

// locate gives an error its line. It repeats no value, since the file holds password hashes and URIs.
func locate(text []byte, offset int64, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, fmt.Errorf("not valid JSON: %w", syntax.Err)
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, err = meaning.ByteOffset, fmt.Errorf("%s has a value of the wrong type", display.Printable(string(meaning.JSONPointer)))
	}
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")), err)
}

func (d *definitions) snapshot() *model.Snapshot {
	snapshot := &model.Snapshot{
		Queues:       sortQueues(d.queues),
		NodesProblem: &model.Problem{Reason: "a definitions file says nothing about nodes"},
	}
	for i := range snapshot.Queues {
		q := &snapshot.Queues[i]
		q.Type = cmp.Or(q.Type, queueType(d.queueTypes[q.ID.Vhost]), model.Classic)
	}
	for _, name := range slices.Sorted(maps.Keys(d.queueTypes)) {
		snapshot.Vhosts = append(snapshot.Vhosts, model.Vhost{Name: name})
	}
	return snapshot
}

// builtIn are the exchanges that every vhost has, and that exports leave out.
var builtIn = map[string]string{
	"": "direct", "amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
}

func (d *definitions) finishTopology() *model.Topology {
	t := &d.topology
	for vhost := range d.queueTypes {
		for name, kind := range builtIn {
			t.Exchanges = append(t.Exchanges, model.Exchange{ID: model.ExchangeID{Vhost: vhost, Name: name}, Type: kind, Durable: true})
		}
	}
	sortWiring(t)
	t.Exchanges = slices.CompactFunc(t.Exchanges, func(a, b model.Exchange) bool { return a.ID == b.ID })
	// Each was checked as it was read.
	t.Policies, _ = convertPolicies(d.policies, model.Globs(nil).Match)
	t.OperatorPolicies, _ = convertPolicies(d.operators, model.Globs(nil).Match)
	return t
}
