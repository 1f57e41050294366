// Package definitions reads a RabbitMQ definitions file into the types that a live cluster gives. It follows the
// broker's import, and lists what the broker would refuse or would not create as written.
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
	"github.com/thumper/thumper/topology"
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

	Users            section[userEntry]       `json:"users"`
	Permissions      section[permissionEntry] `json:"permissions"`
	TopicPermissions section[permissionEntry] `json:"topic_permissions"`

	Vhosts     section[vhostEntry]     `json:"vhosts"`
	Queues     section[objectEntry]    `json:"queues"`
	Exchanges  section[objectEntry]    `json:"exchanges"`
	Bindings   section[bindingEntry]   `json:"bindings"`
	Policies   section[policyEntry]    `json:"policies"`
	Parameters section[parameterEntry] `json:"parameters"`
}

// Import is what a new broker with the default settings would make of a file.
type Import struct {
	// Snapshot has declarations, and no numbers. It also has the queues that have a fault.
	Snapshot *model.Snapshot
	Topology *model.Topology
	// Faults and Unknowns are sorted by line.
	Faults   []Fault
	Unknowns []Unknown
}

// Read reads a definitions file, as exported for a whole broker or for one vhost. An export that does not name its
// vhost is read as vhost "/". target is the version of the broker; if it is unknown, the file's own version is used.
func Read(r io.Reader, target model.Version) (*Import, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading definitions: %w", err)
	case len(text) > maxBytes:
		return nil, errTooLarge
	case len(bytes.TrimSpace(text)) == 0, jsontext.Value(text).Kind() != '{' && jsontext.Value(text).IsValid():
		return nil, errNotDefinitions
	}
	// Repeated keys and invalid UTF-8 are refused, because either could be misread without an error.
	var f file
	if err := json.Unmarshal(text, &f); err != nil {
		return nil, describeJSONError(text, err)
	}
	if f.Vhosts == nil && f.Queues == nil && f.Exchanges == nil && f.Bindings == nil &&
		f.Policies == nil && f.Parameters == nil && f.Users == nil && f.Permissions == nil {
		return nil, errNotDefinitions
	}
	version, _ := model.ParseVersion(cmp.Or(f.RabbitVersion.Value, f.RabbitMQVersion.Value))
	b := newBuilder(text, topology.VersionOrDefault(cmp.Or(target, version)), &f)
	// This is the broker's order. An entry can refer only to the sections before its own.
	f.Users.each(b, b.addUser)
	f.Vhosts.each(b, b.addVhost)
	f.Permissions.each(b, b.addPermission)
	f.Exchanges.each(b, b.addExchange)
	f.TopicPermissions.each(b, b.addTopicPermission)
	f.Policies.each(b, b.addPolicy)
	f.Parameters.each(b, b.addParameter)
	f.Queues.each(b, b.addQueue)
	f.Bindings.each(b, b.addBinding)
	b.Snapshot.Broker.Version = version
	return b.finish(), nil
}

// singleVhost returns the vhost that the file is an export of, or "" if it is for a whole broker.
// An export of one vhost from RabbitMQ 3.10 names it on its policies and parameters, and on nothing else.
func (f *file) singleVhost() string {
	if f.Vhost.Value != "" {
		return f.Vhost.Value
	}
	named := slices.Concat(f.Policies.vhosts(func(e *policyEntry) string { return e.Vhost }),
		f.Parameters.vhosts(func(e *parameterEntry) string { return e.Vhost }))
	named = slices.Compact(named)
	ofObject := func(e *objectEntry) string { return e.Vhost }
	if f.Vhosts != nil || len(f.Users)+len(f.Permissions) > 0 || len(named) > 1 || f.Queues.vhosts(ofObject) != nil ||
		f.Exchanges.vhosts(ofObject) != nil || f.Bindings.vhosts(func(e *bindingEntry) string { return e.Vhost }) != nil {
		return ""
	}
	return cmp.Or(append(named, "/")...)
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

// each calls add for each entry, after it has told the builder where the entry is.
func (s section[T]) each(b *builder, add func(*T)) {
	for i := range s {
		b.entry = entry{after: s[i].after}
		add(&s[i].value)
	}
}

// vhosts lists the vhosts that the entries name. Neighbours with the same vhost give it once.
func (s section[T]) vhosts(of func(*T) string) (names []string) {
	for i := range s {
		if name := of(&s[i].value); name != "" && (names == nil || names[len(names)-1] != name) {
			names = append(names, name)
		}
	}
	return names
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
