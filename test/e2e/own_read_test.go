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

// afterReading is longer than serve waits for the broker's statistics after a command.
const afterReading = 15 * time.Second

// dlq runs a thumper dlq command. It has no connection to serve.
func (s *scene) dlq(args ...string) {
	s.Helper()
	command := exec.Command(rig.Thumper(s.T), append([]string{"dlq"}, args...)...)
	command.Args = append(command.Args, "--config", s.thumper.Config)
	command.Env = append(command.Environ(), "XDG_STATE_HOME="+s.TempDir())
	out, err := command.CombinedOutput()
	if err != nil {
		s.Fatalf("thumper dlq %q: %v\n%s", args, err, out)
	}
}

type deadLetterFinding struct {
	Queue       string    `json:"queue"`
	Summary     string    `json:"summary"`
	LastArrival time.Time `json:"last_arrival"`
}

// deadLetterFindings returns the findings of the dead-letters rule, by DLQ.
func (s *scene) deadLetterFindings() map[string]deadLetterFinding {
	s.Helper()
	var reply struct{ Findings []deadLetterFinding }
	body := rig.Must(s.thumper.Get("/api/v1/findings?rule=" + model.DeadLetters.String()))(s)
	rig.Check(s, json.Unmarshal([]byte(body), &reply))
	found := map[string]deadLetterFinding{}
	for _, f := range reply.Findings {
		found[f.Queue] = f
	}
	return found
}

func TestDLQCommandsAreNeitherArrivalsNorConsumers(t *testing.T) {
	const depth = 5
	s := newScene(t)
	queueTypes := map[string]string{
		"copied": "quorum", "held": "classic", "failing": "quorum",
		"replayed-quorum": "quorum", "replayed-classic": "classic",
	}
	for name, queueType := range queueTypes {
		s.declareWithDLQ(name, queueType)
	}
	// RabbitMQ 3 has no default limit, and a queue without one is not copied.
	s.broker.Put(t, rig.Path("policies", s.vhost, "limit"),
		`{"pattern":"^(copied|failing)\\.dlq$","apply-to":"queues","definition":{"delivery-limit":20}}`)
	s.watch(`contracts: [{queues: "*", owner: payments, tier: critical, resolve_after: 2s}]`)
	for name := range queueTypes {
		for i := range depth {
			s.reject(name, fmt.Sprint(i))
		}
	}
	rig.Eventually(t, "the sweep has all dead letters", func() bool {
		return s.thumper.Metrics(t).Sum("thumper_dlq_messages") == float64(depth*len(queueTypes))
	})
	s.thumper.AwaitSweeps(t, 2)
	before := s.deadLetterFindings()

	for _, queue := range []string{"copied.dlq", "held.dlq", "failing.dlq"} {
		s.dlq("inspect", queue)
		s.dlq("export", queue)
		s.dlq("replay", queue)
	}
	s.reject("failing", "new")
	s.dlq("replay", "replayed-classic.dlq", "--yes")
	s.dlq("replay", "replayed-quorum.dlq", "--yes")

	for start := time.Now(); time.Since(start) < afterReading; s.thumper.AwaitSweeps(t, 1) {
		now := s.deadLetterFindings()
		for _, queue := range []string{"copied.dlq", "held.dlq"} {
			if now[queue] != before[queue] {
				t.Fatalf("reading changed the finding from %+v to %+v", before[queue], now[queue])
			}
		}
		consumers := s.thumper.Metrics(t).Sum("thumper_queue_consumers")
		if consumers != 0 {
			t.Fatalf("serve counts %v consumers, and the user has none", consumers)
		}
	}

	after := s.deadLetterFindings()
	failing := after["failing.dlq"]
	arrived := failing.LastArrival.After(before["failing.dlq"].LastArrival)
	if failing.Summary != "6 dead letters in failing.dlq" || !arrived {
		t.Errorf("the new dead letter is not counted: %+v", failing)
	}
	for _, queue := range []string{"replayed-classic.dlq", "replayed-quorum.dlq"} {
		f, open := after[queue]
		if open {
			t.Errorf("after a full replay the finding is still open: %s", f.Summary)
		}
	}
}
