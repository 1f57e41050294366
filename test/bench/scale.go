package main

import (
	"time"

	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// fakeSetup is a Thumper that watches fake APIs whose work queues are all busy.
type fakeSetup struct {
	*rig.Service
	apis  []*fakeapi.Server
	slack *fakeslack.Server
}

// startFakeSetup sweeps at that interval, or as often as the load budget allows.
// failing is how many DLQs of each cluster hold a message.
func (b *bench) startFakeSetup(clusters, queues, failing int, interval, rest string) *fakeSetup {
	f := &fakeSetup{slack: fakeslack.Start()}
	for range clusters {
		api := fakeapi.Start(queues)
		api.StartPlugin()
		for _, name := range workQueues(failing) {
			api.SetReady(name+".dlq", 1)
		}
		f.apis = append(f.apis, api)
	}
	f.Service = b.serve("interval: " + interval + "\n" + fakeClusters(f.apis...) + owners(f.slack) + rest)
	return f
}

func (f *fakeSetup) close() {
	f.Close()
	f.slack.Close()
	for _, api := range f.apis {
		api.Close()
	}
}

// sweeps is how many sweeps have started, in each cluster on average.
func (f *fakeSetup) sweeps() (n float64) {
	for _, api := range f.apis {
		n += float64(api.Requests("nodes"))
	}
	return n / float64(len(f.apis))
}

// memory runs until every queue's window has filled and been thinned.
// It scrapes and loads the page after each sweep.
func (b *bench) memory() {
	t := bounds("Peak memory at 10,000 queues, window full")
	t.bound("No contracts, so every queue is in the audit", sample{b.fullWindow(false)}, size, atMost(100e6))
	t.bound("The same, with queues created and deleted at every sweep", sample{b.fullWindow(true)}, size, atMost(100e6))
	t.print()
}

func (b *bench) fullWindow(churn bool) float64 {
	const sweeps = 48
	f := b.startFakeSetup(1, large, 0, "500ms", "topology_interval: 6s\n")
	defer f.close()
	for n := 1.0; n <= sweeps; n++ {
		b.await("the next sweep begins", func() bool { return f.sweeps() > n })
		must(scrape(f.URL + "/metrics"))
		must(scrape(f.URL + "/"))
		if churn {
			f.apis[0].SetQueues(large - 10*(int(n)%2))
		}
	}
	return peakMemory(f.Pid())
}

// scale compares each size with a tenth of it.
func (b *bench) scale() {
	t := comparison("Ten times the size, from the fake API", "Ten times", "One")
	compare := func(name string, one, ten costs) {
		t.compare(name+": CPU per sweep", ten.own, one.own, seconds, atMost(12))
		t.compare(name+": scrape", ten.scrape, one.scrape, seconds, atMost(12))
		t.compare(name+": peak memory", ten.memory, one.memory, size, atMost(12))
	}
	compare("100,000 queues against 10,000", b.costsOnFakes(1, large, 0), b.costsOnFakes(1, huge, 0))
	compare("The same with 5,000 incidents against 500",
		b.costsOnFakes(1, large, 500), b.costsOnFakes(1, huge, 5000))
	compare("50 clusters of 1,000 queues against 5", b.costsOnFakes(5, 1000, 0), b.costsOnFakes(50, 1000, 0))
	t.print()
}

// costsOnFakes measures whole periods, from the start of one sweep to that of the next.
// It leaves out the start, and topology passes, which would fall into some periods only.
func (b *bench) costsOnFakes(clusters, queues, failing int) (c costs) {
	f := b.startFakeSetup(clusters, queues, failing, "3s", "topology_interval: 10m\n"+contracts(allTeamQueues))
	defer f.close()
	var cpu, swept float64
	for i := range 1 + b.samples(3, 1) {
		next := max(swept+1, 3)
		b.await("the next sweep begins", func() bool { return f.sweeps() >= next })
		used, now := cpuOf(f.Pid()), f.sweeps()
		if i > 0 {
			c.own = append(c.own, (used-cpu)/(now-swept))
		}
		cpu, swept = used, now
	}
	b.sleep(1500 * time.Millisecond) // lets the sweep that has just started finish and be rendered
	c.memory = sample{peakMemory(f.Pid())}
	c.scrape, _ = scrapes(f.URL+"/metrics", 20)
	return c
}
