//go:build long

package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	// stableNode is never stopped or cut off. Thumper uses its management API.
	stableNode = 0
	pluginPort = 15692
	// Each queue with an open incident holds heldMessages.
	heldMessages = 5
	batchSize    = 2 * requeueEvery
	// inFlight is how many deliveries a node can count that a client never gets, because its connection ends.
	inFlight = 2 * clientPrefetch
)

// testQueue is declared on host. Its clients start on other nodes, and each has a second node to fail over to.
type testQueue struct {
	name, kind            string
	host                  int
	publishers, consumers []int
	hung                  bool
}

var (
	testQueues = []testQueue{
		{name: "orders", kind: "quorum", host: target, publishers: []int{1, 0}, consumers: []int{0, 1}},
		{name: "emails", kind: "classic", host: target, publishers: []int{0, 1}, consumers: []int{1, 0}},
		{name: "invoices", kind: "classic", host: stableNode, publishers: []int{1, 2}, consumers: []int{2, 1}},
		{name: "jobs", kind: "quorum", host: target, publishers: []int{1}, consumers: []int{0}, hung: true},
		{name: "reports", kind: "classic", host: stableNode, publishers: []int{2}, consumers: []int{1, 0}, hung: true},
	}
	// openIncidents has the rule that fires for each queue whose incident must stay open.
	openIncidents = map[string]string{
		"jobs": "stalled", "reports": "stalled", "orders.dlq": "dead-letters", "emails.dlq": "dead-letters",
	}
)

// pluginFixture tests a series of faults on one cluster with the Prometheus plugin.
type pluginFixture struct {
	*fixture
	cluster *rig.Cluster
	clients *countingClients
	// found finds the plugin by itself, and listed has metrics_urls.
	found, listed *pluginWatcher
	// route says where the addresses in metrics_urls lead. It holds a routing.
	route atomic.Value
	turn  atomic.Int64
	began time.Time
}

// pluginWatcher is one Thumper, and what its metrics have shown so far.
type pluginWatcher struct {
	*fixture
	name string
	// openAlerts are the messages about openIncidents.
	openAlerts []fakeslack.Message

	mu sync.Mutex
	// last has the latest value of each counter, and missed what it lacked when the clients last rested.
	last, missed map[counterID]int
	// justMissed is the most that any counter missed in the latest step.
	justMissed int
	// usesPlugin says which source it must use once a step is over.
	usesPlugin bool
	// allowed are the findings that the current fault explains, each as its rule and its queue.
	allowed []string
	// restarted means that a node has been restarted.
	restarted bool
	// reported keeps an error from being repeated at each scrape.
	reported map[string]bool
}

func newPluginFixture(t *testing.T, c *rig.Cluster) *pluginFixture {
	f := &pluginFixture{fixture: newFixtureOn(t, c.Nodes[stableNode]), cluster: c, began: time.Now()}
	f.clients = &countingClients{cluster: c, vhost: f.vhost, counts: map[counterID]int{}}
	for _, q := range testQueues {
		f.ch = c.Nodes[q.host].Channel(t, f.vhost)
		f.declareWithDLQ(q.name, q.kind)
		if openIncidents[q.name+".dlq"] != "" {
			f.publish(q.name+".dlq", heldMessages)
		}
		if q.hung {
			f.clients.publish(t.Context(), q.name, q.publishers, heldMessages, 0)
		}
		go f.clients.consume(t.Context(), q.name, q.consumers, q.hung)
	}
	f.publishAll(t.Context(), batchSize, 0)

	// The host in urls has a load balancer on the plugin's port, so the nodes' own addresses must be preferred.
	anyNode := func() *rig.Broker { return f.roundRobin(nil) }
	balancer := &http.Server{Addr: rig.Loopback(pluginPort), Handler: pluginProxy(anyNode)}
	go func() { _ = balancer.ListenAndServe() }() // it ends with an error when it is closed
	t.Cleanup(func() { balancer.Close() })
	f.found = f.startWatcher("found", "")
	f.setRoute(direct)
	var addresses []string
	for _, node := range c.Nodes {
		proxy := httptest.NewServer(pluginProxy(func() *rig.Broker { return f.route.Load().(routing)(node) }))
		t.Cleanup(proxy.Close)
		addresses = append(addresses, proxy.URL)
	}
	f.listed = f.startWatcher("listed", "metrics_urls: ["+strings.Join(addresses, ", ")+"], ")

	for _, w := range f.watchers() {
		for queue, rule := range openIncidents {
			w.awaitFiring(rule, "queue", queue)
			w.openAlerts = append(w.openAlerts, w.awaitAlert(payments, rule, strings.TrimSuffix(queue, ".dlq")))
		}
		f.awaitExact(w)
		var checking sync.WaitGroup
		checking.Go(func() { f.keepChecking(w) })
		t.Cleanup(checking.Wait)
	}
	return f
}

func (f *pluginFixture) watchers() []*pluginWatcher { return []*pluginWatcher{f.found, f.listed} }

// routing picks the node that answers a request for the plugin of a node. With nil, none does.
type routing func(*rig.Broker) *rig.Broker

func direct(node *rig.Broker) *rig.Broker { return node }

func (f *pluginFixture) roundRobin(*rig.Broker) *rig.Broker {
	return f.cluster.Nodes[int(f.turn.Add(1))%len(f.cluster.Nodes)]
}

func (f *pluginFixture) setRoute(r routing) { f.route.Store(r) }

// pluginProxy forwards each request to the plugin of the node that pick returns.
func pluginProxy(pick func() *rig.Broker) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		node := pick()
		if node == nil {
			<-r.Context().Done()
			return
		}
		address := &url.URL{Scheme: "http", Host: strings.TrimPrefix(node.MetricsURL, "http://")}
		proxy := httputil.NewSingleHostReverseProxy(address)
		proxy.ErrorLog = log.New(io.Discard, "", 0) // nodes are stopped on purpose
		proxy.ServeHTTP(w, r)
	})
}

// startWatcher starts a Thumper with more keys for the cluster. Its short resolve_after shows any false recovery.
func (f *pluginFixture) startWatcher(name, keys string) *pluginWatcher {
	w := &pluginWatcher{
		fixture: &fixture{T: f.T, broker: f.broker, vhost: f.vhost, slack: fakeslack.New(f)},
		name:    name, usesPlugin: true,
		last: map[counterID]int{}, missed: map[counterID]int{}, reported: map[string]bool{},
	}
	config := strings.NewReplacer(
		f.broker.URL, "http://"+rig.NewProxy(f, f.broker.HTTPAddress).Address,
		"username:", keys+"username:", "interval: 500ms", "interval: 1s", "for: 2s", "for: 6s",
	).Replace(w.config(`contracts:
  - {queues: [jobs, reports], owner: payments, tier: critical, max_processing: 3s, max_wait: off}
  - {queues: [orders, emails, invoices], owner: payments, tier: critical}`))
	w.thumper = rig.NewService(f.T, config)
	return w
}

// publishAll publishes n messages to each queue whose consumer works.
func (f *pluginFixture) publishAll(ctx context.Context, n int, pause time.Duration) {
	var publishing sync.WaitGroup
	for _, q := range testQueues {
		if !q.hung {
			publishing.Go(func() { f.clients.publish(ctx, q.name, q.publishers, n, pause) })
		}
	}
	publishing.Wait()
}

// step runs a fault under traffic. allowed are the findings that it may cause.
// Afterwards, they must have ended, and the counters must be exact again.
func (f *pluginFixture) step(name string, allowed []string, fault func()) {
	f.Helper()
	f.logf("step: %s", name)
	for _, w := range f.watchers() {
		w.allow(allowed)
	}
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	var traffic sync.WaitGroup
	traffic.Go(func() { f.publishAll(ctx, math.MaxInt, publishPause) })
	f.found.thumper.AwaitSweeps(f, 2)
	fault()
	f.logf("waiting for recovery")
	for _, w := range f.watchers() {
		rig.EventuallyNoError(f, func() error { return w.recovered(w.thumper.Metrics(f)) })
	}
	cancel()
	traffic.Wait()
	f.expectExactBatch()
}

// expectExactBatch waits for the clients to rest, and checks that the counters then grow by exactly what they do.
func (f *pluginFixture) expectExactBatch() {
	f.Helper()
	f.found.thumper.AwaitSweeps(f, 3)
	for _, w := range f.watchers() {
		rig.EventuallyNoError(f, func() error { return w.checkRestingDepths(w.thumper.Metrics(f)) })
		w.mu.Lock()
		m := w.thumper.Metrics(f)
		w.justMissed = 0
		for id, truth := range f.clients.totals() {
			for _, sample := range m.Select(id.metric, "queue", id.queue) {
				missed := truth - int(sample.Value)
				w.justMissed, w.missed[id] = max(w.justMissed, missed-w.missed[id]), missed
			}
		}
		f.logf("%s: a counter missed at most %d", w.name, w.justMissed)
		w.mu.Unlock()
	}
	f.publishAll(f.Context(), batchSize, 0)
	for _, w := range f.watchers() {
		f.awaitExact(w)
	}
}

// awaitExact waits until the depths are right, and each counter lacks no more and no less than it did before.
func (f *pluginFixture) awaitExact(w *pluginWatcher) {
	f.Helper()
	rig.EventuallyNoError(f, func() error {
		m, truth := w.thumper.Metrics(f), f.clients.totals()
		for _, q := range w.knownQueues() {
			for _, metric := range queueCounters {
				id := counterID{metric, q.name}
				if want := truth[id] - w.missed[id]; !m.Is(float64(want), metric, "queue", q.name) {
					return fmt.Errorf("%s: %v is %v, want %d", w.name, id, m.Select(metric, "queue", q.name), want)
				}
			}
		}
		return w.checkRestingDepths(m)
	})
}

// keepChecking scrapes until the test ends, and reports whatever is wrong at any moment.
func (f *pluginFixture) keepChecking(w *pluginWatcher) {
	const pause = 300 * time.Millisecond
	for state := ""; f.Context().Err() == nil; time.Sleep(pause) {
		w.mu.Lock()
		text, err := w.thumper.Get("/metrics")
		m, parseErr := rig.ParseMetrics(text)
		wrong := slices.Concat(
			w.checkCounters(m, f.clients.totals()), w.checkFindings(m), checkHeldMessages(m), checkLosses(m))
		w.mu.Unlock()
		if err != nil || parseErr != nil {
			f.Errorf("%s: no metrics: %v, %v", w.name, err, parseErr)
			return
		}
		for _, what := range wrong {
			if !w.reported[what] {
				w.reported[what] = true
				f.Errorf("%3.0f s, %s: %s", time.Since(f.began).Seconds(), w.name, what)
			}
		}
		now := fmt.Sprintf("sweep up %v, plugin up %v, %v nodes run, %d queues have a depth", m.Sum("thumper_up"),
			m.Sum("thumper_source_up", "source", "plugin"), m.Sum("thumper_node_running"),
			len(m.Select("thumper_queue_messages_ready")))
		if now != state {
			state = now
			f.logf("%s: %s", w.name, state)
		}
	}
}

func (f *pluginFixture) logf(format string, args ...any) {
	f.Helper()
	f.Logf("%3.0f s, %s", time.Since(f.began).Seconds(), fmt.Sprintf(format, args...))
}
