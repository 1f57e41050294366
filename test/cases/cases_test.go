package cases

import (
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

var defaultTimers = flag.Bool("default-timers", false, "do not shorten the timers; this takes about 25 minutes")

func TestMain(m *testing.M) { rig.Main(m) }

func timers() Timers {
	if *defaultTimers {
		return DefaultTimers
	}
	return ShortTimers
}

// together runs subtests at the same time, whatever -parallel is. They spend nearly all their time waiting.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func newBroker(t *testing.T, config string) *rig.Broker {
	return rig.NewBroker(t, rig.BrokerOptions{Config: config, RealStats: *defaultTimers})
}

func TestCases(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"default-broker": func(t *testing.T) {
			broker := rig.NewBroker(t, rig.BrokerOptions{AllProtocols: true, RealStats: *defaultTimers})
			together(t, map[string]func(*testing.T){
				"steady": func(t *testing.T) {
					NewServer(t, broker, timers(), slices.Concat(Failures, Healthy, Streams, StreamsWithStatistics, FailingAPI)).Run(t)
				},
				"restarts": func(t *testing.T) { testRestarts(t, broker) },
				"reload":   func(t *testing.T) { testReloadRemovesTheLiveSource(t, broker) },
			})
		},
		"plugin": func(t *testing.T) {
			broker := rig.NewBroker(t, rig.BrokerOptions{
				AllProtocols: true, Prometheus: true, RealStats: *defaultTimers, Config: rig.StatisticsOff,
			})
			together(t, map[string]func(*testing.T){
				"steady": func(t *testing.T) {
					NewServer(t, broker, timers(), slices.Concat(Failures, Healthy, Streams)).Run(t)
				},
				"restarts": func(t *testing.T) { testRestarts(t, broker) },
			})
		},
		"rates-off": func(t *testing.T) {
			broker := newBroker(t, RatesOffConfig)
			t.Run("steady", func(t *testing.T) { NewServer(t, broker, timers(), RatesOff).Run(t) })
			// This needs no rates, so it reuses the broker.
			t.Run("frozen", func(t *testing.T) { testFrozenBroker(t, broker) })
		},
		"statistics-off": func(t *testing.T) {
			NewServer(t, newBroker(t, StatisticsOffConfig), timers(), StatisticsOff).Run(t)
		},
		"slow-statistics": func(t *testing.T) {
			broker := rig.NewBroker(t, rig.BrokerOptions{Config: SlowStatisticsConfig, RealStats: true})
			NewServer(t, broker, timers(), SlowStatistics).Run(t)
		},
	})
}

func testRestarts(t *testing.T, broker *rig.Broker) {
	server := NewServer(t, broker, timers(), slices.Concat(FailuresAcrossRestarts, StreamAcrossRestarts))
	done := make(chan struct{})
	go func() {
		defer close(done)
		server.Run(t)
	}()
	for {
		select {
		case <-done:
			return
		case <-time.After(RestartPeriod):
			server.Kill()
			if err := server.Start(t.Context()); err != nil {
				t.Error(err)
			}
		}
	}
}
