//go:build long

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

var soakFor = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")

const (
	soakRound    = 5 * time.Second
	soakFlappers = 12
	soakChurn    = 20 // queues declared, and deleted, in each round
)

// gauge is something that must level off: its late median may pass its early one by a tenth, plus slack.
type gauge struct {
	name    string
	slack   float64
	read    func(rig.Metrics) float64
	samples []float64
}

func (s *scene) gauges() []*gauge {
	const mib = 1 << 20
	metric := func(name string, unit float64) func(rig.Metrics) float64 {
		return func(m rig.Metrics) float64 { return m.Sum(name) / unit }
	}
	return []*gauge{
		{name: "resident MiB", slack: 2, read: metric("process_resident_memory_bytes", mib)},
		{name: "heap goal MiB", slack: 1, read: metric("go_memstats_next_gc_bytes", mib)},
		{name: "goroutines", slack: 3, read: metric("go_goroutines", 1)},
		{name: "descriptors", slack: 2, read: metric("process_open_fds", 1)},
		{name: "series", read: func(m rig.Metrics) float64 { return float64(len(m)) }},
		{name: "ledger entries", slack: 5, read: metric("thumper_ledger_entries", 1)},
		// The file grows by doubling, so it may take one late step.
		{name: "ledger KiB", slack: 512, read: func(rig.Metrics) float64 {
			return float64(rig.Must(os.Stat(filepath.Join(s.thumper.Dir, "state", "ledger.db")))(s).Size()) / 1024
		}},
	}
}

func TestSoak(t *testing.T) {
	s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	for i := range soakFlappers {
		s.declareWithDLQ(fmt.Sprint("flap", i), []string{"classic", "classic", "quorum"}[i%3])
	}
	s.declareWithDLQ("busy", "quorum")
	s.consume("busy", 10, ack)
	s.flow("", "busy", 100*time.Millisecond)
	s.thumper = rig.NewService(t, s.soakConfig(0))

	gauges, rounds := s.gauges(), 0
	pace := time.NewTicker(soakRound)
	defer pace.Stop()
	for end := time.Now().Add(*soakFor); time.Now().Before(end); rounds++ {
		s.churn(rounds)
		s.flap(rounds)
		if rounds%4 == 3 {
			rig.WriteFile(t, s.thumper.Dir, "thumper.yml", s.soakConfig(rounds/4+1))
			s.thumper.Signal(syscall.SIGHUP)
		}
		<-pace.C
		rig.Must(s.thumper.Get("/"))(t)
		m := s.thumper.Metrics(t)
		for _, g := range gauges {
			g.samples = append(g.samples, g.read(m))
		}
	}

	m, posts := s.thumper.Metrics(t), len(s.slack.Messages())
	failed := m.Sum("thumper_config_reload_failures_total")
	t.Logf("%d queues came and went, %d config changes (%.0f failed reloads), %.0f sweeps, %d posts",
		rounds*soakChurn, rounds/4, failed, m.Sum("thumper_sweeps_total"), posts)
	if failed == 0 || posts < rounds/4 {
		t.Error("the soak did not keep Thumper busy")
	}
	for _, g := range gauges {
		g.expectLevel(t)
	}
}

// expectLevel logs the median of each sixth of the run. The first is for warming up.
func (g *gauge) expectLevel(t *testing.T) {
	var medians []float64
	for sixth := range 6 {
		medians = append(medians, percentile(slices.Clone(g.samples[sixth*len(g.samples)/6:(sixth+1)*len(g.samples)/6]), 0.5))
	}
	t.Logf("%-15s %7.1f", g.name, medians)
	if early, late := medians[1], medians[5]; early == 0 || late > 1.1*early+g.slack {
		t.Errorf("%s went from %.1f to %.1f", g.name, early, late)
	}
}

// soakConfig goes round four configs: the first, one with other contracts, one
// with other cluster settings, which restarts every lane, and a bad one.
func (s *scene) soakConfig(n int) string {
	config := s.config(`contracts:
  - {queues: ["flap*", busy], owner: payments, tier: critical, tap: true, for: 2s, resolve_after: 2s, max_ready: 100}
  - {queues: "churn.*", owner: platform, for: 1h}
`)
	config = strings.Replace(config, "interval: 500ms", "interval: 1s", 1)
	change := [][2]string{
		{"", ""}, {"max_ready: 100", "max_ready: 200"}, {"name: prod,", "name: prod, timeout: 45s,"}, {"owner: payments", "owner: paymnets"},
	}[n%4]
	return strings.Replace(config, change[0], change[1], 1)
}

// churn replaces the oldest queues with some under new names. Each holds a message, so it has a pending finding.
func (s *scene) churn(round int) {
	for i := range soakChurn {
		name := fmt.Sprintf("churn.%d.%d", round, i)
		s.declare(name, amqp.Table{"x-max-length": 1000 + round})
		s.publish(name, 1)
		rig.Must(s.ch.QueueDelete(fmt.Sprintf("churn.%d.%d", round-4, i), false, false, false))(s)
	}
}

// flap gives one queue a dead letter and a message that nobody takes, and mends another, at times by replacing it.
func (s *scene) flap(round int) {
	broken, mended := fmt.Sprint("flap", round%soakFlappers), (round+soakFlappers/2)%soakFlappers
	s.reject(broken, fmt.Sprint("id-", round))
	s.publish(broken, 1)
	name := fmt.Sprint("flap", mended)
	for _, queue := range []string{name, name + ".dlq"} {
		rig.Must(s.ch.QueuePurge(queue, false))(s)
		if mended%3 == 0 {
			rig.Must(s.ch.QueueDelete(queue, false, false, false))(s)
		}
	}
	if mended%3 == 0 {
		s.declareWithDLQ(name, "classic")
	}
}
