package definitions

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Effect is what the broker does about a fault.
type Effect uint8

// The effects.
const (
	// Refused means that the import stops with an error.
	Refused Effect = iota
	// LeftOut means that the import succeeds without the entry.
	LeftOut
	// Differs means that the import succeeds, but the result is not what the entry says.
	Differs
)

// Fault is an entry that the broker would not import as it is written.
type Fault struct {
	Line   int
	Effect Effect
	// Vhost is "" for a user. Queue is "" unless the entry is a queue.
	Vhost, Queue string
	// Summary repeats no value that could be a secret.
	Summary, Fix string
}

// Unknown is an entry that the broker may or may not accept.
type Unknown struct {
	Line int
	model.Problem
	// Plugin means that it depends on a plugin.
	Plugin bool
}

// entry is the entry that is being added.
type entry struct {
	// after is the offset at which the token before the entry ends.
	after int64
	id
}

// id names something that a file declares.
type id struct{ kind, vhost, name string }

// The kinds that other entries refer to.
const (
	userKind     = "user"
	vhostKind    = "vhost"
	queueKind    = "queue"
	exchangeKind = "exchange"
)

// builder converts and checks a file's entries.
type builder struct {
	Import
	text    []byte
	version model.Version
	// singleVhost is "" in a file for a whole broker.
	singleVhost string
	vhosts      map[string]*vhost
	queues      map[model.QueueID]declaredQueue
	exchanges   map[model.ExchangeID]declared[objectEntry]
	policies    map[id]declared[policyEntry]
	permissions map[id]declared[permissionEntry]
	users       map[string]declared[userEntry]
	// reported holds the missing objects and the plugins that have been reported, so that each is reported once.
	reported map[id]bool

	entry entry
	// lineEnds is built on first use.
	lineEnds []int
}

// declared is the first entry with some name.
type declared[T any] struct {
	entry *T
	after int64
}

func newBuilder(text []byte, version model.Version, f *file) *builder {
	b := &builder{
		Import: Import{Snapshot: &model.Snapshot{}, Topology: &model.Topology{}},
		text:   text, version: version, singleVhost: f.singleVhost(), vhosts: map[string]*vhost{},
		queues:    make(map[model.QueueID]declaredQueue, len(f.Queues)),
		exchanges: map[model.ExchangeID]declared[objectEntry]{}, policies: map[id]declared[policyEntry]{},
		permissions: map[id]declared[permissionEntry]{}, users: map[string]declared[userEntry]{}, reported: map[id]bool{},
	}
	b.Snapshot.Queues = make([]model.Queue, 0, len(f.Queues))
	if b.singleVhost != "" {
		b.vhosts[b.singleVhost] = &vhost{queueType: exportedType(f.Metadata.Value.QueueType)}
	}
	return b
}

// finish adds the vhosts and their built-in exchanges, which exports leave out, and sorts everything.
func (b *builder) finish() *Import {
	t := b.Topology
	for _, vhost := range slices.Sorted(maps.Keys(b.vhosts)) {
		b.Snapshot.Vhosts = append(b.Snapshot.Vhosts, model.Vhost{Name: vhost})
		for name, kind := range topology.BuiltinExchanges {
			id := model.ExchangeID{Vhost: vhost, Name: name}
			t.Exchanges = append(t.Exchanges, model.Exchange{ID: id, Type: kind, Durable: true})
		}
	}
	b.collectPolicies()
	management.SortRouting(t)
	b.Snapshot.Queues = management.SortQueues(b.Snapshot.Queues)
	b.Snapshot.NodesProblem = &model.Problem{Reason: "a definitions file says nothing about nodes"}
	slices.SortFunc(b.Faults, func(x, y Fault) int { return cmp.Or(x.Line-y.Line, cmp.Compare(x.Summary, y.Summary)) })
	slices.SortFunc(b.Unknowns, func(x, y Unknown) int { return cmp.Or(x.Line-y.Line, cmp.Compare(x.Reason, y.Reason)) })
	return new(b.Import)
}

// line returns the line on which the entry after an offset starts.
func (b *builder) line(after int64) int {
	if b.lineEnds == nil {
		end := 0
		for line := range bytes.Lines(b.text) {
			end += len(line)
			b.lineEnds = append(b.lineEnds, end)
		}
	}
	start := len(b.text) - len(bytes.TrimLeft(b.text[after:], ", \t\r\n"))
	before, _ := slices.BinarySearch(b.lineEnds, start+1)
	return before + 1
}

func (e entry) String() string {
	return fmt.Sprintf("%s %q", e.kind, e.name)
}

var effectTexts = [...]string{
	Refused: "the broker refuses the file at %s: %s",
	LeftOut: "the broker leaves out %s, and reports no error: %s",
	Differs: "the broker does not import %s as written: %s",
}

// fault records a fault of the current entry.
func (b *builder) fault(effect Effect, reason, fix string) {
	f := Fault{
		Line: b.line(b.entry.after), Effect: effect, Vhost: b.entry.vhost, Fix: fix,
		Summary: fmt.Sprintf(effectTexts[effect], b.entry, reason),
	}
	if b.entry.kind == queueKind {
		f.Queue = b.entry.name
	}
	b.Faults = append(b.Faults, f)
}

// refusedFrom is the effect of an error that the import ignores before a version.
func (b *builder) refusedFrom(major, minor int) Effect {
	if b.version.AtLeast(major, minor) {
		return Refused
	}
	return LeftOut
}

// require reports a field that the current entry lacks, and returns present.
func (b *builder) require(present bool, field string) bool {
	if !present {
		b.fault(Refused, fmt.Sprintf("it has no usable %q", field), fmt.Sprintf("Set %q.", field))
	}
	return present
}

// once reports whether this is the first call for the object.
func (b *builder) once(object id) bool {
	first := !b.reported[object]
	b.reported[object] = true
	return first
}

// missing reports an object that the current entry refers to, but that does not exist.
func (b *builder) missing(effect Effect, object id) {
	if b.once(object) {
		b.fault(effect, fmt.Sprintf("%s %q does not exist", object.kind, object.name),
			fmt.Sprintf("Declare the %s in this file, or correct the name in each entry that uses it.", object.kind))
	}
}

// duplicate reports that an earlier entry has the same name. result says which of them the broker keeps.
func (b *builder) duplicate(first int64, result string) {
	b.fault(Differs, fmt.Sprintf("line %d declares it too, and %s", b.line(first), result), "Keep one of the two entries.")
}

// The broker imports most sections in parallel, and policies and parameters in order.
const keepsEither, keepsLast = "the broker may keep either", "the broker keeps only the last"

// unknown records that the current entry cannot be checked.
func (b *builder) unknown(reason, fix string) {
	b.Unknowns = append(b.Unknowns, Unknown{Line: b.line(b.entry.after), Problem: model.Problem{Reason: reason, Fix: fix}})
}

// needsPlugin records that only a plugin can accept something, such as an exchange type.
func (b *builder) needsPlugin(kind, name string) {
	if b.once(id{kind: kind, name: name}) {
		b.unknown(fmt.Sprintf("%s %q needs a plugin, which the broker may not have", kind, name), "")
		b.Unknowns[len(b.Unknowns)-1].Plugin = true
	}
}

// checkPattern reports a regular expression that the broker refuses or may refuse. It returns false for the first.
func (b *builder) checkPattern(field string, pattern model.Maybe[string]) bool {
	if !b.require(pattern.Known, field) {
		return false
	}
	valid := topology.ValidPattern(pattern.Value)
	switch {
	case !valid.Known:
		b.unknown(fmt.Sprintf("%q of %s uses syntax that Thumper cannot check", field, b.entry),
			"Write the pattern with RE2's syntax and lookarounds.")
	case !valid.Value:
		b.fault(Refused, fmt.Sprintf("%q is not a valid regular expression", field),
			`Correct the pattern. To match any text, write ".*", not "*".`)
	}
	return valid.Or(true)
}
