package drill_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/test/rig"
)

func TestDrillsWorkWhereDeprecatedFeaturesAreDenied(t *testing.T) {
	t.Parallel()
	b := rig.NewBroker(t, rig.BrokerOptions{Version: "4.2.5", Config: "" +
		"deprecated_features.permit.transient_nonexcl_queues = false\ndeprecated_features.permit.global_qos = false\n"})
	s := fixtureOn(t, b, "tier: critical")
	newer := b.As(t, "4.3.5")
	s.config = strings.NewReplacer(b.URL, newer.URL, b.AMQP, newer.AMQP).Replace(s.config)
	s.drill(0, "--no-alerts")

	rig.Must(s.admin.QueueDeclare("orders", false, false, true, false, nil))(t)
	asked, restarted := filepath.Join(t.TempDir(), "asked"), make(chan error, 1)
	go func() {
		err := rig.Poll(t.Context(), func() error { _, err := os.Stat(asked); return err })
		if err == nil {
			b.Stop()
			err = b.Start(t.Context())
		}
		restarted <- err
	}()
	report, _ := s.drill(1, "--no-alerts", "--like", "orders", "--only", "restart",
		"--restart-command", "touch "+display.ShellQuote(asked))
	wantText(t, report.Text(), "lost 20 messages: the queue is not durable")
	rig.Check(t, <-restarted)
}
