package dlq

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// peakMiB follows VmHWM. The figure from wait4 would include this process's size at the fork.
func (w *fixture) peakMiB(code int, args ...string) (peak float64) {
	cmd := w.command(args...)
	cmd.Path = rig.ThumperWithoutRace(w.t)
	run := rig.Must(rig.Start(cmd))(w.t)
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.Pid()))
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			peak = rig.Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(w.t) / 1024
		}
		select {
		case <-run.Done():
			if run.ExitCode() != code {
				w.t.Fatal(run.Output())
			}
			return peak
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// wantBoundedMemory runs a command, and checks its peak against 100 MB plus twice the largest message.
func (w *fixture) wantBoundedMemory(largest int, args ...string) {
	w.t.Helper()
	peak, bound := w.peakMiB(0, args...), float64(100e6+2*largest)/(1<<20)
	w.t.Logf("%v: %.0f MiB of %.0f", args[:1], peak, bound)
	rig.Want(w.t, fmt.Sprintf("%v peaks at %.0f MiB, within %.0f", args, peak, bound), peak < bound, true)
}

func TestMemoryIsBoundedInBytesWhenLargeMessagesFollowSmallOnes(t *testing.T) {
	t.Parallel()
	const small, large, size = 17, 100, 2_000_000
	body := bytes.Repeat([]byte("x"), size)
	for _, kind := range []string{"classic", "quorum"} {
		w := fixtureOn(t, rig.SharedBroker(t)).withQueues(kinds[kind])
		w.publish("dlx", "order.paid", small+large, func(i int) amqp.Publishing {
			p := numbered(i)
			if i >= small {
				p.Body = body
			}
			return p
		})
		w.wantBoundedMemory(size, "export", "dlq", "--file", w.path("dead.jsonl"))
		w.wantBoundedMemory(size, "replay", "dlq", "--from", w.path("dead.jsonl"))
		w.wantBoundedMemory(size, "replay", "dlq", "--yes")
		moved := w.drain("orders")
		wantIDs(t, ids(moved), upTo(small+large))
		rig.Want(t, "the last body is whole", bytes.Equal(moved[len(moved)-1].Body, body), true)
	}
}

func TestMemoryIsBoundedForEverLargerMessages(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	const count, step = 16, 1_000_000
	w.publish(
		"dlx",
		"order.paid",
		count,
		func(i int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, (i+1)*step)} },
	)
	w.wantBoundedMemory(count*step, "export", "dlq", "--file", w.path("dead.jsonl"))
	w.wantBoundedMemory(count*step, "replay", "dlq", "--from", w.path("dead.jsonl"), "--yes")
	rig.Want(t, "orders", w.depth("orders"), count)
}

func TestMemoryIsBoundedForHeadersThatGrowWhenDecoded(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	tables := make([]any, 8000)
	for i := range tables {
		tables[i] = amqp.Table{"a": true}
	}
	w.publish(
		"dlx",
		"order.paid",
		120,
		func(int) amqp.Publishing { return amqp.Publishing{Headers: amqp.Table{"many": tables}} },
	)
	w.wantBoundedMemory(0, "inspect", "dlq", "--bodies", "--limit", "1000")
}
