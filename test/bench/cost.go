package main

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// costs are the costs of reading every queue once: a request, a sweep, or another exporter's scrape.
type costs struct {
	broker, own, scrape, memory sample
	// plugin is the part of broker that the plugin's replies take, and period the time between sweeps.
	plugin, period float64
}

// cost measures sweeps of 10,000 queues with each source. Half of the queues have counters, and a tenth have traffic.
func (b *bench) cost() {
	const busy = large / 10
	r := b.broker(large)
	all := b.startTraffic(r, workQueues(large/2), 0)
	b.await("every work queue has had a message", func() bool { return all.completed.Load() >= large/2 })
	all.stop()
	defer b.startTraffic(r, workQueues(busy), busy).stop()
	b.sleep(statsLag)
	m := b.newMeter(r)
	defer m.Close()

	// The plugin's period covers the least frequent read, that of the messages' sizes.
	plugin := b.sweeps(r.meteredCluster(m, m.plugin.URL), m, time.Duration(b.samples(5, 1))*time.Minute)
	api := b.sweeps(r.meteredCluster(m, "off"), m, time.Minute)
	t := comparison("A sweep of 10,000 queues, by source", "Plugin", "Management API")
	t.compare("Broker CPU, with its share of the topology", plugin.broker, api.broker, seconds, target{})
	t.compare("Own CPU", plugin.own, api.own, seconds, target{})
	t.compare("Peak memory", plugin.memory, api.memory, size, target{})
	t.compare("Period", sample{plugin.period}, sample{api.period}, seconds, target{})
	t.print()
	fmt.Printf("\nThe plugin's replies take %s of that broker CPU. Without Thumper, the broker used %s of a core.\n",
		seconds(plugin.plugin), percent(m.background))
	if b.exporter.program != "" {
		b.compareExporter(m, plugin, api)
	}
	b.costWithChurn(r, m)
	b.otherCosts(r, m)
}

// costWithChurn measures the plugin's sweeps again, for long enough to fill the window, while queues come and go.
func (b *bench) costWithChurn(r broker, m *meter) {
	stop := b.startChurn(r)
	defer stop()
	c := b.sweeps(r.meteredCluster(m, m.plugin.URL), m, time.Duration(b.samples(3, 1))*time.Minute)
	t := bounds("The same with the plugin, while a queue is created and one is deleted every second")
	t.bound("Broker CPU per sweep", c.broker, seconds, target{})
	t.bound("Own CPU per sweep", c.own, seconds, target{})
	t.bound("Peak memory", c.memory, size, atMost(100e6))
	t.bound("Period", sample{c.period}, seconds, atMost(5))
	t.print()
}

// sweeps lets Thumper run on its defaults, and divides all that is used in span, after the first sweep, by the sweeps.
func (b *bench) sweeps(config string, m *meter, span time.Duration) (c costs) {
	service := b.serve(config)
	defer service.Close()
	atNextSweep := func() (reading, float64) {
		last := m.read().sweeps
		b.await("the next sweep begins", func() bool { return m.read().sweeps > last })
		return m.read(), cpuOf(service.Pid())
	}
	first, ownAtFirst := atNextSweep()
	b.sleep(span)
	last, own := atNextSweep()
	used := last.minus(first)
	sweeps := float64(used.sweeps)
	c.broker, c.own, c.plugin = sample{used.cpu / sweeps}, sample{(own - ownAtFirst) / sweeps}, used.plugin/sweeps
	c.memory = sample{peakMemory(service.Pid())}
	c.scrape, _ = scrapes(service.URL+"/metrics", 20)
	metrics := selfMetrics(service)
	if !metrics.Is(1, "thumper_up") || used.plugin > 0 != metrics.Is(1, "thumper_source_up", "source", "plugin") {
		check(errors.New("thumper cannot see the broker:\n" + service.Output()))
	}
	c.period = math.Round(10*periodOf(metrics, "sweep")) / 10
	return c
}

// waitForCacheExpiry waits until the broker has dropped the cached statistics of a listing. It keeps
// them for five times as long as they took to gather, and that is less than half of the request's time.
func (b *bench) waitForCacheExpiry(listing reading) {
	b.sleep(time.Duration(3 * listing.busy * float64(time.Second)))
}

func periodOf(metrics rig.Metrics, source string) float64 {
	return metrics.Sum("thumper_source_period_seconds", "source", source)
}

// otherCosts measures scrapers, probes and thumper check.
func (b *bench) otherCosts(r broker, m *meter) {
	t := bounds("Scrapers, probes and `check` at 10,000 queues")
	b.scrapers(t, r, m)
	t.bound("Broker CPU for a second of probes at their limit of 200", b.probes(r, m), seconds, target{})

	config := b.write("check.yml", r.meteredCluster(m, m.plugin.URL))
	var took, ratios sample
	for i := range b.samples(3, 1) {
		runCheck := func() { runCommand(b.thumper("check", "--config", config)) }
		used := m.during(func() { took = append(took, timed(runCheck)) })
		ratios = append(ratios, took[i]/used.busy)
	}
	t.bound("`check`", took, seconds, target{})
	t.bound("`check`, against the time that its requests were open", ratios, ratio, atMost(1.5))
	t.print()
}

// scrapers counts requests between two sweeps, so that only the alarms check is due.
func (b *bench) scrapers(t *table, r broker, m *meter) {
	const clients, scrapesEach, alarmsPerSecond = 50, 10, 2
	service := b.serve("interval: 10m\ntopology_interval: 10m\n" + r.meteredCluster(m, m.plugin.URL))
	defer service.Close()
	b.sleep(2 * time.Second)
	single, _ := scrapes(service.URL+"/metrics", 20)
	var took float64
	failures := make([]error, clients)
	used := m.during(func() {
		took = timed(func() {
			var all sync.WaitGroup
			for i := range clients {
				all.Go(func() {
					for n := 0; n < scrapesEach && failures[i] == nil; n++ {
						_, failures[i] = scrape(service.URL + "/metrics")
					}
				})
			}
			all.Wait()
		})
	})
	check(errors.Join(failures...))
	t.bound("One scrape", single, seconds, atMost(0.05))
	t.bound("500 scrapes by 50 scrapers at once", sample{took}, seconds, target{})
	extra := max(0, used.requests-1-int(alarmsPerSecond*took))
	t.bound("Broker requests meanwhile, beyond the alarms check", sample{float64(extra)}, number, atMost(0))
}

// probes makes passive declares without pauses. At their real rate, their cost is too small to
// separate from the broker's background CPU use.
func (b *bench) probes(r broker, m *meter) (cpu sample) {
	conn := must(r.Connect("/"))
	defer conn.Close()
	ch, queues := must(conn.Channel()), workQueues(50)
	for range 7 {
		before := cpuOf(r.pid)
		took := timed(func() {
			for i := range 200 {
				must(ch.QueueDeclarePassive(queues[i%len(queues)], true, false, false, false, nil))
			}
		})
		cpu = append(cpu, cpuOf(r.pid)-before-took*m.background)
	}
	return cpu
}
