package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func TestMetricsAgreeWithRabbitmqctlAndPassPromtool(t *testing.T) {
	f := newFixture(t)
	names := []string{"a/b", "q?x=1", "a#b", "주문", `say "hi" \o/`}
	for i, name := range names {
		f.declare(name, amqp.Table{"x-queue-type": []string{"classic", "quorum"}[i%2]})
		f.publish(name, 3+i)
		if i > 1 {
			f.consume(name, i, hang)
		}
	}
	f.watch("")

	metrics := []string{"thumper_queue_messages_ready", "thumper_queue_messages_unacknowledged", "thumper_queue_consumers"}
	rig.Eventually(t, "the metrics agree with rabbitmqctl", func() bool {
		listing := rig.Must(f.broker.Ctl("list_queues", "--silent", "-p", f.vhost,
			"name", "messages_ready", "messages_unacknowledged", "consumers"))(t)
		m, agreeing := f.thumper.Metrics(t), 0
		for line := range strings.Lines(listing) {
			cells := strings.Split(strings.TrimSpace(line), "\t")
			for i, metric := range metrics {
				want := rig.Must(strconv.ParseFloat(cells[i+1], 64))(t)
				if m.Is(want, metric, "cluster", "prod", "vhost", f.vhost, "queue", cells[0]) {
					agreeing++
				}
			}
		}
		return agreeing == len(metrics)*len(names)
	})

	promtool := exec.Command(rig.Must(rig.Program("promtool"))(t), "check", "metrics")
	promtool.Stdin = strings.NewReader(rig.Must(f.thumper.Get("/metrics"))(t))
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}
