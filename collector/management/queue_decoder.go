package management

import (
	"cmp"
	"io"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	// maxQueues bounds a queue listing, which takes about 300 bytes a queue after decoding.
	maxQueues = 250_000
	// A cache is cleared when it holds more than two values a queue, and this many more.
	spareCacheEntries = 1000
)

// noArguments is shared by every queue that has none.
var noArguments = new(model.Settings)

// queueDecoder decodes queue listings, which is most of Thumper's work. It is written by
// hand so that it reads a listing once, and allocates nothing for a queue that it has seen before.
type queueDecoder struct {
	vhosts model.Globs
	// texts and settings cache strings and arguments by their JSON.
	texts    map[string]string
	settings map[string]*model.Settings
	// vhost and watched cache the last match with vhosts, because listings come sorted.
	vhost   string
	watched bool
	key     []byte
	// memberNodes are those of the queue that is being decoded.
	memberNodes []string
}

func newQueueDecoder(vhosts model.Globs) *queueDecoder {
	return &queueDecoder{vhosts: vhosts, texts: map[string]string{}, settings: map[string]*model.Settings{}}
}

// startSweep clears the caches once they mostly hold values of deleted queues.
func (d *queueDecoder) startSweep(queues int) {
	if max(len(d.texts), len(d.settings)) > 2*queues+spareCacheEntries {
		*d = *newQueueDecoder(d.vhosts)
	}
}

// queueEntry is a queue while it is decoded.
type queueEntry struct {
	model.Queue
	stats                          messageStats
	durable, autoDelete, exclusive model.Maybe[bool]
	// members and online count the replicas. mirrors and synchronised do not include the master.
	members, online, mirrors, synchronised model.Count
	invalidPolicy, invalidOperatorPolicy   bool
	total                                  model.Count
}

// decode appends a listing's queues to queues. last are those of the last sweep.
func (d *queueDecoder) decode(body io.Reader, queues, last []model.Queue) ([]model.Queue, error) {
	var q queueEntry
	err := eachEntry(body, maxQueues-len(queues), func(in *jsontext.Decoder) error {
		q, d.memberNodes = queueEntry{}, d.memberNodes[:0]
		if err := eachField(in, func(key []byte) error { return d.field(in, key, &q) }); err != nil {
			return err
		}
		if q.ID.Name == "" || q.ID.Vhost == "" {
			return missing("a queue", "name or vhost")
		}
		if q.ID.Vhost != d.vhost {
			d.vhost, d.watched = q.ID.Vhost, d.vhosts.Match(q.ID.Vhost)
		}
		if d.watched && !isTap(q.ID.Name) {
			q.finishDeclaration(last)
			q.finishStats()
			if s := &q.Stats; s.Down() || s.State == "minority" || s.Online < s.Members {
				s.MemberNodes = strings.Join(d.memberNodes, " ")
			}
			queues = append(queues, q.Queue)
		}
		return nil
	})
	return queues, err
}

// isTap reports whether a queue is one of Thumper's taps, which are left out of the inventory.
func isTap(queue string) bool { return strings.HasPrefix(queue, model.TapPrefix) }

// field decodes one field of a queue. The columns that a sweep requests are in sweep.go.
func (d *queueDecoder) field(in *jsontext.Decoder, key []byte, q *queueEntry) error {
	switch string(key) {
	case "message_stats":
		return q.stats.UnmarshalJSONFrom(in)
	case "members":
		return countItems(in, &q.members, d.addMember)
	case "online":
		return countItems(in, &q.online, nil)
	case "slave_nodes":
		return countItems(in, &q.mirrors, nil)
	case "synchronised_slave_nodes":
		return countItems(in, &q.synchronised, nil)
	}
	d.key = append(d.key[:0], key...)
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	switch string(d.key) {
	case "name":
		q.ID.Name = d.text(raw)
	case "vhost":
		q.ID.Vhost = d.text(raw)
	case "type":
		q.Type = model.QueueType(d.text(raw))
	case "durable":
		q.durable = parseBool(raw)
	case "auto_delete":
		q.autoDelete = parseBool(raw)
	case "exclusive":
		q.exclusive = parseBool(raw)
	case "arguments":
		q.Arguments = d.arguments(raw)
	case "policy":
		q.Policy, q.invalidPolicy = d.policy(raw)
	case "operator_policy":
		q.OperatorPolicy, q.invalidOperatorPolicy = d.policy(raw)
	case "state":
		q.Stats.State = d.text(raw)
	case "node":
		q.Stats.Node = d.text(raw)
	case "messages_ready":
		q.Stats.Ready = parseCount(raw)
	case "messages_unacknowledged":
		q.Stats.Unacked = parseCount(raw)
	case "reductions":
		q.Reductions = parseCount(raw).Value
	case "consumers":
		q.Stats.Consumers = parseCount(raw)
	case "messages":
		q.total = parseCount(raw)
	case "messages_delayed":
		q.Stats.Delayed = parseCount(raw)
	case "messages_dlx":
		q.Stats.HeldDeadLetters = parseCount(raw)
	case "message_bytes_ready":
		q.Stats.ReadyBytes = parseCount(raw)
	case "messages_persistent":
		q.Stats.Persistent = parseCount(raw)
	case "message_bytes_persistent":
		q.Stats.PersistentBytes = parseCount(raw)
	}
	return nil
}

// countItems reads the length of a list. Any other value leaves n unknown.
func countItems(in *jsontext.Decoder, n *model.Count, each func(jsontext.Value)) error {
	if in.PeekKind() != '[' {
		return in.SkipValue()
	}
	_, err := in.ReadToken()
	for *n = model.Some[int64](0); err == nil && in.PeekKind() != ']'; n.Value++ {
		var raw jsontext.Value
		if raw, err = in.ReadValue(); err == nil && each != nil {
			each(raw)
		}
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

func (d *queueDecoder) addMember(raw jsontext.Value) {
	d.memberNodes = append(d.memberNodes, d.text(raw))
}

// text returns a JSON string's text from the cache, or "" for any other value.
func (d *queueDecoder) text(raw jsontext.Value) string {
	if raw.Kind() != '"' {
		return ""
	}
	text, ok := d.texts[string(raw)]
	if !ok {
		key := string(raw)
		unquoted, _ := jsontext.AppendUnquote(nil, raw) // The only error is for invalid UTF-8, which it replaces.
		text = key[1 : len(key)-1]                      // Without escapes, the text shares the key's memory.
		if text != string(unquoted) {
			text = string(unquoted)
		}
		d.texts[key] = text
	}
	return text
}

func parseBool(raw jsontext.Value) model.Maybe[bool] {
	return model.Maybe[bool]{Value: raw.Kind() == 't', Known: raw.Kind() == 't' || raw.Kind() == 'f'}
}

func (d *queueDecoder) policy(raw jsontext.Value) (name model.Maybe[string], invalid bool) {
	if kind := raw.Kind(); kind != '"' && kind != 'n' {
		return name, true
	}
	return model.Some(d.text(raw)), false
}

// arguments returns nil for a value that is not a table.
func (d *queueDecoder) arguments(raw jsontext.Value) *model.Settings {
	if string(raw) == "{}" || string(raw) == "[]" {
		return noArguments
	}
	settings, ok := d.settings[string(raw)]
	if !ok && raw.Kind() == '{' {
		var arguments model.Table
		if json.Unmarshal(raw, &arguments, anySyntax) == nil {
			settings = new(topology.ParseSettings(arguments, "x-"))
			d.settings[string(raw)] = settings
		}
	}
	return settings
}

// finishDeclaration fills in what the entry lacked. A declaration has no unknown
// values, but it cannot change either, so the values of the last sweep are used.
func (q *queueEntry) finishDeclaration(last []model.Queue) {
	// Brokers that report counts leave out the policy's name if there is no policy.
	if q.Stats.Consumers.Known {
		q.Policy.Known, q.OperatorPolicy.Known = !q.invalidPolicy, !q.invalidOperatorPolicy
	}
	before := &model.Declaration{Type: model.Classic, Arguments: noArguments}
	if q.Type == "" || q.Arguments == nil || !q.durable.Known || !q.autoDelete.Known || !q.exclusive.Known {
		if found := FindQueue(last, q.ID); found != nil {
			before = &found.Declaration
		}
	}
	q.Type, q.Arguments = cmp.Or(q.Type, before.Type), cmp.Or(q.Arguments, before.Arguments)
	q.Durable = q.durable.Or(before.Durable)
	q.AutoDelete = q.autoDelete.Or(before.AutoDelete)
	q.Exclusive = q.exclusive.Or(before.Exclusive)
}

func (q *queueEntry) finishStats() {
	s := &q.Stats
	switch {
	case s.State == "live": // RabbitMQ 3.10 says this with statistics off.
		s.State = "running"
	case s.Down():
		// Any numbers in the entry are from before the queue went down.
		*s = model.QueueStats{State: s.State, Node: s.Node}
	}
	if q.Type == model.Quorum && q.total.Known && s.Depth().Known && !s.Delayed.Known && !s.HeldDeadLetters.Known {
		s.Delayed = model.Some(max(q.total.Value-s.Depth().Value, 0)) // a listing of totals; see SplitDelayed
	}
	if s.Ready.Known {
		s.Counters = q.stats.counters()
	}
	replicas := func(n int64) uint8 { return uint8(min(n, math.MaxUint8)) }
	switch {
	case q.members.Known && q.online.Known:
		s.Members, s.Online = replicas(q.members.Value), replicas(q.online.Value)
	case q.mirrors.Known && q.synchronised.Known:
		s.Members, s.Online = replicas(q.mirrors.Value+1), replicas(q.synchronised.Value+1)
	}
}
