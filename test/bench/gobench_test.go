package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

// CI does not run the benchmarks, so without this test a moved or renamed one would go unnoticed.
func TestEveryListedGoBenchmarkExists(t *testing.T) {
	for _, g := range goBenchmarks {
		name, _, _ := strings.Cut(g.pattern, "/")
		declaration := regexp.MustCompile(`(?m)^func Benchmark` + name)
		declares := func(path string) bool { return declaration.Match(rig.Must(os.ReadFile(path))(t)) }
		files := rig.Must(filepath.Glob(filepath.Join(rig.Root(), g.dir, "*_test.go")))(t)
		if !slices.ContainsFunc(files, declares) {
			t.Errorf("%s has no Benchmark%s", g.dir, name)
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
