package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// statsSettleTime is longer than serve waits for the broker's statistics after a command.
const statsSettleTime = 15 * time.Second

// dlq runs a thumper dlq command. It has no connection to serve.
func (f *fixture) dlq(args ...string) {
	f.Helper()
	command := exec.Command(rig.Thumper(f.T), append([]string{"dlq"}, args...)...)
	command.Args = append(command.Args, "--config", f.thumper.Config)
	command.Env = append(command.Environ(), "XDG_STATE_HOME="+f.TempDir())
	out, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("thumper dlq %q: %v\n%s", args, err, out)
	}
}

type deadLetterFinding struct {
	Queue       string    `json:"queue"`
	Summary     string    `json:"summary"`
	LastArrival time.Time `json:"last_arrival"`
}

// deadLetterFindings returns the findings of the dead-letters rule, by DLQ.
func (f *fixture) deadLetterFindings() map[string]deadLetterFinding {
	f.Helper()
	var reply struct{ Findings []deadLetterFinding }
	body := rig.Must(f.thumper.Get("/api/v1/findings?rule=" + model.DeadLetters.String()))(f)
	rig.Check(f, json.Unmarshal([]byte(body), &reply))
	found := map[string]deadLetterFinding{}
	for _, finding := range reply.Findings {
		found[finding.Queue] = finding
	}
	return found
}

func TestDLQCommandsAreNeitherArrivalsNorConsumers(t *testing.T) {
	withEachSource(t, testDLQCommands)
}

func testDLQCommands(t *testing.T, f *fixture) {
	const depth = 5
	queueTypes := map[string]string{
		"copied": "quorum", "held": "classic", "failing": "quorum",
		"replayed-quorum": "quorum", "replayed-classic": "classic",
	}
	for name, queueType := range queueTypes {
		f.declareWithDLQ(name, queueType)
	}
	// RabbitMQ 3 has no default limit, and a queue without one is not copied.
	f.broker.Put(t, rig.Path("policies", f.vhost, "limit"),
		`{"pattern":"^(copied|failing)\\.dlq$","apply-to":"queues","definition":{"delivery-limit":20}}`)
	f.watch(`contracts: [{queues: "*", owner: payments, tier: critical, resolve_after: 2s}]`)
	for name := range queueTypes {
		for i := range depth {
			f.reject(name, fmt.Sprint(i))
		}
	}
	rig.Eventually(t, "the sweep has all dead letters", func() bool {
		return f.thumper.Metrics(t).Sum("thumper_dlq_messages") == float64(depth*len(queueTypes))
	})
	f.thumper.AwaitSweeps(t, 2)
	before := f.deadLetterFindings()

	for _, queue := range []string{"copied.dlq", "held.dlq", "failing.dlq"} {
		f.dlq("inspect", queue)
		f.dlq("export", queue)
		f.dlq("replay", queue)
	}
	f.reject("failing", "new")
	f.dlq("replay", "replayed-classic.dlq", "--yes")
	f.dlq("replay", "replayed-quorum.dlq", "--yes")

	for start := time.Now(); time.Since(start) < statsSettleTime; f.thumper.AwaitSweeps(t, 1) {
		now := f.deadLetterFindings()
		for _, queue := range []string{"copied.dlq", "held.dlq"} {
			if now[queue] != before[queue] {
				t.Fatalf("reading changed the finding from %+v to %+v", before[queue], now[queue])
			}
		}
		for _, consumers := range f.thumper.Metrics(t).Select("thumper_queue_consumers") {
			// The quorum queue "failing" can count this test's latest basic.get as a consumer.
			if consumers.Value != 0 && consumers.Metric["queue"] != "failing" {
				t.Fatalf("serve counts %v consumers on %s, want 0", consumers.Value, consumers.Metric["queue"])
			}
		}
	}

	after := f.deadLetterFindings()
	failing := after["failing.dlq"]
	arrived := failing.LastArrival.After(before["failing.dlq"].LastArrival)
	if failing.Summary != "6 dead letters in failing.dlq" || !arrived {
		t.Errorf("the new dead letter is not counted: %+v", failing)
	}
	for _, queue := range []string{"replayed-classic.dlq", "replayed-quorum.dlq"} {
		finding, open := after[queue]
		if open {
			t.Errorf("after a full replay the finding is still open: %s", finding.Summary)
		}
	}
}
