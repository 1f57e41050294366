package check_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/collector/definitions"
	"github.com/thumper/thumper/internal/check"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random definitions file's seed")
	fileCount = flag.Uint64("files", 200, "how many random definitions files to import")
)

// vhostMetadata has an entry for each vhost. The vhosts import their files at the same time.
var vhostMetadata = []string{"", `"default_queue_type": "classic"`, `"default_queue_type": "quorum"`, "", ""}

func TestTheGateAgreesWithTheBrokersImport(t *testing.T) {
	b := rig.SharedBroker(t)
	var vhosts []string
	for range vhostMetadata {
		vhosts = append(vhosts, b.Vhost(t)) // this can end the test, so it comes before the first goroutine
	}
	var counts importCounts
	var all sync.WaitGroup
	for i, metadata := range vhostMetadata {
		vhost := vhosts[i]
		var files []*randomFile
		for seed := *firstSeed; seed < *firstSeed+*fileCount; seed++ {
			if int(seed)%len(vhostMetadata) == i {
				files = append(files, newRandomFile(seed, vhost, metadata))
			}
		}
		all.Go(func() {
			for batch := range slices.Chunk(files, batchSize) {
				t.Run(vhost, func(t *testing.T) { importBatch(t, b, batch, &counts) })
			}
		})
	}
	all.Wait()
	t.Logf("RabbitMQ %s refused %d of %d files; %d queues were compared", b.Version, counts.refused.Load(), *fileCount,
		counts.compared.Load())
	if n := uint64(counts.refused.Load()); *fileCount >= 100 && (n < *fileCount/5 || n > *fileCount*3/5) {
		t.Error("too few files are broken, or too few are sound")
	}
}

// batchSize files share one wait for the broker's statistics, which have the effective policies.
const batchSize = 20

type importCounts struct{ refused, compared atomic.Int64 }

// importBatch imports files into their vhost, compares the result with the gate's, and empties the vhost.
func importBatch(t *testing.T, b *rig.Broker, files []*randomFile, counts *importCounts) {
	vhost := files[0].vhost
	remove := func(path ...string) {
		_ = b.Request(http.MethodDelete, rig.Path(path...), "", nil) // it may not exist
	}
	post := func(text string) error {
		if strings.Contains(text, "vhost-limits") {
			defer remove("parameters", "vhost-limits", vhost, "limits")
		}
		return b.Request(http.MethodPost, "definitions", text, nil)
	}
	var trials []importTrial
	for _, f := range files {
		text := string(rig.Must(json.Marshal(f.sections))(t))
		trials = append(trials, importTrial{randomFile: f, version: b.Version, text: text, err: post(text)})
	}
	// On a busy machine, a quorum queue can fail to start, and the import does not say so. It gets a second try.
	listed := listQueues(t, b, vhost)
	for _, trial := range trials {
		if trial.err == nil && len(trial.own(listed)) < len(trial.sections["queues"]) {
			rig.Check(t, post(trial.text))
		}
	}
	listed = listQueues(t, b, vhost)
	for _, trial := range trials {
		t.Run(trial.prefix, func(t *testing.T) {
			trial.T = t
			counts.compared.Add(int64(trial.compare(listed)))
		})
		if trial.err != nil {
			counts.refused.Add(1)
		}
	}
	for _, q := range listed {
		remove("queues", vhost, q.Name)
	}
	for _, f := range files {
		for _, entry := range f.sections["policies"] {
			remove("policies", vhost, model.Table(entry).Text("name").Value)
		}
	}
}

func listQueues(t *testing.T, b *rig.Broker, vhost string) (listed []brokerQueue) {
	rig.Eventually(t, "the broker reports every queue's policy", func() bool {
		listed = nil
		err := b.Request(http.MethodGet, rig.Path("queues", vhost)+
			"?columns=name,type,policy,operator_policy,effective_policy_definition", "", &listed)
		return err == nil && !slices.ContainsFunc(listed, func(q brokerQueue) bool { return q.Effective == nil })
	})
	return listed
}

// own returns the file's queues.
func (f *randomFile) own(listed []brokerQueue) []brokerQueue {
	return slices.DeleteFunc(slices.Clone(listed), func(q brokerQueue) bool { return !strings.Contains(q.Name, f.prefix) })
}

// importTrial is one file, and the broker's answer to it.
type importTrial struct {
	*testing.T
	*randomFile
	version model.Version
	text    string
	err     error
}

// brokerQueue is a queue as the broker lists it.
type brokerQueue struct {
	Name           string
	Type           model.QueueType
	Policy         model.Maybe[string]
	OperatorPolicy model.Maybe[string] `json:"operator_policy"`
	Effective      json.RawMessage     `json:"effective_policy_definition"`
}

// compare returns how many queues it has compared.
func (t importTrial) compare(listed []brokerQueue) int {
	text, err := t.text, t.err
	imported := rig.Must(definitions.Read(strings.NewReader(text), t.version))(t)
	result := rig.Must(check.Definitions(rig.Must(config.FromURL("http://unused"))(t),
		check.File{Reader: strings.NewReader(text)}, monitor.OnceOptions{TargetVersion: t.version}))(t)
	defer func() {
		if t.Failed() {
			t.Logf("broker: %.400v\nfaults: %+v\nunknown: %+v\n%s", err, imported.Faults, imported.Unknowns, text)
		}
	}()

	findings := slices.DeleteFunc(result.Findings, func(f check.Finding) bool { return f.Rule != model.ImportFails })
	assertEqual(t.T, []int{len(findings), len(imported.Unknowns)}, []int{len(imported.Faults), 0})
	refuses := slices.ContainsFunc(imported.Faults, func(f definitions.Fault) bool {
		return f.Effect == definitions.Refused
	})
	if refuses != (err != nil) {
		t.Errorf("the gate says refused: %v", refuses)
	}
	if err != nil || refuses {
		return 0
	}

	want, got := map[string]model.QueueType{}, map[string]model.QueueType{}
	for _, q := range result.Queues {
		want[q.Name] = q.Type
	}
	for _, f := range imported.Faults {
		if f.Effect == definitions.LeftOut {
			delete(want, f.Queue)
		}
	}
	for _, q := range t.own(listed) {
		got[q.Name] = q.Type
		t.comparePolicies(q, imported)
	}
	assertEqual(t.T, got, want)
	return len(got)
}

func (t importTrial) comparePolicies(q brokerQueue, imported *definitions.Import) {
	resolve := func(from *model.Topology) *model.Profile {
		in := topology.Input{Version: t.version, Queues: imported.Snapshot.Queues, Topology: from}
		return topology.Resolve(in).Profile(model.QueueID{Vhost: t.vhost, Name: q.Name})
	}
	p := resolve(imported.Topology)
	if p == nil {
		return // The comparison of types reports it.
	}
	t.comparePolicy(q.Policy.Value, p.AppliedPolicy, p, imported.Topology.Policies)
	t.comparePolicy(q.OperatorPolicy.Value, p.AppliedOperatorPolicy, p, imported.Topology.OperatorPolicies)
	if !p.Resolved {
		return
	}
	// The broker's merged definition, as the only policy, must give the same settings.
	merged := model.Policy{Vhost: t.vhost, Name: "merged"}
	_ = json.Unmarshal(q.Effective, &merged.Definition) // without a policy, it may be a list
	if diff := cmp.Diff(resolve(&model.Topology{Policies: []model.Policy{merged}}).Effective, p.Effective); diff != "" {
		t.Errorf("%s (-broker +gate)\n%s", q.Name, diff)
	}
}

// comparePolicy accepts another policy than the predicted one only if the two are equal, or if a tie is reported.
func (t importTrial) comparePolicy(name string, predicted *model.Policy, p *model.Profile, policies []model.Policy) {
	i := slices.IndexFunc(policies, func(policy model.Policy) bool { return policy.Name == name })
	if name == "" || i < 0 {
		if name != "" || predicted != nil {
			t.Errorf("%s: the broker applies %q, and the gate %+v", p.ID.Name, name, predicted)
		}
		return
	}
	candidates := []*model.Policy{predicted}
	for _, tie := range p.PolicyTies {
		candidates = append(candidates, tie.First, tie.Second)
	}
	if !slices.ContainsFunc(candidates, func(c *model.Policy) bool {
		return c != nil && c.Priority == policies[i].Priority && cmp.Equal(c.Definition, policies[i].Definition)
	}) {
		t.Errorf("%s: the broker applies %q, and the gate %+v", p.ID.Name, name, predicted)
	}
}
