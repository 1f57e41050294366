package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/thumper/thumper/test/rig"
)

// goBenchmark is a Go benchmark in the package of the code that it measures.
type goBenchmark struct {
	dir, pattern, benchtime string
	// count is the number of runs; quick mode has one.
	count int
	// messages is the size of the dead-letter benchmarks; quick mode has a tenth.
	messages int
	// worst shows only the case with the highest value.
	worst bool
	// goals name the metrics to show.
	goals map[string]target
}

var goBenchmarks = []goBenchmark{
	{
		dir: "hooks", pattern: "Handle", benchtime: "200ms", count: 3,
		goals: map[string]target{"ns/op": atMost(300), "allocs/op": atMost(0)},
	},
	{
		dir: "test/suites/hooks", pattern: "(ConfirmedPublishing|Consuming)", benchtime: "1x", count: 1,
		goals: map[string]target{"%-of-bare": atLeast(95)},
	},
	{
		dir: "alerts/notify", pattern: "FindingToRequest", benchtime: "20x", count: 3,
		goals: map[string]target{"ns/op": atMost(20e6)},
	},
	{
		dir: "alerts/notify", pattern: "Storm", benchtime: "1x", count: 3,
		goals: map[string]target{"ns/op": atMost(10e9), "messages/owner": atMost(5)},
	},
	{
		dir: "rules/audit", pattern: "TopologyAndAudit//^10000$", benchtime: "5x", count: 3,
		goals: map[string]target{"ns/op": atMost(50e6)},
	},
	{
		dir: "internal/ui", pattern: "StormOfTenThousandQueues", benchtime: "10x", count: 1, worst: true,
		goals: map[string]target{"ns/op": atMost(50e6), "plain-B": atMost(300e3)},
	},
	{
		dir: "internal/dlq", pattern: "Replay", benchtime: "1x", count: 1, messages: 5000,
		goals: map[string]target{"times-naive": atLeast(5), "thumper-msg/s": {}, "shovel-msg/s": {}},
	},
	{
		dir: "internal/dlq", pattern: "PeakMemory/classic", benchtime: "1x", count: 1, messages: 100_000,
		goals: map[string]target{"replay-MiB": {}, "inspect-MiB": {}},
	},
}

func (b *bench) goBenchmarks() {
	t := bounds("Go benchmarks")
	defer t.print() // prints the results so far if a benchmark fails
	for _, g := range goBenchmarks {
		results := parseBenchmarks(b.runBenchmark(g))
		if g.worst {
			results = worstOf(results)
		}
		for _, result := range results {
			goal, shown := g.goals[result.metric]
			name := fmt.Sprintf("`%s` %s", g.dir, result.name)
			if shown && result.metric == "ns/op" {
				t.bound(name, result.values, nanoseconds, goal)
			} else if shown {
				t.bound(name+", "+result.metric, result.values, number, goal)
			}
		}
	}
}

// worstOf keeps the highest result of each metric.
func worstOf(results []*result) []*result {
	slices.SortStableFunc(results, func(a, b *result) int {
		return cmp.Or(cmp.Compare(a.metric, b.metric), cmp.Compare(b.values.median(), a.values.median()))
	})
	results = slices.CompactFunc(results, func(a, b *result) bool { return a.metric == b.metric })
	for _, r := range results {
		benchmark, _, _ := strings.Cut(r.name, "/")
		r.name = benchmark + ", the worst URL"
	}
	return results
}

func nanoseconds(v float64) string {
	if v < 1e4 {
		return number(v) + " ns"
	}
	return seconds(v / 1e9)
}

func (b *bench) runBenchmark(g goBenchmark) string {
	cmd := exec.CommandContext(b.ctx, "go", "test", "-tags=long", "-run=^$", "-bench=^Benchmark"+g.pattern,
		"-benchtime="+g.benchtime, fmt.Sprint("-count=", b.samples(g.count, 1)))
	cmd.Dir = filepath.Join(rig.Root(), g.dir)
	cmd.Env = append(os.Environ(), fmt.Sprint("THUMPER_BENCH_MESSAGES=", b.samples(g.messages, g.messages/10)))
	out, err := cmd.CombinedOutput()
	if err == nil && len(parseBenchmarks(string(out))) == 0 {
		err = fmt.Errorf("no such benchmark in %s", g.dir)
	}
	if err != nil {
		check(commandError(cmd, out, err))
	}
	return string(out)
}

// result is one metric of one benchmark, over its runs.
type result struct {
	name, metric string
	values       sample
}

// parseBenchmarks reads go test's lines: a name with the number of cores, iterations, and pairs of value and metric.
func parseBenchmarks(output string) (results []*result) {
	known := map[[2]string]*result{}
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		if len(fields) < 4 || !strings.HasPrefix(line, "Benchmark") {
			continue
		}
		name := strings.TrimSuffix(strings.TrimPrefix(fields[0], "Benchmark"), fmt.Sprint("-", runtime.GOMAXPROCS(0)))
		for i := 2; i+1 < len(fields); i += 2 {
			key := [2]string{name, fields[i+1]}
			if known[key] == nil {
				known[key] = &result{name: name, metric: key[1]}
				results = append(results, known[key])
			}
			known[key].values = append(known[key].values, must(strconv.ParseFloat(fields[i], 64)))
		}
	}
	return results
}
