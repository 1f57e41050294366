// Package definitions reads a RabbitMQ definitions file into the types that a live cluster gives.
package definitions

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// maxBytes bounds a definitions file. 100,000 queues take about 35 MB, or 60 MB indented.
	maxBytes = 128 << 20
	// maxEntries bounds each list in it.
	maxEntries = 1_000_000
)

var (
	errNotDefinitions = errors.New("this is not a RabbitMQ definitions file, which is a JSON object with queues, " +
		"exchanges and bindings; to export one, run: rabbitmqctl export_definitions definitions.json")
	errTooLarge = fmt.Errorf("the definitions are larger than %s; export one vhost at a time", humanize.IBytes(maxBytes))
	errNotList  = errors.New("is not a list")
	errTooMany  = fmt.Errorf("has more than %s entries", humanize.Comma(maxEntries))
)

// file is a definitions file as it is written.
type file struct {
	RabbitVersion   model.Maybe[string] `json:"rabbit_version"`
	RabbitMQVersion model.Maybe[string] `json:"rabbitmq_version"`
	// Vhost and Metadata are in newer exports of one vhost.
	Vhost    model.Maybe[string]        `json:"original_vhost_name"`
	Metadata model.Maybe[vhostMetadata] `json:"metadata"`

	Vhosts     section[vhostEntry]     `json:"vhosts"`
	Queues     section[objectEntry]    `json:"queues"`
	Exchanges  section[objectEntry]    `json:"exchanges"`
	Bindings   section[bindingEntry]   `json:"bindings"`
	Policies   section[policyEntry]    `json:"policies"`
	Parameters section[parameterEntry] `json:"parameters"`
}

// Read reads a definitions file, as exported for a whole broker or for one vhost. An export
// that does not name its vhost is read as vhost "/". The snapshot has declarations, and no numbers.
func Read(r io.Reader) (*model.Snapshot, *model.Topology, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("reading definitions: %w", err)
	case len(text) > maxBytes:
		return nil, nil, errTooLarge
	case len(bytes.TrimSpace(text)) == 0, jsontext.Value(text).Kind() != '{' && jsontext.Value(text).IsValid():
		return nil, nil, errNotDefinitions
	}
	// Repeated keys and invalid UTF-8 are refused, because either could be misread without an error.
	var f file
	if err := json.Unmarshal(text, &f, exportedForms); err != nil {
		return nil, nil, describeJSONError(text, err)
	}
	if f.Vhosts == nil && f.Queues == nil && f.Exchanges == nil && f.Bindings == nil &&
		f.Policies == nil && f.Parameters == nil {
		return nil, nil, errNotDefinitions
	}
	b := &builder{defaultVhost: f.defaultVhost(), queueTypes: map[string]model.QueueType{}}
	if f.Vhost.Known {
		b.queueTypes[b.defaultVhost] = queueType(f.Metadata.Value.QueueType)
	}
	// The vhosts come first, because they set the default type of their queues.
	err = cmp.Or(f.Vhosts.each(text, b.addVhost), f.Queues.each(text, b.addQueue), f.Exchanges.each(text, b.addExchange),
		f.Bindings.each(text, b.addBinding), f.Policies.each(text, b.addPolicy), f.Parameters.each(text, b.addParameter))
	if err != nil {
		return nil, nil, err
	}
	b.finish()
	b.snapshot.Broker.Version, _ = model.ParseVersion(cmp.Or(f.RabbitVersion.Value, f.RabbitMQVersion.Value))
	return &b.snapshot, &b.topology, nil
}

// defaultVhost is the vhost of entries that name none. An export of one vhost from
// RabbitMQ 3.10 names it on its policies and parameters, and on nothing else.
func (f *file) defaultVhost() string {
	var named []string
	for _, policy := range f.Policies {
		named = append(named, policy.value.Vhost)
	}
	for _, parameter := range f.Parameters {
		named = append(named, parameter.value.Vhost)
	}
	if len(slices.Compact(named)) == 1 {
		return cmp.Or(f.Vhost.Value, named[0], "/")
	}
	return cmp.Or(f.Vhost.Value, "/")
}

// section is one of the file's lists. It is nil if the file lacks it.
type section[T any] []located[T]

// located is an entry with the offset at which the token before it ends.
type located[T any] struct {
	value T
	after int64
}

// UnmarshalJSONFrom reads up to maxEntries entries.
func (s *section[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if token, err := in.ReadToken(); err != nil || token.Kind() == 'n' {
		return err
	} else if token.Kind() != '[' {
		return errNotList
	}
	*s = section[T]{}
	for in.PeekKind() != ']' {
		if len(*s) == maxEntries {
			return errTooMany
		}
		entry := located[T]{after: in.InputOffset()}
		if err := json.UnmarshalDecode(in, &entry.value); err != nil {
			return err
		}
		*s = append(*s, entry)
	}
	_, err := in.ReadToken()
	return err
}

// each calls add for each entry, and gives an error the entry's line.
func (s section[T]) each(text []byte, add func(T) error) error {
	for _, entry := range s {
		if err := add(entry.value); err != nil {
			start := len(text) - len(bytes.TrimLeft(text[entry.after:], ", \t\r\n"))
			return atLine(text, int64(start), err)
		}
	}
	return nil
}

// describeJSONError repeats no value, because the file holds password hashes and URIs.
func describeJSONError(text []byte, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return atLine(text, syntax.ByteOffset, fmt.Errorf("not valid JSON: %w", syntax.Err))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	cause := errors.New("has a value of the wrong type")
	if errors.Is(err, errNotList) || errors.Is(err, errTooMany) {
		cause = semantic.Err
	}
	return atLine(text, semantic.ByteOffset, fmt.Errorf("%s %w", display.Printable(string(semantic.JSONPointer)), cause))
}

func atLine(text []byte, offset int64, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")), err)
}
