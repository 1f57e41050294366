// Bench compares Thumper with the alternatives, and prints each ratio with its range and its target
// as Markdown. It needs Linux, and starts every server itself on loopback. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// bench is one run.
type bench struct {
	ctx      context.Context
	quick    bool
	exporter exporter
	dir      string

	node *rig.Broker
	// queues is the number of queues on the broker. It only grows.
	queues int
	// smallLatency is the latency with 10 queues. The latency with 10,000 queues is compared with it.
	smallLatency map[detection]sample
	timings      timings
}

// step is a part of a section. Steps go from the fewest queues to the most,
// so that one broker serves them all.
type step struct {
	section string
	run     func(*bench)
}

var steps = []step{
	{"detection", (*bench).detectionBesidePrometheus},
	{"latency", (*bench).latency},
	{"alarm", (*bench).alarm},
	{"dlq", (*bench).deadLettersThroughServer},
	{"surface", func(b *bench) { b.timeCommandsAndPages(10) }},
	{"surface", func(b *bench) { b.timeCommandsAndPages(1000) }},
	{"throughput", (*bench).throughput},
	{"cost", (*bench).cost},
	{"crowd", (*bench).latencyAmongManyQueues},
	{"surface", func(b *bench) { b.timeCommandsAndPages(large) }},
	{"", (*bench).closeBroker},
	{"surface", func(b *bench) { b.timeCommandsAndPages(huge); b.timings.print() }},
	{"memory", (*bench).memory},
	{"scale", (*bench).scale},
	{"history", (*bench).history},
	{"pass", (*bench).pass},
	{"go", (*bench).goBenchmarks},
}

func main() {
	b := &bench{}
	flag.BoolVar(&b.quick, "quick", false, "take few samples, to check that everything runs")
	b.exporter.register()
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: bench [flags] [section ...]\n\nSections: %s\n\n", strings.Join(sections(), " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	log.SetFlags(log.Ltime)
	chosen := flag.Args()
	if slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(sections(), name) }) {
		flag.Usage()
		os.Exit(2)
	}
	if slices.Contains(chosen, "crowd") {
		chosen = append(chosen, "latency")
	}
	if !b.run(chosen) {
		os.Exit(1)
	}
}

func sections() (names []string) {
	for _, s := range steps {
		if s.section != "" && !slices.Contains(names, s.section) {
			names = append(names, s.section)
		}
	}
	return names
}

// run reports whether every step could measure. A missed target is a result, not a failure.
func (b *bench) run(chosen []string) (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx, b.dir = ctx, must(os.MkdirTemp("", "thumper-bench-"))
	defer os.RemoveAll(b.dir)
	defer rig.Cleanup()
	defer b.closeBroker()
	must(rig.BuildThumper())

	fmt.Printf("%s, %s/%s, %d cores. Each figure is a median, with the minimum and maximum in brackets.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	began, ok := time.Now(), true
	for _, s := range steps {
		if ctx.Err() == nil && (s.section == "" || len(chosen) == 0 || slices.Contains(chosen, s.section)) {
			ok = b.runStep(s) && ok
		}
	}
	log.Printf("the whole run took %s", time.Since(began).Round(time.Second))
	return ok
}

// failure ends one step, and lets the others run.
type failure struct{ error }

func (b *bench) runStep(s step) (ok bool) {
	began := time.Now()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			fmt.Printf("\n**The section %q could not be measured:** %v\n", s.section, cause)
		default:
			panic(cause)
		}
	}()
	s.run(b)
	if s.section != "" {
		log.Printf("%s took %s", s.section, time.Since(began).Round(time.Second))
	}
	return true
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// samples returns how many samples to take.
func (b *bench) samples(full, quick int) int {
	if b.quick {
		return quick
	}
	return full
}

func (b *bench) sleep(span time.Duration) {
	select {
	case <-b.ctx.Done():
		check(b.ctx.Err())
	case <-time.After(span):
	}
}

// await waits until the condition is true. The description appears in the error.
func (b *bench) await(description string, condition func() bool) {
	ctx, cancel := context.WithTimeout(b.ctx, 3*rig.Timeout)
	defer cancel()
	check(rig.Poll(ctx, rig.Until(description, condition)))
}
