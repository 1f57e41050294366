package monitor_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func startAPIs(t *testing.T, n int) (apis []*fakeapi.Server) {
	for range n {
		api := fakeapi.Start(4)
		t.Cleanup(api.Close)
		apis = append(apis, api)
	}
	return apis
}

// configOf names the clusters c0, c1 and so on.
func configOf(t *testing.T, rest string, apis ...*fakeapi.Server) *config.Config {
	text := "interval: 500ms\ndefaults: {for: 1s, resolve_after: 1s}\nclusters:\n"
	for i, api := range apis {
		text += fmt.Sprintf("  - {name: c%d, urls: %q, username: %s, password: %s}\n",
			i, api.URL, fakeapi.Username, fakeapi.Password)
	}
	return rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", text+rest)))(t)
}

// run starts a monitor on the real clock. Its tests are not parallel: the simulations
// in this package use all cores, and would delay its sweeps until it is blind.
func run(t *testing.T, cfg *config.Config) *monitor.Monitor {
	log := slog.New(slog.DiscardHandler)
	notifier := rig.Must(notify.NewNotifier(notify.Options{
		Log: log, Routing: cfg.Routing, NewSender: receivers.New, Describe: func(notify.Post) string { return "" },
	}))(t)
	go notifier.Run(t.Context())
	m := monitor.New(cfg)
	rig.Check(t, m.Start(monitor.Options{Notifier: notifier, Log: log, Reported: func(*model.Report) {}}))
	t.Cleanup(m.Stop)
	return m
}

func awaitSweeps(t *testing.T, m *monitor.Monitor, cluster int, n int64) {
	t.Helper()
	from := m.Reports()[cluster].Sweeps
	rig.Eventually(t, "more sweeps are done", func() bool { return m.Reports()[cluster].Sweeps >= from+n })
}

func TestOneOfThreeClustersHangsAndTheOthersAreStillSwept(t *testing.T) {
	apis := startAPIs(t, 3)
	apis[1].Handle("*", fakeapi.Hang())
	m := run(t, configOf(t, "", apis...))

	rig.Eventually(t, "the hung one is blind", func() bool { return len(m.Incidents()) > 0 })
	awaitSweeps(t, m, 0, 3)
	awaitSweeps(t, m, 2, 3)
	incidents, hung := m.Incidents(), m.Reports()[1]
	if len(incidents) != 1 || incidents[0].Subject.Cluster != "c1" ||
		incidents[0].Findings[0].Rule != model.Blind || hung.Up {
		t.Errorf("got %+v", incidents)
	}
	if !m.Ready() || m.Watching() {
		t.Errorf("ready is %v and watching %v, want true and false", m.Ready(), m.Watching())
	}
}

func TestSlowQueueListIsRequestedOnceAndBecomesStale(t *testing.T) {
	api := startAPIs(t, 1)[0]
	m := run(t, configOf(t, "", api))
	awaitSweeps(t, m, 0, 1)

	var waiting atomic.Int32
	release := make(chan struct{})
	api.Handle("queues", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		waiting.Add(1)
		select {
		case <-release:
			api.ServeDefault(w, r)
		case <-r.Context().Done():
		}
	}))
	rig.Eventually(t, "the data is stale", func() bool { return !m.Reports()[0].Up })
	if r := m.Reports()[0]; waiting.Load() != 1 || r.Sources[0].LastSuccess.IsZero() || len(r.Queues) != 4 {
		t.Errorf("%d requests wait, and the sweep is %+v", waiting.Load(), r.Sources[0])
	}
	close(release)
	rig.Eventually(t, "it is up again", func() bool { return m.Reports()[0].Up })
}

func TestLoginPageOrTruncatedBodyDeletesAndResolvesNothing(t *testing.T) {
	api := startAPIs(t, 1)[0]
	api.SetReady(fakeapi.WorkQueue(0)+".dlq", 1)
	m := run(t, configOf(t, "", api))
	open := func() bool {
		return slices.ContainsFunc(m.Incidents(), func(incident model.Incident) bool {
			return incident.Findings[0].Rule == model.DeadLetters && !incident.Findings[0].Clearing
		})
	}
	rig.Eventually(t, "the dead letter is an incident", open)

	truncated := fakeapi.Reply(http.StatusOK, `[{"name":"a","vhost":"/"}`)
	for _, reply := range []http.Handler{fakeapi.Page(http.StatusOK), truncated} {
		api.Handle("queues", reply)
		failures := m.Reports()[0].Sources[0].Failures
		rig.Eventually(t, "sweeps fail", func() bool { return m.Reports()[0].Sources[0].Failures >= failures+2 })
		if !open() {
			t.Fatalf("the incident did not stay open: %+v", m.Incidents())
		}
	}
}

func TestReloadAddsAndRemovesClustersAndAFailedOneChangesNothing(t *testing.T) {
	apis := startAPIs(t, 2)
	m := run(t, configOf(t, "", apis[0]))
	awaitSweeps(t, m, 0, 2)

	m.Reload("thumper.yml", configOf(t, "", apis...), nil)
	awaitSweeps(t, m, 1, 1)
	if m.Reports()[0].Sweeps < 2 {
		t.Error("the first cluster started again")
	}

	m.Reload("thumper.yml", nil, errors.New("thumper.yml:3: unknown key"))
	incidents := m.Incidents()
	if len(incidents) != 1 || !strings.Contains(incidents[0].Findings[0].Summary, "thumper.yml:3") ||
		!m.Reloads().Failing || len(m.Reports()) != 2 {
		t.Fatalf("got %+v", incidents)
	}

	m.Reload("thumper.yml", configOf(t, "", apis[0]), nil)
	awaitSweeps(t, m, 0, 1) // a request that was on its way has arrived
	asked := apis[1].Requests("*")
	awaitSweeps(t, m, 0, 3)
	if len(m.Reports()) != 1 || len(m.Incidents()) > 0 || m.Reloads().Failing || apis[1].Requests("*") != asked {
		t.Errorf("the removed cluster is still watched, or the failure still shows")
	}
}
