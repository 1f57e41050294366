//go:build long

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

var soakFor = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")

const (
	soakRound          = 5 * time.Second
	soakFlappingQueues = 12
	soakChurn          = 20 // queues declared, and deleted, in each round
)

// gauge is a value that must not keep growing. Its late median may exceed its early one by 10%, plus margin.
type gauge struct {
	name    string
	margin  float64
	read    func(rig.Metrics) float64
	samples []float64
}

func (f *fixture) gauges() []*gauge {
	const mib = 1 << 20
	metric := func(name string, unit float64) func(rig.Metrics) float64 {
		return func(m rig.Metrics) float64 { return m.Sum(name) / unit }
	}
	return []*gauge{
		{name: "resident MiB", margin: 2, read: metric("process_resident_memory_bytes", mib)},
		{name: "heap goal MiB", margin: 1, read: metric("go_memstats_next_gc_bytes", mib)},
		{name: "goroutines", margin: 3, read: metric("go_goroutines", 1)},
		{name: "descriptors", margin: 2, read: metric("process_open_fds", 1)},
		{name: "series", read: func(m rig.Metrics) float64 { return float64(len(m)) }},
		{name: "ledger entries", margin: 5, read: metric("thumper_ledger_entries", 1)},
		// The file grows by doubling, so it may grow once late in the run.
		{name: "ledger KiB", margin: 1024, read: func(rig.Metrics) float64 {
			return float64(rig.Must(os.Stat(filepath.Join(f.thumper.Dir, "state", "ledger.db")))(f).Size()) / 1024
		}},
	}
}

func TestSoak(t *testing.T) {
	f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	for i := range soakFlappingQueues {
		f.declareWithDLQ(fmt.Sprint("flap", i), []string{"classic", "classic", "quorum"}[i%3])
	}
	f.declareWithDLQ("busy", "quorum")
	f.consume("busy", 10, ack)
	f.publishEvery("", "busy", 100*time.Millisecond)
	f.thumper = rig.NewService(t, f.soakConfig(0))

	gauges, rounds := f.gauges(), 0
	ticker := time.NewTicker(soakRound)
	defer ticker.Stop()
	for end := time.Now().Add(*soakFor); time.Now().Before(end); rounds++ {
		f.churn(rounds)
		f.flap(rounds)
		if rounds%4 == 3 {
			rig.WriteFile(t, f.thumper.Dir, "thumper.yml", f.soakConfig(rounds/4+1))
			f.thumper.Signal(syscall.SIGHUP)
		}
		<-ticker.C
		rig.Must(f.thumper.Get("/"))(t)
		m := f.thumper.Metrics(t)
		for _, g := range gauges {
			g.samples = append(g.samples, g.read(m))
		}
	}

	m, posts := f.thumper.Metrics(t), len(f.slack.Messages())
	failed := m.Sum("thumper_config_reload_failures_total")
	t.Logf("%d queues created and deleted, %d config changes (%.0f failed reloads), %.0f sweeps, %d posts",
		rounds*soakChurn, rounds/4, failed, m.Sum("thumper_sweeps_total"), posts)
	if failed == 0 || posts < rounds/4 {
		t.Error("the soak did not keep Thumper busy")
	}
	for _, g := range gauges {
		g.expectStable(t)
	}
}

// expectStable logs the median of each sixth of the run. The first is for warming up.
func (g *gauge) expectStable(t *testing.T) {
	var medians []float64
	for sixth := range 6 {
		part := g.samples[sixth*len(g.samples)/6 : (sixth+1)*len(g.samples)/6]
		medians = append(medians, percentile(part, 0.5))
	}
	t.Logf("%-15s %7.1f", g.name, medians)
	if early, late := medians[1], medians[5]; early == 0 || late > 1.1*early+g.margin {
		t.Errorf("%s went from %.1f to %.1f", g.name, early, late)
	}
}

// soakConfig cycles through four configs: the first, one with other contracts, one
// with other cluster settings, which restarts every source, and a bad one.
func (f *fixture) soakConfig(n int) string {
	config := f.config(`contracts:
  - {queues: ["flap*", busy], owner: payments, tier: critical, tap: true, for: 2s, resolve_after: 2s, max_ready: 100}
  - {queues: "churn.*", owner: platform, for: 1h}
`)
	config = strings.Replace(config, "interval: 500ms", "interval: 1s", 1)
	change := [][2]string{
		{"", ""},
		{"max_ready: 100", "max_ready: 200"},
		{"name: prod,", "name: prod, timeout: 45s,"},
		{"owner: payments", "owner: paymnets"},
	}[n%4]
	return strings.Replace(config, change[0], change[1], 1)
}

// churn replaces the oldest queues with some under new names. Each holds a message, so it has a pending finding.
func (f *fixture) churn(round int) {
	for i := range soakChurn {
		name := fmt.Sprintf("churn.%d.%d", round, i)
		f.declare(name, amqp.Table{"x-max-length": 1000 + round})
		f.publish(name, 1)
		rig.Must(f.ch.QueueDelete(fmt.Sprintf("churn.%d.%d", round-4, i), false, false, false))(f)
	}
}

// flap gives one queue a dead letter and an unconsumed message. It clears another, sometimes by replacing it.
func (f *fixture) flap(round int) {
	broken, fixed := fmt.Sprint("flap", round%soakFlappingQueues), (round+soakFlappingQueues/2)%soakFlappingQueues
	f.reject(broken, fmt.Sprint("id-", round))
	f.publish(broken, 1)
	name := fmt.Sprint("flap", fixed)
	for _, queue := range []string{name, name + ".dlq"} {
		rig.Must(f.ch.QueuePurge(queue, false))(f)
		if fixed%3 == 0 {
			rig.Must(f.ch.QueueDelete(queue, false, false, false))(f)
		}
	}
	if fixed%3 == 0 {
		f.declareWithDLQ(name, "classic")
	}
}
