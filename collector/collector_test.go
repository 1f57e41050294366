package collector

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

func TestFirstTopologyComesBeforeTheFirstSweep(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("bindings", fakeapi.Delay(200*time.Millisecond, server.ServeDefault))
	w := run(t, cluster)
	w.await(model.SweepSource, "a sweep", succeeded)
	equal(t, "first", w.all(model.SweepSource, model.TopologySource)[0].Source, model.TopologySource)
}

func TestTopologyThatFailsOrHangsDoesNotDelaySweeps(t *testing.T) {
	t.Parallel()
	for _, fault := range []http.Handler{fakeapi.Page(http.StatusInternalServerError), fakeapi.Hang()} {
		server, cluster := startFakeAPI(t, 10)
		cluster.Timeout = time.Hour
		server.Handle("bindings", fault)
		run(t, cluster).await(model.SweepSource, "a sweep", succeeded)
	}
}

func TestSourcesRecoverByThemselves(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("*", fakeapi.Reset())
	w := run(t, cluster)
	sources := []model.Source{model.TopologySource, model.SweepSource, model.AlarmsSource}
	for _, source := range sources {
		w.await(source, "a failure", failed)
	}
	server.Handle("health/checks/alarms", fakeapi.Alarm("memory"))
	server.Handle("*", nil)
	for _, source := range sources {
		w.await(source, "recovery", succeeded)
	}
	equal(t, "alarm", w.await(model.AlarmsSource, "an alarm", succeeded).Alarms[0],
		model.Alarm{Node: fakeapi.Node, Rule: model.MemoryAlarm})
}

func TestSlowSweepsDoNotOverlapAndReportTheirPeriod(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("queues", fakeapi.Delay(100*time.Millisecond, server.ServeDefault))
	w := run(t, cluster)
	w.await(model.SweepSource, "a first sweep", succeeded)
	second := w.await(model.SweepSource, "a second", succeeded)
	third := w.await(model.SweepSource, "a third", succeeded)
	if second.Period < time.Second {
		t.Errorf("sweeps of 100ms and more come every %v", second.Period)
	}
	if gap := third.At.Add(-third.Took).Sub(second.At.Add(-second.Took)); gap < second.Period-10*time.Millisecond {
		t.Errorf("the next sweep began after %v, in a period of %v", gap, second.Period)
	}
}

func TestNodesRefusedLeavesQueuesWatched(t *testing.T) {
	server, cluster := startFakeAPI(t, 10)
	server.Handle("nodes", fakeapi.Refuse("Not monitor user"))
	snapshot := sweepOf(t, newCollector(t, cluster))
	equal(t, "queues", len(snapshot.Queues), 10)
	wantProblem(t, snapshot.NodesProblem, "rabbitmqctl set_user_tags thumper monitoring")
}

func TestManyEmptyVhostsAreCheckedInTurn(t *testing.T) {
	server, cluster := startFakeAPI(t, 10)
	entries := []string{`{"name":"/"}`}
	for i := range 30 {
		entries = append(entries, fmt.Sprintf(`{"name":"v%d"}`, i))
		server.Handle(fmt.Sprint("queues/v", i), fakeapi.Reply(http.StatusOK, "[]"))
	}
	server.Handle("vhosts", fakeapi.Reply(http.StatusOK, "["+strings.Join(entries, ",")+"]"))
	c := newCollector(t, cluster)
	for range 4 {
		equal(t, "vhosts", len(sweepOf(t, c).Vhosts), 31)
	}
	for i := range 30 {
		equal(t, "times asked", server.Requests(fmt.Sprint("queues/v", i)), 2)
	}
}

func TestSweepsShareStringsAndSettings(t *testing.T) {
	_, cluster := startFakeAPI(t, 2000)
	c := newCollector(t, cluster)
	first, second := sweepOf(t, c), sweepOf(t, c)
	equal(t, "same declarations", slices.EqualFunc(first.Queues, second.Queues, func(a, b model.Queue) bool {
		return a.Declaration == b.Declaration
	}), true)
	if allocations := testing.AllocsPerRun(1, func() { sweepOf(t, c) }); allocations > 2000 {
		t.Errorf("a sweep of 2,000 known queues makes %v allocations, the server's included", allocations)
	}
}
