package truth

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/test/rig"
)

const (
	defaultScenarios = "3000"
	// maxSeeds and maxTimelines bound the output: the seeds of one kind of failure, and the timelines of one property.
	maxSeeds     = 8
	maxTimelines = 2
	// inexactOneIn limits the scenarios in which a few messages get the wrong cause, or are not counted,
	// and those in which an incident's beginning is too far off.
	inexactOneIn = 2000
)

func TestMain(m *testing.M) { rig.Main(m) }

func loadConfigs(t *testing.T) configs {
	load := func(amqp string) *config.Config {
		return rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", `
clusters: [{name: prod, urls: "http://broker", username: u, password: p`+amqp+`}]
owners: [{name: payments}, {name: platform}]
default_owner: platform
contracts:
  - {queues: "critical.*", owner: payments, tier: critical}
  - {queues: "standard.*", owner: payments, tier: standard}
`)))(t)
	}
	return configs{withProbes: load(`, amqp: "amqp://broker"`), withoutProbes: load("")}
}

// TestScenarios runs the seeds from 1 to THUMPER_SCENARIOS. With THUMPER_SEED, it runs one and prints every sweep.
func TestScenarios(t *testing.T) {
	t.Parallel()
	c := loadConfigs(t)
	if seed := os.Getenv("THUMPER_SEED"); seed != "" {
		s := newScenario(rig.Must(strconv.ParseUint(seed, 10, 64))(t))
		s.verbose = true
		r := s.run(c)
		t.Log("\n" + strings.Join(r.timeline, "\n"))
		for _, v := range r.violations {
			t.Errorf("%s: %s", v.property, v.kind)
		}
		return
	}
	count := rig.Must(strconv.ParseUint(cmp.Or(os.Getenv("THUMPER_SCENARIOS"), defaultScenarios), 10, 64))(t)
	checked, failed := runAll(c, count)
	for _, p := range properties {
		t.Logf("%s: checked in %d of %d scenarios", p, checked[p], count)
		if checked[p] == 0 {
			t.Errorf("no scenario checked %q", p)
		}
		switch n := failed[p].count(); {
		case n == 0:
		case (p == lossIsExact || p == arrivalsAreExact || p == beginIsTrue) && n <= int(count/inexactOneIn):
			t.Logf("%s: it does not hold in %d: %v", p, n, failed[p])
		default:
			t.Errorf("%s: %d scenarios failed\n%s", p, n, describeFailures(c, failed[p]))
		}
	}
}

// seedsByKind holds the seeds that failed a property.
type seedsByKind map[string][]uint64

func (s seedsByKind) count() (n int) {
	for _, seeds := range s {
		n += len(seeds)
	}
	return n
}

func runAll(c configs, count uint64) (checked map[property]int, failed map[property]seedsByKind) {
	checked, failed = map[property]int{}, map[property]seedsByKind{}
	for _, p := range properties {
		failed[p] = seedsByKind{}
	}
	var (
		last    atomic.Uint64
		lock    sync.Mutex
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := last.Add(1); seed <= count; seed = last.Add(1) {
				r := newScenario(seed).run(c)
				lock.Lock()
				for _, p := range r.checked {
					checked[p]++
				}
				for _, v := range r.violations {
					failed[v.property][v.kind] = append(failed[v.property][v.kind], seed)
				}
				lock.Unlock()
			}
		})
	}
	workers.Wait()
	return checked, failed
}

// describeFailures lists the kinds, most frequent first, and then the first timelines.
func describeFailures(c configs, failed seedsByKind) string {
	kinds := slices.SortedFunc(maps.Keys(failed), func(a, b string) int {
		return cmp.Or(len(failed[b])-len(failed[a]), strings.Compare(a, b))
	})
	text := ""
	for _, kind := range kinds {
		seeds := failed[kind]
		slices.Sort(seeds)
		text += fmt.Sprintf("%5d %s; seeds %v\n", len(seeds), kind, seeds[:min(len(seeds), maxSeeds)])
	}
	for _, kind := range kinds[:min(len(kinds), maxTimelines)] {
		seed := failed[kind][0]
		text += fmt.Sprintf("\nTHUMPER_SEED=%d go test ./test/truth -run Scenarios\n", seed)
		text += strings.Join(newScenario(seed).run(c).timeline, "\n") + "\n"
	}
	return text
}

func TestSameSeedGivesSameTimeline(t *testing.T) {
	t.Parallel()
	c := loadConfigs(t)
	for seed := range uint64(20) {
		first, second := newScenario(seed).run(c), newScenario(seed).run(c)
		if !slices.Equal(first.timeline, second.timeline) {
			t.Errorf("seed %d gave two timelines:\n%q\n%q", seed, first.timeline, second.timeline)
		}
	}
}
