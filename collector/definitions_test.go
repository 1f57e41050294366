package collector

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

const exported = `{
 "queues": [
  {"name": "주문", "vhost": "shop", "durable": true, "arguments": {"x-dead-letter-exchange": "amq.direct"}},
  {"name": "by argument", "vhost": "shop", "durable": "false", "arguments": {"x-queue-type": "classic"}},
  {"name": "by type", "vhost": "shop", "type": "rabbit_stream_queue", "arguments": []},
  {"name": "plain", "vhost": "/"}
 ],
 "rabbit_version": "3.13.7",
 "vhosts": [{"name": "shop", "metadata": {"default_queue_type": "quorum"}}, {"name": "/", "default_queue_type": "undefined"}],
 "bindings": [{"source": "amq.direct", "vhost": "shop", "destination": "by type", "destination_type": "queue", "routing_key": "k"}],
 "policies": [{"vhost": "shop", "name": "ttl", "pattern": ".*", "definition": {"message-ttl": 86400000}}],
 "parameters": [
  {"component": "shovel", "vhost": "shop", "name": "s", "value": {"src-uri": "amqp://u:hunter2@far"}},
  {"component": "operator_policy", "vhost": "shop", "name": "cap",
   "value": {"pattern": "^a", "apply-to": "queues", "priority": 2, "definition": [["max-length", 9]]}}
 ]
}`

func definitionsIn(t *testing.T, text string) (*model.Snapshot, *model.Topology) {
	t.Helper()
	snapshot, topology, err := ReadDefinitions(strings.NewReader(text))
	rig.Check(t, err)
	return snapshot, topology
}

func TestDefinitionsOfAWholeBroker(t *testing.T) {
	snapshot, topology := definitionsIn(t, exported)
	equal(t, "version", snapshot.Broker.Version.String(), "3.13.7")
	for name, kind := range map[string]model.QueueType{"주문": model.Quorum, "by argument": model.Classic, "by type": model.Stream} {
		q := queueIn(snapshot, "shop", name)
		equal(t, name, q.Type, kind)
		equal(t, name+" durable", q.Durable, name != "by argument")
		equal(t, name+" has numbers or a policy's name", q.Stats != model.QueueStats{} || q.Policy.Known, false)
	}
	equal(t, "plain", queueIn(snapshot, "/", "plain").Type, model.Classic)
	equal(t, "built-in exchanges", len(topology.Exchanges), 2*len(builtIn))
	equal(t, "bound", bound(topology, "amq.direct", "by type") && topology.Seen == nil, true)
	equal(t, "policy", topology.Policies[0].ApplyTo+" "+string(topology.Policies[0].Definition["message-ttl"]), "all 86400000")
	want := []model.Policy{{Vhost: "shop", Name: "cap", Pattern: "^a", ApplyTo: "queues", Priority: 2, Definition: model.Table{"max-length": []byte("9")}}}
	equal(t, "operator policies", cmp.Diff(want, topology.OperatorPolicies), "")
}

func TestDefinitionsOfOneVhost(t *testing.T) {
	snapshot, _ := definitionsIn(t, `{"queues":[{"name":"q"}]}`)
	equal(t, "unnamed", snapshot.Queues[0].ID, model.QueueID{Vhost: "/", Name: "q"})
	snapshot, _ = definitionsIn(t, `{"queues":[{"name":"q"}],"original_vhost_name":"shop","metadata":{"default_queue_type":"quorum"}}`)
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
		"":                                       "not a RabbitMQ definitions file",
		`[{"name":"q","vhost":"/"}]`:             "not a RabbitMQ definitions file",
		`{"name":"app","version":"1.0"}`:         "not a RabbitMQ definitions file",
		`{"error":"not_authorised"}`:             "not a RabbitMQ definitions file",
		"// exported today\n{}":                  "line 1: not valid JSON",
		"{\"queues\":[\n{\"name\":\"q\"},\n]}":   "not valid JSON",
		"{\"queues\":[\n{\"name\":\"q\"":         "line 2: not valid JSON",
		"{\"queues\":[],\n\"queues\":[]}":        "line 2: not valid JSON: duplicate",
		"{\"queues\":[]}\n{\"queues\":[]}":       "line 2: not valid JSON",
		"{\"queues\":[{\"name\":\"caf\xe9\"}]}":  "line 1: not valid JSON: invalid UTF-8",
		"{\n\"queues\":{}}":                      "line 2: queues is not a list",
		"{\"queues\":[{\"name\":\"q\"},\n{}]}":   "line 2: a queue has no usable name",
		"{\"queues\":[{\n\"durable\":\"yes\"}]}": "line 2: /queues/0/durable has a value of the wrong type",
		`{"queues":[{"arguments":"x"}]}`:         "/queues/0/arguments has a value of the wrong type",
		`{"bindings":[{"source":"x"}]}`:          "line 1: a binding has no usable",
		`{"policies":[{"name":"p"}]}`:            "line 1: a policy has no usable",
	} {
		if _, _, err := ReadDefinitions(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessDefinitionsAreRefused(t *testing.T) {
	if _, _, err := ReadDefinitions(io.MultiReader(strings.NewReader(`{"queues":`), spaces{})); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestRealExportsAgreeWithTheLiveBroker(t *testing.T) {
	s := newShop(t)
	s.declare("orders", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx"})
	s.declare("dlq", nil)
	s.bind("dlq", "dlx", "orders")
	for _, kind := range []string{"policies", "operator-policies"} {
		s.Put(t, rig.Path(kind, s.vhost, "cap"), `{"pattern":"^orders$","apply-to":"queues","priority":3,"definition":{"max-length":1000}}`)
	}
	live := newCollector(t, s.cluster).Once(t.Context())
	var one json.RawMessage
	rig.Check(t, s.Request(http.MethodGet, rig.Path("definitions", s.vhost), "", &one))
	file := filepath.Join(t.TempDir(), "definitions.json")
	rig.Eventually(t, "an export, while other tests come and go", func() bool {
		_, err := s.Ctl("export_definitions", file)
		return err == nil
	})
	for source, text := range map[string]string{"one vhost": string(one), "rabbitmqctl": string(rig.Must(os.ReadFile(file))(t))} {
		snapshot, topology := definitionsIn(t, text)
		vhost := s.vhost
		if source == "one vhost" {
			vhost = snapshot.Vhosts[0].Name
		}
		equal(t, source+" version", snapshot.Broker.Version, live[1].Snapshot.Broker.Version)
		for _, want := range live[1].Snapshot.Queues {
			got := queueIn(snapshot, vhost, want.ID.Name)
			equal(t, source+" "+want.ID.Name, got.Type == want.Type && got.Durable && *got.Arguments == *want.Arguments, true)
		}
		found := 0
		for _, policy := range append(topology.Policies, topology.OperatorPolicies...) {
			if policy.Vhost == vhost {
				policy.Vhost = s.vhost
				equal(t, source+" policy", cmp.Diff(live[0].Topology.OperatorPolicies[0], policy), "")
				found++
			}
		}
		equal(t, source+" policies", found, 2)
		equal(t, source+" binding", bound(topology, "dlx", "dlq"), true)
	}
}

func TestStandInAgreesWithItsOwnDefinitions(t *testing.T) {
	var file bytes.Buffer
	rig.Check(t, fakeapi.WriteDefinitions(&file, 100))
	snapshot, topology := definitionsIn(t, file.String())
	_, cluster := fake(t, 100)
	live := newCollector(t, cluster).Once(t.Context())
	equal(t, "bindings", cmp.Diff(live[0].Topology.Bindings, topology.Bindings), "")
	equal(t, "queues", len(snapshot.Queues), 100)
	equal(t, "consumers", len(live[0].Topology.Clients.Consumers), 50)
}
