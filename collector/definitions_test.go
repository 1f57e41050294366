package collector

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/definitions"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func definitionsIn(t *testing.T, text string) (*model.Snapshot, *model.Topology) {
	t.Helper()
	imported := rig.Must(definitions.Read(strings.NewReader(text), model.Version{}))(t)
	return imported.Snapshot, imported.Topology
}

func TestRealExportsAgreeWithTheLiveBroker(t *testing.T) {
	s := newFixture(t)
	s.declare("orders", amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx"})
	s.declare("dlq", nil)
	s.bind("dlq", "dlx", "orders")
	for _, kind := range []string{"policies", "operator-policies"} {
		s.Put(t, rig.Path(kind, s.vhost, "cap"),
			`{"pattern":"^orders$","apply-to":"queues","priority":3,"definition":{"max-length":1000}}`)
	}
	live := newCollector(t, s.cluster).Once(t.Context())
	var one json.RawMessage
	rig.Check(t, s.Request(http.MethodGet, rig.Path("definitions", s.vhost), "", &one))
	file := filepath.Join(t.TempDir(), "definitions.json")
	rig.Eventually(t, "an export, while other tests come and go", func() bool {
		_, err := s.Ctl("export_definitions", file)
		return err == nil
	})
	for source, text := range map[string]string{
		"one vhost": string(one), "rabbitmqctl": string(rig.Must(os.ReadFile(file))(t)),
	} {
		snapshot, topology := definitionsIn(t, text)
		vhost := s.vhost
		if source == "one vhost" {
			vhost = snapshot.Vhosts[0].Name
		}
		for _, fault := range rig.Must(definitions.Read(strings.NewReader(text), model.Version{}))(t).Faults {
			if fault.Vhost == vhost {
				t.Errorf("%s: %s", source, fault.Summary)
			}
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

func TestFakeAPIAgreesWithItsOwnDefinitions(t *testing.T) {
	var file bytes.Buffer
	rig.Check(t, fakeapi.WriteDefinitions(&file, 100))
	snapshot, topology := definitionsIn(t, file.String())
	_, cluster := startFakeAPI(t, 100)
	live := newCollector(t, cluster).Once(t.Context())
	equal(t, "bindings", cmp.Diff(live[0].Topology.Bindings, topology.Bindings), "")
	equal(t, "queues", len(snapshot.Queues), 100)
	equal(t, "consumers", len(live[0].Topology.Clients.Consumers), 50)
}
