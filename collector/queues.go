package collector

import (
	"bytes"
	"io"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// mostQueues bounds a queue listing, which takes about 300 bytes a queue once read.
const mostQueues = 250_000

// noArguments is shared by every queue that has none.
var noArguments = new(model.Settings)

// queueReader decodes queue listings, which are most of Thumper's work. It goes
// through each once, and allocates nothing for a queue that it has met before.
type queueReader struct {
	watches func(vhost string) bool
	texts   map[string]string
	// settings are keyed by the arguments' JSON.
	settings map[string]*model.Settings
	// vhost and watched remember the last answer of watches; listings come sorted.
	vhost   string
	watched bool
	scratch []byte
}

func newQueueReader(watches func(string) bool) *queueReader {
	return &queueReader{watches: watches, texts: map[string]string{}, settings: map[string]*model.Settings{}}
}

// forgetUnused drops what deleted queues left behind, once that outweighs what is in use.
func (r *queueReader) forgetUnused(queues int) {
	if most := 2*queues + 1000; len(r.texts) > most || len(r.settings) > most {
		r.texts, r.settings = map[string]string{}, map[string]*model.Settings{}
	}
}

// listed is a queue as its entry is read.
type listed struct {
	model.Queue
	stats    messageStats
	oddStats bool
	// The replicas, and the mirrors beside a master.
	members, online, mirrors, synchronised int
	// Which parts of the declaration the entry held.
	hasDurable, hasAutoDelete, hasExclusive bool
	oddPolicy, oddOperatorPolicy            bool
}

// read appends a listing's queues to queues. before finds how the last sweep saw one, or nil.
func (r *queueReader) read(body io.Reader, queues []model.Queue, before func(model.QueueID) *model.Queue) ([]model.Queue, error) {
	var q listed
	err := eachEntry(body, mostQueues-len(queues), func(in *jsontext.Decoder) error {
		q = listed{}
		if err := expect(in, '{', "a queue is not an object"); err != nil {
			return err
		}
		if err := r.members(in, func(key []byte) error { return r.member(in, key, &q) }); err != nil {
			return err
		}
		if q.ID.Name == "" || q.ID.Vhost == "" {
			return lacks("a queue", "name or vhost")
		}
		if q.ID.Vhost != r.vhost {
			r.vhost, r.watched = q.ID.Vhost, r.watches(q.ID.Vhost)
		}
		if r.watched && !isTap(q.ID.Name) {
			q.finishDeclaration(before)
			q.finishStats()
			queues = append(queues, q.Queue)
		}
		return nil
	})
	return queues, err
}

// isTap reports whether a queue is one of Thumper's taps, which are no part of the user's estate.
func isTap(queue string) bool { return strings.HasPrefix(queue, model.TapPrefix) }

// members calls read, which must consume the value, for each key of an object that has been opened.
func (r *queueReader) members(in *jsontext.Decoder, read func(key []byte) error) error {
	for in.PeekKind() != '}' {
		key, err := in.ReadValue()
		if err != nil {
			return err
		}
		// The next read may move the decoder's buffer.
		r.scratch = append(r.scratch[:0], key[1:len(key)-1]...)
		if err := read(r.scratch); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

func (r *queueReader) member(in *jsontext.Decoder, key []byte, q *listed) error {
	switch string(key) {
	case "message_stats":
		return r.messageStats(in, q)
	case "members":
		return countNames(in, &q.members)
	case "online":
		return countNames(in, &q.online)
	case "slave_nodes":
		return countNames(in, &q.mirrors)
	case "synchronised_slave_nodes":
		return countNames(in, &q.synchronised)
	}
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	switch string(key) {
	case "name":
		q.ID.Name = r.text(raw)
	case "vhost":
		q.ID.Vhost = r.text(raw)
	case "type":
		q.Type = model.QueueType(r.text(raw))
	case "durable":
		q.Durable, q.hasDurable = flag(raw)
	case "auto_delete":
		q.AutoDelete, q.hasAutoDelete = flag(raw)
	case "exclusive":
		q.Exclusive, q.hasExclusive = flag(raw)
	case "arguments":
		q.Arguments = r.arguments(raw)
	case "policy":
		q.Policy, q.oddPolicy = r.policy(raw)
	case "operator_policy":
		q.OperatorPolicy, q.oddOperatorPolicy = r.policy(raw)
	case "state":
		q.Stats.State = r.text(raw)
	case "node":
		q.Stats.Node = r.text(raw)
	case "messages_ready":
		q.Stats.Ready = parseCount(raw)
	case "messages_unacknowledged":
		q.Stats.Unacked = parseCount(raw)
	case "consumers":
		q.Stats.Consumers = parseCount(raw)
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

func (r *queueReader) messageStats(in *jsontext.Decoder, q *listed) error {
	if in.PeekKind() != '{' {
		q.oddStats = true
		return in.SkipValue()
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	return r.members(in, func(key []byte) error {
		switch string(key) {
		case "publish":
			return q.stats.Publish.UnmarshalJSONFrom(in)
		case "deliver_get":
			return q.stats.DeliverGet.UnmarshalJSONFrom(in)
		case "ack":
			return q.stats.Ack.UnmarshalJSONFrom(in)
		case "deliver_no_ack":
			return q.stats.DeliverNoAck.UnmarshalJSONFrom(in)
		case "get_no_ack":
			return q.stats.GetNoAck.UnmarshalJSONFrom(in)
		case "redeliver":
			return q.stats.Redeliver.UnmarshalJSONFrom(in)
		}
		_, err := in.ReadValue()
		return err
	})
}

// countNames sets n to one more than the length of a list of nodes, so that 0 can mean unknown.
func countNames(in *jsontext.Decoder, n *int) error {
	if in.PeekKind() != '[' {
		return in.SkipValue()
	}
	_, err := in.ReadToken()
	for *n = 1; err == nil && in.PeekKind() != ']'; *n++ {
		err = in.SkipValue()
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

// text returns a JSON string's text, shared with earlier uses, or "" for any other value.
func (r *queueReader) text(raw jsontext.Value) string {
	if raw.Kind() != '"' {
		return ""
	}
	text, ok := r.texts[string(raw)]
	if !ok {
		key := string(raw)
		unquoted, _ := jsontext.AppendUnquote(nil, raw) // It only objects to invalid UTF-8, which it replaces.
		text = key[1 : len(key)-1]
		if text != string(unquoted) {
			text = string(unquoted)
		}
		r.texts[key] = text
	}
	return text
}

func flag(raw jsontext.Value) (value, known bool) {
	return raw.Kind() == 't', raw.Kind() == 't' || raw.Kind() == 'f'
}

func (r *queueReader) policy(raw jsontext.Value) (name model.Maybe[string], odd bool) {
	if kind := raw.Kind(); kind != '"' && kind != 'n' {
		return name, true
	}
	return model.Some(r.text(raw)), false
}

// arguments returns nil for a value that is no table.
func (r *queueReader) arguments(raw jsontext.Value) *model.Settings {
	if bytes.Equal(raw, []byte("{}")) || bytes.Equal(raw, []byte("[]")) {
		return noArguments
	}
	settings, ok := r.settings[string(raw)]
	if !ok && raw.Kind() == '{' {
		var arguments model.Table
		if json.Unmarshal(raw, &arguments, tolerant) == nil {
			settings = new(topology.ParseSettings(arguments, "x-"))
			r.settings[string(raw)] = settings
		}
	}
	return settings
}

// finishDeclaration fills in what the entry lacked. A declaration cannot say
// "unknown", and it cannot change either, so the last sweep's stands in.
func (q *listed) finishDeclaration(before func(model.QueueID) *model.Queue) {
	// Brokers that report counts leave out the name of a policy that is not there.
	if q.Stats.Consumers.Known {
		q.Policy.Known, q.OperatorPolicy.Known = !q.oddPolicy, !q.oddOperatorPolicy
	}
	if q.Type != "" && q.Arguments != nil && q.hasDurable && q.hasAutoDelete && q.hasExclusive {
		return
	}
	was := model.Declaration{Type: model.Classic, Arguments: noArguments}
	if last := before(q.ID); last != nil {
		was = last.Declaration
	}
	if q.Type == "" {
		q.Type = was.Type
	}
	if q.Arguments == nil {
		q.Arguments = was.Arguments
	}
	q.Durable = q.Durable || !q.hasDurable && was.Durable
	q.AutoDelete = q.AutoDelete || !q.hasAutoDelete && was.AutoDelete
	q.Exclusive = q.Exclusive || !q.hasExclusive && was.Exclusive
}

func (q *listed) finishStats() {
	s := &q.Stats
	switch {
	case s.State == "live": // 3.10 with statistics off
		s.State = "running"
	case s.Down():
		// Whatever numbers come with it are from before it went down.
		*s = model.QueueStats{State: s.State, Node: s.Node}
	}
	if s.Ready.Known && !q.oddStats {
		s.Counters = q.stats.counters()
	}
	replicas := func(n int) uint8 { return uint8(min(n, math.MaxUint8)) }
	switch {
	case q.members > 0 && q.online > 0:
		s.Members, s.Online = replicas(q.members-1), replicas(q.online-1)
	case q.mirrors > 0 && q.synchronised > 0:
		// The one that countNames adds is the master.
		s.Members, s.Online = replicas(q.mirrors), replicas(q.synchronised)
	}
}
