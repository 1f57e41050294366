package collector

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var versions = []string{"3.10.8", "3.13.7", "4.2.5"}

func newCollector(t testing.TB, cluster model.Cluster) *Collector {
	t.Helper()
	c := rig.Must(New(cluster, slog.New(slog.DiscardHandler)))(t)
	t.Cleanup(c.api.HTTP.CloseIdleConnections)
	return c
}

// startFakeAPI also returns the API as a cluster with a short interval.
func startFakeAPI(t testing.TB, queues int) (*fakeapi.Server, model.Cluster) {
	server := fakeapi.Start(queues)
	t.Cleanup(server.Close)
	cluster := server.Cluster()
	cluster.Interval = 50 * time.Millisecond
	return server, cluster
}

var recordedPaths = []string{
	"overview", "vhosts", "nodes", "queues", "bindings", "exchanges", "policies", "consumers", "channels",
}

// replies are a broker's real ones by path, served without a network.
type replies map[string]string

func realReply(t testing.TB, version, name string) string {
	return string(rig.Must(os.ReadFile(filepath.Join("testdata", "replies", version, name+".json")))(t))
}

func realReplies(t testing.TB, version string) replies {
	r := replies{
		"operator-policies": "[]", "connections": "[]", "queues/%2F": "[]", "whoami": `{"tags":["monitoring"]}`,
		"health/checks/alarms": realReply(t, version, "alarms-active"),
	}
	for _, name := range recordedPaths {
		r[name] = realReply(t, version, name)
	}
	return r
}

func (r replies) RoundTrip(req *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(req.URL.EscapedPath(), "/api/")
	if req.URL.Query().Has("enable_queue_totals") {
		path += " totals"
	}
	body, ok := r[path]
	status := http.StatusOK
	if !ok {
		status, body = http.StatusNotFound, `{"error":"Object Not Found"}`
	} else if strings.Contains(body, `"failed"`) {
		status = http.StatusServiceUnavailable
	}
	recorder := httptest.NewRecorder()
	fakeapi.Reply(status, body).ServeHTTP(recorder, req)
	reply := recorder.Result()
	reply.Request = req
	return reply, nil
}

func (r replies) collector(t testing.TB) *Collector {
	c := newCollector(t, model.Cluster{Name: "test", URLs: []string{"http://replies.invalid"}, Username: "thumper"})
	c.api.HTTP.Transport = r
	return c
}

func sweepOf(t testing.TB, c *Collector) *model.Snapshot {
	t.Helper()
	seen := c.sweeper.sweep(t.Context())
	if seen.Problem != nil {
		t.Fatalf("the sweep failed: %v", seen.Problem)
	}
	return seen.Snapshot
}

func topologyOf(t testing.TB, c *Collector) *model.Topology {
	t.Helper()
	seen := c.topology.readAll(t.Context())
	if seen.Problem != nil {
		t.Fatalf("the topology failed: %v", seen.Problem)
	}
	return seen.Topology
}

// queueIn returns an empty queue if the snapshot lacks it.
func queueIn(snapshot *model.Snapshot, vhost, name string) *model.Queue {
	if q := management.FindQueue(snapshot.Queues, model.QueueID{Vhost: vhost, Name: name}); q != nil {
		return q
	}
	return new(model.Queue)
}

func vhostIn(snapshot *model.Snapshot, name string) (model.Vhost, bool) {
	i := slices.IndexFunc(snapshot.Vhosts, func(v model.Vhost) bool { return v.Name == name })
	if i < 0 {
		return model.Vhost{}, false
	}
	return snapshot.Vhosts[i], true
}

func bound(topology *model.Topology, source, destination string) bool {
	return slices.ContainsFunc(topology.Bindings, func(b model.Binding) bool {
		return b.Source == source && b.Destination == destination
	})
}

func wantProblem(t testing.TB, problem *model.Problem, phrases ...string) {
	t.Helper()
	if problem == nil || problem.Fix == "" {
		t.Fatalf("want a problem with a fix that says %q, got %v", phrases, problem)
	}
	for _, phrase := range phrases {
		if !strings.Contains(problem.Error(), phrase) {
			t.Errorf("the problem does not say %q: %v", phrase, problem)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// runner is a running collector and all that it has reported.
type runner struct {
	*Collector
	t    testing.TB
	stop func()

	mu   sync.Mutex
	seen []model.Observation
	// next is the first observation of each source that await has not looked at.
	next map[model.Source]int
}

func run(t testing.TB, cluster model.Cluster) *runner {
	return runCollector(t, newCollector(t, cluster))
}

func runCollector(t testing.TB, c *Collector) *runner {
	w := &runner{Collector: c, t: t, next: map[model.Source]int{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		w.Run(ctx, func(seen model.Observation) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.seen = append(w.seen, seen)
		})
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

func (w *runner) all(sources ...model.Source) []model.Observation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.seen), func(o model.Observation) bool {
		return !slices.Contains(sources, o.Source)
	})
}

// await returns a source's first observation that matches, of those after the last one that it returned.
func (w *runner) await(source model.Source, what string, matches func(model.Observation) bool) model.Observation {
	w.t.Helper()
	var found model.Observation
	rig.Eventually(w.t, what, func() bool {
		for _, found = range w.all(source)[w.next[source]:] {
			w.next[source]++
			if matches(found) {
				return true
			}
		}
		return false
	})
	return found
}

func succeeded(o model.Observation) bool { return o.Problem == nil }
func failed(o model.Observation) bool    { return o.Problem != nil }
