//go:build long && linux

package dlq

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// size is the number of messages, which THUMPER_BENCH_MESSAGES overrides.
func size(b *testing.B, usual int) int {
	return rig.Must(strconv.Atoi(cmp.Or(os.Getenv("THUMPER_BENCH_MESSAGES"), strconv.Itoa(usual))))(b)
}

// fillWith1KiB fills dlq with persistent dead letters of 1 KiB.
func (w *fixture) fillWith1KiB(n int) {
	body := bytes.Repeat([]byte("x"), 1024)
	w.publish("dlx", "order.paid", n, func(i int) amqp.Publishing {
		p := numbered(i)
		p.Body, p.Headers = body, amqp.Table{"x-death": []any{death("orders", "rejected", "order.paid", time.Now())}}
		return p
	})
}

func (w *fixture) naiveLoop(n int) {
	for range n {
		d, _, err := w.admin.Get("dlq", false)
		rig.Check(w.t, err)
		confirm := rig.Must(w.admin.PublishWithDeferredConfirm("", "orders", true, false, received(&d, "").Publishing))(w.t)
		rig.Want(w.t, "confirmed", confirm.Wait(), true)
		rig.Check(w.t, d.Ack(false))
	}
}

func (w *fixture) shovel(n int) {
	uri := "amqp:///" + w.vhost
	w.broker.Put(w.t, rig.Path("parameters", "shovel", w.vhost, "move"), fmt.Sprintf(
		`{"value":{"src-uri":%q,"src-queue":"dlq","dest-uri":%q,"dest-queue":"orders","ack-mode":"on-confirm"}}`, uri, uri))
	for w.depth("orders") < n {
		time.Sleep(10 * time.Millisecond)
	}
}

// BenchmarkReplay moves the same messages in three ways. Thumper's time is that of the whole command.
func BenchmarkReplay(b *testing.B) {
	n := size(b, 20000)
	for _, kind := range []string{"classic", "quorum"} {
		b.Run(kind, func(b *testing.B) {
			rig.Thumper(b)
			speed := func(move func(w *fixture)) float64 {
				w := fixtureOn(b, rig.SharedBroker(b)).withQueues(kinds[kind])
				w.fillWith1KiB(n)
				start := time.Now()
				move(w)
				took := time.Since(start)
				rig.Want(b, "moved", w.depth("orders"), n)
				return float64(n) / took.Seconds()
			}
			for b.Loop() {
				naive, shovel := speed(func(w *fixture) { w.naiveLoop(n) }), speed(func(w *fixture) { w.shovel(n) })
				thumper := speed(func(w *fixture) { w.run(0, "replay", "dlq", "--yes") })
				b.ReportMetric(naive, "naive-msg/s")
				b.ReportMetric(shovel, "shovel-msg/s")
				b.ReportMetric(thumper, "thumper-msg/s")
				b.ReportMetric(thumper/naive, "times-naive")
			}
		})
	}
}

// BenchmarkPeakMemory reports each command's peak resident memory, at a hundredth of the size and at all of it.
func BenchmarkPeakMemory(b *testing.B) {
	full := size(b, 1000000)
	for _, kind := range []string{"classic", "quorum"} {
		for _, n := range []int{full / 100, full} {
			b.Run(fmt.Sprintf("%s/%d", kind, n), func(b *testing.B) {
				for b.Loop() {
					w := fixtureOn(b, rig.SharedBroker(b)).withQueues(kinds[kind])
					w.fillWith1KiB(n)
					b.ReportMetric(w.peakMiB(0, "inspect", "dlq"), "inspect-MiB")
					rig.Want(b, "depth after the inspection", w.depth("dlq"), n)
					b.ReportMetric(w.peakMiB(0, "replay", "dlq", "--yes"), "replay-MiB")
					rig.Want(b, "left", w.depth("dlq"), 0)
					rig.Want(b, "moved", w.depth("orders"), n)
				}
			})
		}
	}
}
