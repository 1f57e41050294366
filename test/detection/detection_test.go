//go:build long

package detection

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/cases"
	"github.com/thumper/thumper/test/rig"
)

var (
	quick  = flag.Bool("quick", false, "watch for 7 minutes, and leave out the standard tier and the broker-wide faults")
	only   = flag.String("cases", "", "run only the cases whose names match")
	output = flag.String("output", "", "write the tables to this file")
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestDetection fails only if it cannot measure. A missed fault is a result.
func TestDetection(t *testing.T) {
	leftOut := func(c cases.Case) bool {
		return !regexp.MustCompile(*only).MatchString(c.Name) || *quick && c.Tier == model.StandardTier
	}
	sideBySide := slices.DeleteFunc(slices.Concat(
		cases.Failures, cases.ConsumerFaults, cases.DeadLetterFaults, cases.Losses, cases.PublisherFaults, cases.Invisible,
		cases.Healthy, cases.HealthyConsumers, cases.HealthyPublishers, cases.IntendedLosses,
		cases.Streams, cases.StreamsWithStatistics,
	), func(c cases.Case) bool { return leftOut(c) || c.Fails != nil })
	brokerWide := slices.DeleteFunc(slices.Clone(cases.BrokerWide), leftOut)
	watch := 20 * time.Minute
	if *quick {
		watch, brokerWide = 7*time.Minute, nil
	}

	r := newResults()
	var running sync.WaitGroup
	for _, statistics := range []bool{true, false} {
		runAs := func(name string, list []cases.Case, watch time.Duration) {
			t.Run(fmt.Sprint(name, "/statistics=", statistics), func(t *testing.T) { run(t, r, statistics, list, watch) })
		}
		if len(sideBySide) > 0 {
			running.Go(func() { runAs("queues", sideBySide, watch) })
		}
		running.Go(func() {
			for _, c := range brokerWide {
				runAs(c.Name, []cases.Case{c}, 150*time.Second)
			}
		})
	}
	running.Wait()

	tables := r.markdown(slices.Concat(sideBySide, brokerWide))
	t.Log(tables)
	if *output != "" {
		rig.Check(t, os.WriteFile(*output, []byte(tables), 0o600))
	}
}
