// Package fakeapi is a fake RabbitMQ management API, for what a real broker cannot do: inject faults,
// and serve more queues than one machine holds. It serves healthy work queues in vhost "/", each with
// its own dead-letter queue. It needs no testing.T, so benchmarks can use it too.
package fakeapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/model"
)

// The one user, and the one node.
const (
	Username = "thumper"
	Password = "fake-password"
	Node     = "rabbit@fake"
)

// API is the fake management API, as an http.Handler.
type API struct {
	started time.Time

	mu sync.Mutex
	// inventory is replaced, never changed. changes counts how often.
	inventory *inventory
	changes   int
	requests  map[string]int
	handlers  map[string]http.Handler
	// ready is replaced, never changed, so that replies can read it without the lock.
	ready map[string]int64
}

// New returns an API with that many queues, half of them dead-letter queues.
func New(queues int) *API {
	return &API{
		inventory: newInventory(queues), started: time.Now(),
		requests: map[string]int{}, handlers: map[string]http.Handler{}, ready: map[string]int64{},
	}
}

// Server is an API that listens on loopback.
type Server struct {
	*API
	// URL is its base, as a config would give it. StartPlugin sets PluginURL.
	URL, PluginURL string
	server, plugin *httptest.Server
}

// Start serves New(queues). Call Close.
func Start(queues int) *Server {
	api := New(queues)
	server := httptest.NewServer(api)
	return &Server{API: api, URL: server.URL, server: server}
}

// Close stops the server, and aborts the requests that are in progress.
func (s *Server) Close() {
	for _, server := range []*httptest.Server{s.server, s.plugin} {
		if server != nil {
			_ = server.Config.Close() // The next call waits for the handlers to return.
			server.Close()
		}
	}
}

// Cluster returns settings that watch the server with the default intervals.
func (s *Server) Cluster() model.Cluster {
	return model.Cluster{
		Name: "fake", URLs: []string{s.URL}, UIURL: s.URL, Username: Username, Password: Password,
		Interval: 5 * time.Second, TopologyInterval: time.Minute, Timeout: time.Minute,
	}
}

// Handle sets the handler of a path, or restores the default reply if handler is nil. path follows
// /api/ and is escaped, such as "queues/%2F". "*" matches every other path.
func (a *API) Handle(path string, handler http.Handler) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.handlers[path] = handler
}

// Requests counts the requests for a path, which is written as for Handle. "*" counts all of them.
func (a *API) Requests(path string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests[path]
}

// SetReady sets a queue's ready messages, which start at 0.
func (a *API) SetReady(queue string, ready int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ready = maps.Clone(a.ready)
	a.ready[queue] = ready
}

// SetQueues adds or deletes queues, so that there are that many.
func (a *API) SetQueues(queues int) {
	inv := newInventory(queues)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inventory, a.changes = inv, a.changes+1
}

func (a *API) state() (activity, *inventory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	completed := 1 + time.Since(a.started).Milliseconds()/100
	return activity{completed: completed, ready: a.ready, changes: a.changes}, a.inventory
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, underAPI := strings.CutPrefix(r.URL.EscapedPath(), "/api/")
	a.mu.Lock()
	a.requests[path]++
	a.requests["*"]++
	handler := a.handlers[path]
	if handler == nil {
		handler = a.handlers["*"]
	}
	a.mu.Unlock()
	user, password, _ := r.BasicAuth()
	switch {
	case handler != nil:
		handler.ServeHTTP(w, r)
	case !underAPI:
		http.NotFound(w, r)
	case user != Username || password != Password:
		Refuse("Not_Authorized").ServeHTTP(w, r)
	default:
		a.ServeDefault(w, r)
	}
}

// ServeDefault answers as if no handler were set. It is for handlers that only delay or corrupt a reply.
func (a *API) ServeDefault(w http.ResponseWriter, r *http.Request) {
	now, inv := a.state()
	w.Header().Set("Content-Type", "application/json")
	path := strings.TrimPrefix(r.URL.EscapedPath(), "/api/")
	if list, ok := inv.list(strings.Split(strings.TrimSuffix(path, "/%2F"), "/"), now); ok {
		list.write(w, r.URL.Query().Get("columns"))
	} else if body, ok := a.fixed(path, now, inv); ok {
		fmt.Fprint(w, body)
	} else {
		Reply(http.StatusNotFound, `{"error":"Object Not Found","reason":"Not Found"}`).ServeHTTP(w, r)
	}
}

// fixed gives the replies whose size does not depend on the inventory. They ignore columns.
func (a *API) fixed(path string, now activity, inv *inventory) (string, bool) {
	switch path {
	case "overview":
		return fmt.Sprintf(`{"management_version":"4.2.5","rabbitmq_version":"4.2.5","disable_stats":false,"node":%q,`+
			`"churn_rates":{"connection_created":%d},"object_totals":{"queues":%d,"connections":%[2]d}}`,
			Node, teams, len(inv.queues)), true
	case "vhosts":
		return fmt.Sprintf(`[{"name":"/","cluster_state":{%q:"running"},`+
			`"message_stats":{"publish":%d,"drop_unroutable":0,"return_unroutable":0}}]`,
			Node, now.completed*int64(len(inv.work))), true
	case "nodes":
		return fmt.Sprintf(`[{"name":%q,"running":true,"being_drained":false,"partitions":[],`+
			`"mem_alarm":false,"disk_free_alarm":false,"uptime":%d,"mem_used":1000000000,"mem_limit":16000000000,`+
			`"disk_free":80000000000,"disk_free_limit":50000000,"fd_used":100,"fd_total":65536}]`,
			Node, (time.Hour + time.Since(a.started)).Milliseconds()), true
	case "health/checks/alarms":
		return `{"status":"ok"}`, true
	case "auth/attempts/" + Node:
		return "[]", true
	case "whoami":
		return `{"name":"` + Username + `","tags":["monitoring"]}`, true
	case "policies", "operator-policies":
		return "[]", true
	}
	return "", false
}
