package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestEndingsSayWhatHappened(t *testing.T) { withEachSource(t, testEndings) }

// testEndings runs all cases on one Thumper. Each has an owner and a channel of its own, so no digest joins two.
func testEndings(t *testing.T, f *fixture) {
	const depth = 340
	wants := map[string]string{}
	var owners, before, after string
	for _, queueType := range []string{"classic", "quorum"} {
		add := func(queue, want, keysBefore, keysAfter string) {
			wants[queue] = want
			owners += fmt.Sprintf("  - {name: %q, slack: {channel: %q}}\n", queue, channelOf(queue))
			contract := fmt.Sprintf("  - {queues: %q, owner: %q, tier: critical, for: 1s, resolve_after: 1s, "+
				"max_wait: off, max_processing: off, on_demand: true, %%s}\n", queue, queue)
			before += fmt.Sprintf(contract, keysBefore)
			if keysAfter != "skipped" {
				after += fmt.Sprintf(contract, keysAfter)
			}
		}
		purged, replayed := "purged-"+queueType, "replayed-"+queueType
		limited, skipped := "limited-"+queueType, "celery_delayed_"+queueType
		add(purged, "340 dead letters discarded", "", "")
		add(replayed, "340 dead letters replayed", "", "")
		add(limited, "No longer watched", "max_ready: 1", "")
		add(skipped, "No longer watched", "role: work, max_ready: 1", "skipped")
		for _, queue := range []string{purged, replayed} {
			f.declareWithDLQ(queue, queueType)
		}
		for _, queue := range []string{limited, skipped} {
			f.declare(queue, amqp.Table{"x-queue-type": queueType})
		}
	}
	config := func(contracts string) string {
		return strings.Replace(f.config("contracts:\n"+contracts), "owners:\n", "owners:\n"+owners, 1)
	}
	f.thumper = rig.NewService(t, config(before))
	f.thumper.AwaitSweeps(t, 2) // what is there before would be a leftover
	for queue, want := range wants {
		if !strings.HasPrefix(want, "340") {
			f.publish(queue, 5)
			continue
		}
		f.publish(queue, depth)
		f.rejectAll(queue, depth)
	}
	alerts := map[string]fakeslack.Message{}
	for queue := range wants {
		alerts[queue] = f.awaitAlert(channelOf(queue), queue)
	}
	f.awaitMetricSum(4*depth, "thumper_dlq_messages")

	for _, queueType := range []string{"classic", "quorum"} {
		f.purge("purged-" + queueType + ".dlq")
		f.dlq("replay", "replayed-"+queueType+".dlq", "--yes")
	}
	rig.Check(t, os.WriteFile(f.thumper.Config, []byte(config(after)), 0o600))
	f.thumper.Signal(syscall.SIGHUP)

	for queue, want := range wants {
		f.awaitReply(alerts[queue], want)
		if f.replied(alerts[queue], "Recovered") {
			t.Errorf("%s is called recovered", queue)
		}
	}
	rig.WantText(t, f.thumper.Output(), "ending=discarded message_count=340")
}

func channelOf(queue string) string { return "#" + queue }

func (f *fixture) rejectAll(queue string, n int) {
	f.Helper()
	rig.Eventually(f, "all messages are rejected", func() bool {
		for ; n > 0; n-- {
			if d, got, err := f.ch.Get(queue, false); err != nil || !got || d.Reject(false) != nil {
				return false
			}
		}
		return true
	})
}

func (f *fixture) awaitMetricSum(sum float64, name string) {
	f.Helper()
	rig.Eventually(f, fmt.Sprintf("%s adds up to %v", name, sum), func() bool {
		return f.thumper.Metrics(f).Sum(name) == sum
	})
}
