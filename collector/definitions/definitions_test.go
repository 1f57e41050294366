package definitions

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

const exported = `{
 "queues": [
  {"name": "주문", "vhost": "shop", "durable": true, "arguments": {"x-dead-letter-exchange": "amq.direct"}},
  {"name": "by argument", "vhost": "shop", "durable": "false", "arguments": {"x-queue-type": "classic"}},
  {"name": "by type", "vhost": "shop", "type": "rabbit_stream_queue", "arguments": []},
  {"name": "plain", "vhost": "/"}
 ],
 "rabbit_version": "3.13.7",
 "vhosts": [{"name": "shop", "metadata": {"default_queue_type": "quorum"}},
  {"name": "/", "default_queue_type": "undefined"}],
 "bindings": [{"source": "amq.direct", "vhost": "shop", "destination": "by type",
  "destination_type": "queue", "routing_key": "k"}],
 "policies": [{"vhost": "shop", "name": "ttl", "pattern": ".*", "definition": {"message-ttl": 86400000}}],
 "parameters": [
  {"component": "shovel", "vhost": "shop", "name": "s", "value": {"src-uri": "amqp://u:hunter2@far"}},
  {"component": "operator_policy", "vhost": "shop", "name": "cap",
   "value": {"pattern": "^a", "apply-to": "queues", "priority": 2, "definition": [["max-length", 9]]}}
 ]
}`

func definitionsIn(t *testing.T, text string) (*model.Snapshot, *model.Topology) {
	t.Helper()
	imported := rig.Must(Read(strings.NewReader(text), model.Version{}))(t)
	return imported.Snapshot, imported.Topology
}

func TestDefinitionsOfAWholeBroker(t *testing.T) {
	snapshot, read := definitionsIn(t, exported)
	equal(t, "version", snapshot.Broker.Version.String(), "3.13.7")
	for name, kind := range map[string]model.QueueType{
		"주문": model.Quorum, "by argument": model.Classic, "by type": model.Quorum,
	} {
		q := queueIn(snapshot, "shop", name)
		equal(t, name, q.Type, kind)
		equal(t, name+" durable", q.Durable, name != "by argument")
		equal(t, name+" has numbers or a policy's name", q.Stats != model.QueueStats{} || q.Policy.Known, false)
	}
	equal(t, "plain", queueIn(snapshot, "/", "plain").Type, model.Classic)
	equal(t, "built-in exchanges", len(read.Exchanges), 2*len(topology.BuiltinExchanges))
	binding := read.Bindings[0]
	equal(t, "bound", binding.Source == "amq.direct" && binding.Destination == "by type" && read.Seen == nil, true)
	equal(t, "policy", read.Policies[0].ApplyTo+" "+string(read.Policies[0].Definition["message-ttl"]), "all 86400000")
	want := []model.Policy{
		{
			Vhost: "shop", Name: "cap", Pattern: "^a", ApplyTo: "queues", Priority: 2,
			Definition: model.Table{"max-length": []byte("9")},
		},
	}
	equal(t, "operator policies", cmp.Diff(want, read.OperatorPolicies), "")
}

func TestDefinitionsOfOneVhost(t *testing.T) {
	snapshot, _ := definitionsIn(t, `{"queues":[{"name":"q"}]}`)
	equal(t, "unnamed", snapshot.Queues[0].ID, model.QueueID{Vhost: "/", Name: "q"})
	snapshot, _ = definitionsIn(t,
		`{"queues":[{"name":"q"}],"original_vhost_name":"shop","metadata":{"default_queue_type":"quorum"}}`)
	equal(t, "named", queueIn(snapshot, "shop", "q").Type, model.Quorum)
	snapshot, _ = definitionsIn(t, `{"queues":[{"name":"q"}],"policies":[{"vhost":"shop","name":"p","definition":{}}]}`)
	equal(t, "named only by a policy", snapshot.Queues[0].ID, model.QueueID{Vhost: "shop", Name: "q"})
}

func TestDefinitionsAsWindowsSavesThem(t *testing.T) {
	want, _ := definitionsIn(t, exported)
	crlf := strings.ReplaceAll(exported, "\n", "\r\n")
	utf16 := rig.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))(t)
	for _, text := range []string{crlf, "\ufeff" + crlf, utf16} {
		got, _ := definitionsIn(t, text)
		equal(t, "difference", cmp.Diff(want, got), "")
	}
}

func TestBadDefinitionsSayWhereAndWhat(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "not a RabbitMQ definitions file",
		`[{"name":"q","vhost":"/"}]`:            "not a RabbitMQ definitions file",
		`{"name":"app","version":"1.0"}`:        "not a RabbitMQ definitions file",
		`{"error":"not_authorised"}`:            "not a RabbitMQ definitions file",
		"// exported today\n{}":                 "line 1: not valid JSON",
		"{\"queues\":[\n{\"name\":\"q\"},\n]}":  "not valid JSON",
		"{\"queues\":[\n{\"name\":\"q\"":        "line 2: not valid JSON",
		"{\"queues\":[],\n\"queues\":[]}":       "line 2: not valid JSON: duplicate",
		"{\"queues\":[]}\n{\"queues\":[]}":      "line 2: not valid JSON",
		"{\"queues\":[{\"name\":\"caf\xe9\"}]}": "line 1: not valid JSON: invalid UTF-8",
		"{\n\"queues\":{}}":                     "line 2: /queues is not a list",
		`{"queues":[{"arguments":"x"}]}`:        "/queues/0/arguments has a value of the wrong type",
	} {
		if _, err := Read(strings.NewReader(text), model.Version{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessDefinitionsAreRefused(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(`{"queues":`), spaces{}), model.Version{})
	if err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzDefinitions(f *testing.F) {
	f.Add(exported)
	f.Fuzz(func(t *testing.T, text string) {
		if imported, err := Read(strings.NewReader(text), model.Version{}); (err == nil) != (imported != nil) {
			t.Errorf("a result and an error disagree: %v", err)
		}
	})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// queueIn returns an empty queue if the snapshot lacks it.
func queueIn(snapshot *model.Snapshot, vhost, name string) *model.Queue {
	if q := management.FindQueue(snapshot.Queues, model.QueueID{Vhost: vhost, Name: name}); q != nil {
		return q
	}
	return new(model.Queue)
}

func TestListWithTooManyEntriesIsRefused(t *testing.T) {
	_, err := Read(strings.NewReader(`{"vhosts":[`+strings.Repeat("{},", maxEntries)+"{}]}"), model.Version{})
	if err == nil || !strings.Contains(err.Error(), "/vhosts has more than 1,000,000 entries") {
		t.Errorf("got %v", err)
	}
}
