package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

// passKind is what has changed when a sweep arrives.
type passKind struct {
	name string
	goal target
	// change alters the n-th sweep's queues, and keeps them sorted.
	change func(queues []model.Queue, n int)
}

var passKinds = []passKind{
	{"All rules", atMost(0.01), func([]model.Queue, int) {}},
	{"Topology and all rules, with one queue in 100 replaced", atMost(0.05), func(queues []model.Queue, n int) {
		for i := 1; i < len(queues); i += 100 {
			queues[i].ID.Name += fmt.Sprint("-", n)
		}
	}},
	{"All rules, with one DLQ in 10 filling", target{}, func(queues []model.Queue, n int) {
		for i := 1; i < len(queues); i += 20 {
			queues[i].Stats.Ready.Value = int64(n + 1)
		}
	}},
}

// pass times the loop itself, from a decoded sweep to the notifier's update and the report.
func (b *bench) pass() {
	small, big := b.passes(large), b.passes(huge)
	t := newTable("One pass of the loop, with 1,000 contracts",
		"Pass", "10,000 queues", "Target", "Result", "100,000 queues", "Ratio", "Target", "Result")
	for i, kind := range passKinds {
		growth := big[i].dividedBy(small[i])
		t.add(slices.Concat([]string{kind.name, small[i].format(seconds)}, kind.goal.cells(small[i], seconds),
			[]string{big[i].format(seconds), growth.format(ratio)}, atMost(12).cells(growth, ratio))...)
	}
	t.print()
}

// passes returns the times of each kind.
func (b *bench) passes(queues int) []sample {
	api := fakeapi.Start(queues)
	defer api.Close()
	text := fakeClusters(api) + "owners: [{name: platform}]\ncontracts:\n"
	for i := range 1000 {
		text += fmt.Sprintf("  - {owner: platform, queues: '%s.service-*%02d'}\n", team(i%teams), i/teams*2+i%2)
	}
	cfg := must(config.Load(b.write("pass.yml", text)))
	seen := must(collector.New(api.Cluster(), slog.New(slog.DiscardHandler))).Once(b.ctx)
	topology, sweep := seen[0], seen[1]
	if problem := cmp.Or(topology.Problem, sweep.Problem); problem != nil {
		check(fmt.Errorf("reading the fake API: %w", problem))
	}
	times := make([]sample, len(passKinds))
	for i, kind := range passKinds {
		loop := monitor.NewLoop(topology.At, cfg, "bench", notify.Memory{})
		loop.Step(topology.At, monitor.Event{Observation: &topology})
		const warmUp = 2
		for n := range warmUp + b.samples(7, 3) {
			next := laterSweep(sweep, n)
			kind.change(next.Snapshot.Queues, n)
			if n == warmUp {
				runtime.GC()
			}
			took := timed(func() {
				loop.Step(next.At, monitor.Event{Observation: &next})
				loop.Update()
				loop.Report()
			})
			if n >= warmUp {
				times[i] = append(times[i], took)
			}
		}
	}
	return times
}

// laterSweep returns the n-th sweep after the first, with every consumer busy.
func laterSweep(sweep model.Observation, n int) model.Observation {
	snapshot := *sweep.Snapshot
	snapshot.Queues = slices.Clone(snapshot.Queues)
	for i := range snapshot.Queues {
		stats := &snapshot.Queues[i].Stats
		counters, completed := &stats.Counters.Value, int64(50*n)*stats.Consumers.Value
		counters.Published += completed
		counters.Delivered += completed
		counters.Acked += completed
	}
	sweep.Snapshot, sweep.At = &snapshot, sweep.At.Add(time.Duration(n)*5*time.Second)
	return sweep
}
