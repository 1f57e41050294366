package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// costs are the costs of reading every queue once: a request, a sweep, or another exporter's scrape.
type costs struct{ took, broker, own, scrape, memory sample }

// cost compares a sweep of 10,000 queues with one full /api/queues request, idle and with traffic.
func (b *bench) cost() {
	r := b.broker(large)
	m := b.newMeter(r)
	defer m.Close()
	whole, ours := b.compareCosts(r, m, "idle")
	b.otherCosts(r, m, whole)
	if b.exporter.program != "" {
		b.compareExporter(m, ours)
	}

	const busy = large / 2 / 10 // a tenth of the work queues
	defer b.startTraffic(r, workQueues(busy), busy).stop()
	b.sleep(statsLag)
	loaded := b.newMeter(r)
	defer loaded.Close()
	b.compareCosts(r, loaded, "a message a second on a tenth of the work queues")
}

func (b *bench) compareCosts(r broker, m *meter, state string) (whole, ours costs) {
	for range b.samples(3, 1) {
		request := get(m.URL + "/api/queues")
		request.SetBasicAuth("guest", "guest")
		used := m.during(func() { must(fetch(request)) })
		whole.took, whole.broker = append(whole.took, used.busy), append(whole.broker, used.cpu())
		b.waitForCacheExpiry(used)
	}
	ours, period := b.sweeps(r, m)
	t := comparison("Cost at 10,000 queues: "+state, "Thumper", "One whole `/api/queues`")
	t.compare("Broker CPU per sweep, with its share of the topology", ours.broker, whole.broker, seconds, atMost(0.7))
	t.compare("Own CPU per sweep, against the request's time", ours.own, whole.took, seconds, atMost(0.2))
	t.compare("Scrape, against the request's time", ours.scrape, whole.took, seconds, atMost(1.0/35))
	t.print()
	fmt.Printf("\nThumper swept every %s. Without Thumper, the broker used %s of a core.\n",
		seconds(period), percent(m.background))
	return whole, ours
}

// waitForCacheExpiry waits until the broker has dropped the cached statistics of a listing. It keeps
// them for five times as long as they took to gather, and that is less than half of the request's time.
func (b *bench) waitForCacheExpiry(listing reading) {
	b.sleep(time.Duration(3 * listing.busy * float64(time.Second)))
}

// sweeps lets Thumper run on its defaults. Each sample runs from the end of one listing to the end of the next.
func (b *bench) sweeps(r broker, m *meter) (c costs, period float64) {
	const maxDuration = time.Minute
	start := m.read()
	service := b.serve(r.cluster(m.URL))
	defer service.Close()
	b.sleep(time.Second) // the first sweep is rendered and audited
	last := m.read()
	topologyCPU, own := last.minus(start).topology, cpuOf(service.Pid())
	var latest reading
	const minSamples = 2
	began, wanted := time.Now(), b.samples(5, minSamples)
	for len(c.own) < minSamples || len(c.own) < wanted && time.Since(began) < maxDuration {
		b.await("the next sweep is done", func() bool { return m.read().listings > last.listings })
		b.sleep(time.Second)
		now, used := m.read(), cpuOf(service.Pid())
		latest = now.minus(last)
		c.broker, c.own, last, own = append(c.broker, latest.sweep), append(c.own, used-own), now, used
	}
	c.memory = sample{peakMemory(service.Pid())}
	c.scrape, _ = scrapes(service.URL+"/metrics", 20)
	metrics := selfMetrics(service)
	if !metrics.Is(1, "thumper_up") {
		check(errors.New("thumper cannot see the broker:\n" + service.Output()))
	}
	period = periodOf(metrics, "sweep")
	for i := range c.broker {
		c.broker[i] += topologyCPU * period / periodOf(metrics, "topology")
	}
	b.waitForCacheExpiry(latest)
	return c, period
}

func periodOf(metrics rig.Metrics, source string) float64 {
	return metrics.Sum("thumper_source_period_seconds", "source", source)
}

// otherCosts measures scrapers, probes and thumper check.
func (b *bench) otherCosts(r broker, m *meter, whole costs) {
	t := bounds("Scrapers, probes and `check` at 10,000 queues")
	b.scrapers(t, r, m)
	t.bound("Broker CPU for a second of probes at their limit of 200", b.probes(r, m), seconds, target{})

	config := b.write("check.yml", r.cluster(m.URL))
	var took, ratios sample
	for i := range b.samples(3, 1) {
		runCheck := func() { runCommand(b.thumper("check", "--config", config)) }
		used := m.during(func() { took = append(took, timed(runCheck)) })
		ratios = append(ratios, took[i]/used.busy)
		b.waitForCacheExpiry(reading{busy: whole.took.median()})
	}
	t.bound("`check`", took, seconds, target{})
	t.bound("`check`, against the time that its requests were open", ratios, ratio, atMost(1.5))
	t.print()
}

// scrapers counts requests between two sweeps, so that only the alarms check is due.
func (b *bench) scrapers(t *table, r broker, m *meter) {
	const clients, scrapesEach, alarmsPerSecond = 50, 10, 2
	service := b.serve("interval: 10m\ntopology_interval: 10m\n" + r.cluster(m.URL))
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
