package hooks_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
	"github.com/thumper/thumper/test/rig"
)

var persistent = amqp.Publishing{DeliveryMode: amqp.Persistent}

func publish(t *testing.T, ch *hooks.Channel, key string) *amqp.DeferredConfirmation {
	t.Helper()
	return rig.Must(ch.PublishWithDeferredConfirm("events", key, true, false, persistent))(t)
}

func TestBlockedConnectionIsReportedAndItsPublishesAreLostWhenItCloses(t *testing.T) {
	a := newApp(t)
	conn := a.dial(amqp.Config{})
	ch := a.confirming(conn)
	a.channel(conn) // a second channel must not double the time
	rig.Must(a.broker.Ctl("set_vm_memory_high_watermark", "absolute", "1"))(t)
	t.Cleanup(func() { rig.Must(a.broker.Ctl("set_vm_memory_high_watermark", "0.6"))(t) })

	var held []*amqp.DeferredConfirmation
	rig.Eventually(t, "the connection is blocked", func() bool {
		held = append(held, publish(t, ch, "work"))
		return a.read("blocked_connections")[""] == 1
	})
	held = append(held, publish(t, ch, "work")) // the one that caused the block may have been confirmed
	rig.Eventually(t, "the wait shows", func() bool {
		return a.read("blocked_seconds_total", "vhost")[a.vhost] >= 1 && a.read("oldest_unconfirmed_seconds")[""] >= 1
	})
	outstanding := a.read("confirms_outstanding", "exchange")["events"]

	a.proxy.Cut()
	want := counts{"lost": outstanding}
	if outstanding < len(held) {
		want["acked"] = len(held) - outstanding
	}
	a.await(want, "publishes_total", "outcome")
	a.await(counts{}, "blocked_connections")
}

func TestNackIsNotMistakenForALossWhenTheAppDisconnects(t *testing.T) {
	a := newApp(t)
	for range 20 {
		conn := a.dial(amqp.Config{})
		publish(t, a.confirming(conn), "full").Wait()
		conn.Close()
	}
	a.await(counts{"nacked": 20}, "publishes_total", "outcome")
}

func TestPublishingWithoutConfirms(t *testing.T) {
	a := newApp(t)
	ch := a.channel(a.dial(amqp.Config{}))
	rig.Check(t, ch.Publish("events", "work", false, false, amqp.Publishing{}))
	rig.Check(t, ch.PublishWithContext(t.Context(), "events", "work", true, false, persistent))
	rig.Check(t, ch.Publish("events", "nowhere", true, false, amqp.Publishing{}))
	rig.Check(t, ch.Close())
	if ch.Publish("events", "work", false, false, amqp.Publishing{}) == nil {
		t.Error("a closed channel accepted a publish")
	}
	want := counts{"work unconfirmed": 2, "nowhere returned": 1, "work failed": 1}
	a.await(want, "publishes_total", "routing_key", "outcome")
	a.await(counts{"events": 2}, "transient_publishes_total", "exchange")
	if problems := rig.Must(testutil.GatherAndLint(a.registry))(t); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestRetriesAreReadFromTheBrokersOwnHeaders(t *testing.T) {
	a := newApp(t)
	a.declare("quorum", amqp.Table{"x-queue-type": "quorum"})
	a.declare("looped", amqp.Table{"x-dead-letter-exchange": "events", "x-dead-letter-routing-key": "wait"})
	a.declare("wait", amqp.Table{
		"x-message-ttl": 1, "x-dead-letter-exchange": "events", "x-dead-letter-routing-key": "looped",
	})
	ch := a.confirming(a.dial(amqp.Config{}))

	for queue, requeue := range map[string]bool{"quorum": true, "looped": false} {
		publish(t, ch, queue).Wait()
		for try := 1; try <= 3; try++ {
			var d amqp.Delivery
			rig.Eventually(t, "the message is back", func() (ok bool) {
				var err error
				d, ok, err = ch.Get(queue, false)
				rig.Check(t, err)
				return ok
			})
			ch.Track(&d)
			rig.Check(t, d.Reject(requeue))
		}
	}
	a.await(counts{"quorum 2": 1, "quorum 3": 1, "looped 2": 1, "looped 3": 1}, "retries_total", "queue", "attempt")
	a.await(counts{"quorum requeue": 3, "looped reject": 3}, "consumed_total", "queue", "outcome")
}

func TestCountingContinuesAfterAutomaticRecovery(t *testing.T) {
	a := newApp(t)
	reconnect := &amqp.ReconnectionConfig{MaxRetryCount: 100, RetryInterval: 100 * time.Millisecond}
	conn := a.dial(amqp.Config{Recovery: &amqp.Recovery{ReconnectionConfig: reconnect}})
	ch := a.confirming(conn)
	deliveries := rig.Must(ch.Consume("work", "", false, false, false, false, nil))(t)
	publish(t, ch, "work").Wait()
	before := <-deliveries
	ch.Track(&before)

	a.proxy.Cut()
	after := <-deliveries // the same message, under the same tag
	a.await(counts{"unsettled": 1}, "consumed_total", "outcome")
	rig.Check(t, ch.Handle(&after, func(d amqp.Delivery) error { return d.Ack(false) }))
	publish(t, ch, "full").Wait()

	a.await(counts{"unsettled": 1, "ack": 1}, "consumed_total", "outcome")
	a.await(counts{"acked": 1, "nacked": 1}, "publishes_total", "outcome")
}

func TestNoGoroutineOutlivesItsChannelOrConnection(t *testing.T) {
	running := func() int {
		var stacks strings.Builder
		rig.Check(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		return strings.Count(stacks.String(), "created by github.com/thumper/thumper/hooks.")
	}
	await := func(what string, n int) { rig.Eventually(t, what, func() bool { return running() == n }) }
	a := newApp(t)
	await("earlier tests' connections are gone", 0)

	conn := a.dial(amqp.Config{})
	closed, refused, cut := a.confirming(conn), a.confirming(conn), a.confirming(conn)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rig.Must(cut.ConsumeWithContext(ctx, "work", "", false, false, false, false, nil))(t) // and never read
	publish(t, cut, "work").Wait()
	await("there is one for each channel and one for the connection", 4)

	rig.Check(t, closed.Close())
	rig.Check(t, refused.Publish("no-such-exchange", "", false, false, amqp.Publishing{}))
	await("two channels are gone", 2)
	a.proxy.Cut()
	await("all are gone", 0)

	a.hooks.Wrap(cut.Channel)
	if _, err := a.hooks.Channel(conn); err == nil {
		t.Error("a closed connection opened a channel")
	}
	await("instrumenting what is closed leaves nothing", 0)
}

func TestHooksModuleHasNoServerDependencies(t *testing.T) {
	cmd := exec.Command("go", "mod", "edit", "-json", filepath.Join(rig.Root(), "hooks", "go.mod"))
	var mod struct {
		Go      string
		Replace []struct{}
		Require []struct {
			Path     string
			Indirect bool
		}
	}
	rig.Check(t, json.Unmarshal(rig.Must(cmd.Output())(t), &mod))

	var direct []string
	for _, required := range mod.Require {
		if !required.Indirect || strings.Contains(required.Path, "thumper") {
			direct = append(direct, required.Path)
		}
	}
	const want = "github.com/prometheus/client_golang github.com/rabbitmq/amqp091-go"
	if got := strings.Join(direct, " "); got != want {
		t.Errorf("requires %s, want %s", got, want)
	}
	if mod.Go != "1.20" || len(mod.Replace) > 0 {
		t.Errorf("go %s with %d replacements, want go 1.20 with none", mod.Go, len(mod.Replace))
	}
}
