package cases

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// shortTimers are the settings outside the contracts. With this for, a gap is reported as blind after 20 s.
// With a shorter interval, a slow sweep on a busy machine is a gap, after which the rules start measuring again.
const shortTimers = `
interval: 2s
topology_interval: 5s
defaults: {for: 2s}
`

// Server is one thumper serve that watches some cases on one broker.
type Server struct {
	*rig.Service
	broker   *rig.Broker
	timers   Timers
	cases    []Case
	recorder *recorder
}

// NewServer declares the cases' queues, and starts Thumper.
func NewServer(t testing.TB, broker *rig.Broker, timers Timers, cases []Case) *Server {
	s := &Server{broker: broker, timers: timers, cases: cases, recorder: newRecorder(t)}
	for i := range cases {
		c := &cases[i]
		broker.NamedVhost(t, c.Name)
		c.DeclareIn(c.NewEnv(t, timers, broker))
	}
	s.Service = rig.NewService(t, s.config(t))
	s.recorder.poll(t, s.URL)
	return s
}

// Run runs all cases at once, each as a subtest. It does not use t.Parallel, because -parallel would limit that.
func (s *Server) Run(t *testing.T) {
	var running sync.WaitGroup
	for i := range s.cases {
		c := &s.cases[i]
		running.Go(func() { t.Run(c.Name, func(t *testing.T) { s.run(t, c) }) })
	}
	running.Wait()
}

func (s *Server) run(t *testing.T, c *Case) {
	e := c.NewEnv(t, s.timers, s.broker)
	rig.Eventually(t, "Thumper has seen the queue", func() bool { return s.recorder.queue(c).Name != "" })
	c.Start(e)
	r := result{Env: e, Case: c, server: s, began: time.Now()}
	r.check()
}

func (s *Server) config(t testing.TB) string {
	var clusters, owners, contracts strings.Builder
	addCluster := func(name, address string, vhosts ...string) {
		const format = "  - {name: %s, urls: %q, amqp: %q, username: guest, password: guest, vhosts: [%s]%s}\n"
		fmt.Fprintf(&clusters, format, name, address, s.broker.AMQP, strings.Join(vhosts, ", "), s.broker.PluginKey())
	}
	addOwner := func(name string) {
		fmt.Fprintf(&owners, "  - {name: %s, webhook: {url: %q}}\n", name, s.recorder.webhookURL(name))
	}
	addOwner(DefaultOwner)
	var sharedVhosts []string
	for i := range s.cases {
		c := &s.cases[i]
		addOwner(c.Name)
		contracts.WriteString(c.Contract(s.timers))
		if c.Fails == nil {
			sharedVhosts = append(sharedVhosts, c.Name)
		} else {
			addCluster(c.Name, failingProxy(t, s.broker, c.Fails), c.Name)
		}
	}
	addCluster(Cluster, s.broker.URL, sharedVhosts...)
	config := fmt.Sprintf("clusters:\n%sowners:\n%scontracts:\n%sdefault_owner: %s\n",
		&clusters, &owners, &contracts, DefaultOwner)
	if s.timers == ShortTimers {
		config += shortTimers
	}
	return config
}

// failingProxy returns the URL of a proxy to the management API.
func failingProxy(t testing.TB, broker *rig.Broker, fails func(*http.Request) bool) string {
	proxy := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(broker.URL))(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fails(r) {
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
