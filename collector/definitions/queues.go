package definitions

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// reservedPrefix starts the names that only the broker may give.
const reservedPrefix = "amq."

const useKnownType = "Use classic, quorum or stream."

// objectEntry is a queue or an exchange. Newer brokers import it as durable unless it says otherwise.
type objectEntry struct {
	Name       model.Maybe[string] `json:"name"`
	Vhost      string              `json:"vhost"`
	Type       string              `json:"type"`
	Durable    flag                `json:"durable"`
	AutoDelete flag                `json:"auto_delete"`
	Internal   flag                `json:"internal"`
	Exclusive  flag                `json:"exclusive"`
	Arguments  table               `json:"arguments"`
}

func (e *objectEntry) durable() bool    { return e.Durable.value.Or(true) }
func (e *objectEntry) autoDelete() bool { return e.AutoDelete.value.Value }

func (e *objectEntry) sameSettings(other *objectEntry) bool {
	return e.durable() == other.durable() && e.autoDelete() == other.autoDelete() &&
		e.Internal.value.Value == other.Internal.value.Value &&
		topology.CompareTables(e.Arguments.values, other.Arguments.values) == 0
}

// checkFlag reports a flag that is not a boolean.
func (b *builder) checkFlag(effect Effect, field string, f flag) {
	if f.malformed {
		b.checkValue(effect, field, nil, anyBool)
	}
}

type declaredQueue struct {
	declared[objectEntry]
	kind    model.QueueType
	leftOut bool
}

func (b *builder) addQueue(e *objectEntry) {
	id := model.QueueID{Vhost: b.begin(queueKind, e.Vhost, e.Name.Value), Name: e.Name.Value}
	if !b.require(id.Name != "", "name") {
		return
	}
	v := b.vhosts[id.Vhost]
	q := declaredQueue{declared: declared[objectEntry]{e, b.entry.after}, kind: b.queueType(e, v)}
	if first, ok := b.queues[id]; ok {
		if !e.sameSettings(first.entry) {
			b.duplicate(first.after, keepsEither)
		}
		return
	}
	if strings.HasPrefix(id.Name, reservedPrefix) {
		b.reservedName()
		q.leftOut = true
	} else {
		b.checkQueue(e, q.kind)
		q.leftOut = b.leavesOut(e, q.kind, v)
	}
	b.queues[id] = q
	b.Snapshot.Queues = append(b.Snapshot.Queues, model.Queue{Declaration: model.Declaration{
		ID: id, Type: q.kind, Durable: e.durable(), AutoDelete: e.autoDelete(),
		Arguments: new(topology.ParseSettings(e.Arguments.values, "x-")),
	}})
}

func (b *builder) reservedName() {
	b.fault(LeftOut, fmt.Sprintf("names that start with %q are reserved", reservedPrefix), "Rename it, or remove it.")
}

// queueType returns the type that the broker gives a queue. The field "type" has no effect on it.
func (b *builder) queueType(e *objectEntry, v *vhost) model.QueueType {
	switch argument := e.Arguments.values.Text("x-queue-type"); {
	case argument.Is("undefined") && b.version.AtLeast(4, 2): // Some versions export this for the default type.
	case argument.Known:
		return model.QueueType(argument.Value)
	case !e.durable() || e.autoDelete() || e.Exclusive.value.Value || !b.version.AtLeast(3, 11):
		// The vhost's default applies only to a queue that can have that type.
		return model.Classic
	}
	return cmp.Or(v.queueType, model.Classic)
}

func (b *builder) checkQueue(e *objectEntry, kind model.QueueType) {
	if b.version.AtLeast(3, 11) {
		b.checkFlag(Refused, "durable", e.Durable)
		b.checkFlag(Refused, "auto_delete", e.AutoDelete)
	} else {
		b.require(e.Durable.isSet(), "durable")
		b.require(e.AutoDelete.isSet(), "auto_delete")
	}
	b.checkArguments(e.Arguments)
	if typeBit(kind) == 0 {
		b.fault(Refused, fmt.Sprintf("%q is not a queue type", kind), useKnownType)
		return
	}
	b.checkQueueArguments(e.Arguments.values, kind)
	if stated := exportedType(e.Type); stated != "" && stated != kind {
		b.fault(Differs, fmt.Sprintf(`it becomes a %s queue, because the broker ignores "type": %q`, kind, e.Type),
			fmt.Sprintf(`Put "x-queue-type": %q in its "arguments", or correct "type".`, stated))
	}
}

// leavesOut reports a queue whose declaration fails in a way that the import ignores.
func (b *builder) leavesOut(e *objectEntry, kind model.QueueType, v *vhost) bool {
	const denied = ", which RabbitMQ 4.3 denies by default"
	arguments, before := e.Arguments.values, len(b.Faults)
	switch {
	case kind != model.Classic && !e.durable():
		b.fault(LeftOut, fmt.Sprintf("a %s queue must be durable", kind), `Set "durable": true.`)
	case kind != model.Classic && e.autoDelete():
		b.fault(LeftOut, fmt.Sprintf("a %s queue cannot be auto-delete", kind), `Set "auto_delete": false.`)
	case b.version.AtLeast(4, 3) && !e.durable():
		b.fault(LeftOut, "it is a transient queue"+denied, `Set "durable": true.`)
	case b.version.AtLeast(4, 3) && arguments["x-queue-master-locator"] != nil:
		b.fault(LeftOut, "it has x-queue-master-locator"+denied, "Use x-queue-leader-locator instead.")
	case v.maxQueues.Known && v.maxQueues.Value >= 0 && v.queues >= v.maxQueues.Value:
		b.fault(LeftOut, fmt.Sprintf("the vhost's max-queues is %d", v.maxQueues.Value), "Raise the limit.")
	case kind == model.Stream:
		const segment, filter = "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes"
		if raw := arguments[segment]; atLeast(0).has([]byte(raw)) {
			b.checkValue(LeftOut, segment, raw, segmentSizes)
		}
		if raw := arguments[filter]; raw != nil && b.version.AtLeast(3, 13) {
			b.checkValue(LeftOut, filter, raw, filterSizes)
		}
	}
	if len(b.Faults) > before {
		return true
	}
	v.queues++
	return false
}
