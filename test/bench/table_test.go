package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestTargetAppliesToTheMedian(t *testing.T) {
	table := comparison("Title", "Ours", "Theirs")
	table.compare("one slow sample", sample{0.1, 3, 0.2}, sample{1, 3}, seconds, atMost(0.2))
	table.compare("mostly slow", sample{0.1, 3, 1}, sample{2}, seconds, atMost(0.2))
	table.compare("not measured", nil, sample{2}, seconds, atLeast(1))
	for _, row := range []string{
		"| one slow sample | 200 ms (100 ms to 3 s) | 2 s (1 s to 3 s) | 1/10 (1/20 to 1.5x) | at most 1/5 | met |",
		"| mostly slow | 1 s (100 ms to 3 s) | 2 s | 0.5x (1/20 to 1.5x) | at most 1/5 | **missed** |",
		"| not measured | no sample | 2 s | no sample | at least 1x | **missed** |",
	} {
		if !strings.Contains(table.String(), row) {
			t.Errorf("no row %s in%s", row, table)
		}
	}
}

func TestRunsOfAGoBenchmarkBecomeOneSample(t *testing.T) {
	const output = `goos: linux
BenchmarkStorm-%d 1 5 ns/op 2.5 messages/owner
BenchmarkStorm-%[1]d 1 7 ns/op 3 messages/owner
PASS
`
	results := parseBenchmarks(fmt.Sprintf(output, runtime.GOMAXPROCS(0)))
	if len(results) != 2 || results[1].name != "Storm" || results[1].metric != "messages/owner" ||
		!slices.Equal(results[1].values, sample{2.5, 3}) {
		t.Errorf("got %+v", results)
	}
}
