package losses

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var queueTypes = []string{"classic", "quorum"}

// fixture is a broker, a Slack workspace and a running Thumper. Every queue has a contract.
type fixture struct {
	broker  *rig.Broker
	slack   *fakeslack.Server
	thumper *rig.Service
	// plugin means that the numbers come from the Prometheus plugin, with management statistics off.
	plugin       bool
	stompAddress string

	mu sync.Mutex
	// scrapes has one scrape of each second.
	scrapes []scrape
}

type scrape struct {
	at time.Time
	// queues are indexed by vhost and name.
	queues map[model.QueueID]*account
}

// account is what /metrics says about a queue.
type account struct {
	lost    map[model.LossCause]int64
	allLost int64
}

// together runs subtests at the same time, whatever -parallel is. They spend nearly all their time waiting.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// withEachSource gives the test a broker of its own for each source. Node-wide counters would mix two tests' evidence.
func withEachSource(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"management": func(t *testing.T) { test(t, newFixture(t, false)) },
		"plugin":     func(t *testing.T) { test(t, newFixture(t, true)) },
	})
}

func newFixture(t *testing.T, plugin bool) *fixture {
	f := &fixture{slack: fakeslack.New(t), plugin: plugin, stompAddress: rig.Loopback(rig.FreePort())}
	f.slack.DisableRateLimits()
	options := rig.BrokerOptions{
		RealStats: true, Prometheus: plugin, AllProtocols: true,
		Plugins: []string{"rabbitmq_stomp", "rabbitmq_shovel_management"},
		Config:  "stomp.listeners.tcp.1 = " + f.stompAddress + "\n",
	}
	if plugin {
		options.Config += rig.StatisticsOff
	}
	f.broker = rig.NewBroker(t, options)
	f.thumper = rig.NewService(t, fmt.Sprintf(`
topology_interval: 10s
clusters:
  - {name: prod, urls: %q, amqp: %q, username: guest, password: guest%s}
slack: {token: %q, api_url: %q}
owners:
  - {name: payments, slack: {channel: "#payments"}}
  - {name: search, slack: {channel: "#search"}}
  - {name: platform, slack: {channel: "#platform"}}
default_owner: platform
contracts:
  - {queues: "*", owner: payments}
  - {queues: "search*", owner: search}
`, f.broker.URL, f.broker.AMQP, f.broker.PluginKey(), f.slack.Token(), f.slack.APIURL()))
	repeat(t, time.Second, f.scrape)
	return f
}

// scrape allows for a Thumper that is restarting.
func (f *fixture) scrape() error {
	text, unreachable := f.thumper.Get("/metrics")
	if unreachable != nil {
		text = ""
	}
	metrics, err := rig.ParseMetrics(text)
	s := scrape{at: time.Now(), queues: map[model.QueueID]*account{}}
	for _, sample := range metrics.Select("thumper_queue_lost_total") {
		id := model.QueueID{Vhost: string(sample.Metric["vhost"]), Name: string(sample.Metric["queue"])}
		if s.queues[id] == nil {
			s.queues[id] = &account{lost: map[model.LossCause]int64{}}
		}
		if a, n := s.queues[id], int64(sample.Value); n > 0 {
			a.lost[model.LossCause(sample.Metric["cause"])], a.allLost = n, a.allLost+n
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scrapes = append(f.scrapes, s)
	return err
}

func (f *fixture) history() []scrape {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.scrapes)
}

func (s *scrape) account(id model.QueueID) account {
	if a := s.queues[id]; a != nil {
		return *a
	}
	return account{}
}

// account is the latest that Thumper has said.
func (f *fixture) account(id model.QueueID) account {
	all := f.history()
	if len(all) == 0 {
		return account{}
	}
	return all[len(all)-1].account(id)
}

// awaitWatched waits until Thumper has the numbers and the topology of all queues in the vhost.
func (f *fixture) awaitWatched(t *testing.T, vhost string, queues int) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		listed, err := client.New(f.thumper.URL, "").Queues(t.Context(), map[string][]string{"vhost": {vhost}})
		watched := func(q wire.Queue) bool { return q.Ready.Known && !slices.Contains(q.Unknown, "messages-lost") }
		if n := len(slices.DeleteFunc(listed, func(q wire.Queue) bool { return !watched(q) })); err == nil && n < queues {
			err = fmt.Errorf("%d of %d queues are watched", n, queues)
		}
		return err
	})
}

// finding waits for a firing finding of the rule in the vhost, for which accept is true.
func (f *fixture) finding(t *testing.T, vhost string, rule model.Rule, accept func(*model.TrackedFinding) bool) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		incidents, err := client.New(f.thumper.URL, "").Incidents(t.Context(), "")
		var seen []string
		for _, incident := range incidents {
			for _, found := range incident.Findings {
				if found.Vhost == vhost && found.Rule == rule {
					if accept(&found) {
						return nil
					}
					seen = append(seen, found.Owner+": "+found.Summary)
				}
			}
		}
		return fmt.Errorf("%s has only %q (%w)", rule, seen, err)
	})
}

// posts are the messages in a channel that show all the texts.
func (f *fixture) posts(channel string, texts ...string) []fakeslack.Message {
	return slices.DeleteFunc(f.slack.In(channel), func(m fakeslack.Message) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !m.Contains(text) })
	})
}

// repeat runs step now and at each interval, until the test ends or stop is called. An error fails the test.
func repeat(t *testing.T, interval time.Duration, step func() error) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			if err := step(); err != nil {
				if t.Context().Err() == nil {
					t.Errorf("a client failed: %v", err)
				}
				return
			}
			select {
			case <-ticker.C:
			case <-stopped:
				return
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopped)
		<-done
	})
	t.Cleanup(stop)
	return stop
}
