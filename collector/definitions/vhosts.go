package definitions

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/thumper/thumper/model"
)

// A new broker has this vhost and this user.
const defaultVhost, defaultUser = "/", "guest"

// vhost is what the file has said about a vhost so far.
type vhost struct {
	after int64
	// queueType is its default queue type, or "".
	queueType model.QueueType
	maxQueues model.Count
	queues    int64
}

type vhostMetadata struct {
	QueueType string `json:"default_queue_type"`
}

type vhostEntry struct {
	Name      string                     `json:"name"`
	QueueType model.Maybe[string]        `json:"default_queue_type"`
	Metadata  model.Maybe[vhostMetadata] `json:"metadata"`
}

func (b *builder) addVhost(e *vhostEntry) {
	b.entry.id = id{vhostKind, e.Name, e.Name}
	if !b.require(e.Name != "", "name") {
		return
	}
	kind := exportedType(e.Metadata.Value.QueueType)
	if kind != "" && typeBit(kind) == 0 {
		b.fault(b.refusedFrom(4, 0), fmt.Sprintf("%q is not a queue type", kind), useKnownType)
		kind = ""
	}
	if stated := exportedType(e.QueueType.Value); stated != "" && stated != cmp.Or(kind, model.Classic) {
		b.fault(Differs, `the broker reads "default_queue_type" only inside "metadata"`,
			fmt.Sprintf(`Write "metadata": {"default_queue_type": %q}.`, stated))
	}
	if first := b.vhosts[e.Name]; first == nil {
		b.vhosts[e.Name] = &vhost{after: b.entry.after, queueType: kind}
	} else if first.queueType != kind {
		b.duplicate(first.after, keepsEither)
	}
}

// exportedType reads a type as any version exports it: "quorum", "rabbit_quorum_queue", or "undefined" for none.
func exportedType(name string) model.QueueType {
	if module, ok := strings.CutPrefix(name, "rabbit_"); ok {
		name = strings.TrimSuffix(module, "_queue")
	}
	if name == "undefined" {
		return ""
	}
	return model.QueueType(name)
}

// begin names the current entry, checks that its vhost exists, and returns the vhost's name.
func (b *builder) begin(kind, vhostName, name string) string {
	used := cmp.Or(b.singleVhost, vhostName, defaultVhost)
	b.entry.id = id{kind, used, name}
	if b.singleVhost == "" && vhostName == "" && b.once(id{kind: kind}) {
		b.fault(Refused, `it has no "vhost", but the file is for a whole broker`, `Set "vhost" on every entry.`)
	}
	if b.vhosts[used] == nil {
		b.vhosts[used] = &vhost{}
		if used != defaultVhost {
			b.missing(Refused, id{kind: vhostKind, name: used})
		}
	}
	return used
}

// checkLimits checks the limits of a vhost or a user.
func (b *builder) checkLimits(limits model.Table, other string) {
	for key, raw := range limits {
		if key == "max-connections" || key == other {
			b.checkValue(Refused, key, raw, anyInteger)
		} else {
			b.fault(Refused, fmt.Sprintf("%q is not a limit", key), "Use max-connections or "+other+".")
		}
	}
}
