package collector

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestPaceFollowsLastingCostsOnly(t *testing.T) {
	const s = time.Second
	for _, story := range []struct {
		name          string
		took, periods []time.Duration
	}{
		{"a quick broker keeps the interval", []time.Duration{s / 10, s / 10, s / 10}, []time.Duration{5 * s, 5 * s, 5 * s}},
		{"a slow one is given nine tenths of the time", []time.Duration{2 * s, 2 * s, 2 * s}, []time.Duration{5 * s, 20 * s, 20 * s}},
		{"one slow reply earns an equal rest", []time.Duration{s / 10, 25 * s, s / 10}, []time.Duration{5 * s, 50 * s, 5 * s}},
		{"every other reply slow is still slow", []time.Duration{2 * s, s / 10, 2 * s}, []time.Duration{5 * s, 5 * s, 20 * s}},
		{"recovery counts at once", []time.Duration{9 * s, 9 * s, s / 10}, []time.Duration{18 * s, 90 * s, 5 * s}},
	} {
		var p pace
		for i, took := range story.took {
			equal(t, story.name, p.succeeded(took, 5*s, 0.1), story.periods[i])
		}
	}
}

func TestStrugglingBrokerRestsLongerThanADeadOne(t *testing.T) {
	var p pace
	for _, rest := range []int{5, 10, 20, 40, 60, 60} {
		equal(t, "struggling", p.failed(time.Second, 5*time.Second, true), time.Duration(1+rest)*time.Second)
	}
	equal(t, "dead", p.failed(0, time.Minute, false), 5*time.Second)
}

func TestFirstTopologyComesBeforeTheFirstSweep(t *testing.T) {
	t.Parallel()
	server, cluster := fake(t, 10)
	server.Handle("bindings", fakeapi.Delay(200*time.Millisecond, server.ServeDefault))
	w := run(t, cluster)
	w.await(model.SweepSource, "a sweep", succeeded)
	equal(t, "first", w.all(model.SweepSource, model.TopologySource)[0].Source, model.TopologySource)
}

func TestTopologyThatFailsOrHangsDoesNotHoldUpSweeps(t *testing.T) {
	t.Parallel()
	for _, fault := range []http.Handler{fakeapi.Page(http.StatusInternalServerError), fakeapi.Hang()} {
		server, cluster := fake(t, 10)
		cluster.Timeout = time.Hour
		server.Handle("bindings", fault)
		run(t, cluster).await(model.SweepSource, "a sweep", succeeded)
	}
}

func TestLanesRecoverByThemselves(t *testing.T) {
	t.Parallel()
	server, cluster := fake(t, 10)
	server.Handle("*", fakeapi.Reset())
	w := run(t, cluster)
	lanes := []model.Source{model.TopologySource, model.SweepSource, model.AlarmsSource}
	for _, lane := range lanes {
		w.await(lane, "a failure", failed)
	}
	server.Handle("health/checks/alarms", fakeapi.Alarm("memory"))
	server.Handle("*", nil)
	for _, lane := range lanes {
		w.await(lane, "recovery", succeeded)
	}
	equal(t, "alarm", w.await(model.AlarmsSource, "an alarm", succeeded).Alarms[0], model.Alarm{Node: fakeapi.Node, Rule: model.MemoryAlarm})
}

func TestSlowSweepsDoNotPileUpAndStateTheirPeriod(t *testing.T) {
	t.Parallel()
	server, cluster := fake(t, 10)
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

func TestScheduleKeepsNoFinishedJobs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	lanes := rig.Must(newSchedule(ctx, slog.Default()))(t)
	defer lanes.stop()
	defer cancel()
	var runs atomic.Int64
	lanes.repeat(0, func() time.Duration {
		if n := runs.Add(1); n < 600 {
			return time.Duration(n%3) * time.Millisecond
		}
		return time.Hour
	})
	rig.Eventually(t, "every run has booked the next, and gone", func() bool { return runs.Load() == 600 && len(lanes.cron.Jobs()) == 1 })
}

func TestNodesRefusedLeavesQueuesWatched(t *testing.T) {
	server, cluster := fake(t, 10)
	server.Handle("nodes", fakeapi.Refuse("Not monitor user"))
	snapshot := sweepOf(t, newCollector(t, cluster))
	equal(t, "queues", len(snapshot.Queues), 10)
	wantProblem(t, snapshot.NodesProblem, "rabbitmqctl set_user_tags thumper monitoring")
}

func TestManyEmptyVhostsAreAskedAboutInTurn(t *testing.T) {
	server, cluster := fake(t, 10)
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

// largeEstate makes single requests the cheaper way, whatever the machine's speed.
func largeEstate(c *Collector) {
	c.mapper.wiringCost, c.mapper.singleCost = time.Hour, time.Millisecond
	c.mapper.nextPaths, c.mapper.paidUntil = time.Time{}, time.Time{}
}

func TestCriticalPathsAreReadSinglyAndToldOnlyOnChange(t *testing.T) {
	server, cluster := fake(t, 200)
	c := newCollector(t, cluster)
	first := topologyOf(t, c)
	work := fakeapi.WorkQueue(0)
	plan := &model.ProbePlan{CriticalQueues: []model.QueueID{{Vhost: "/", Name: work}}, DeadLetterExchanges: []model.ExchangeID{{Vhost: "/", Name: "team00.dlx"}}}
	largeEstate(c)
	_, changed := c.mapper.catchUp(t.Context(), plan)
	equal(t, "told with no change", changed, false)
	equal(t, "single requests", server.Requests("queues/%2F/"+work+"/bindings"), 1)

	server.Handle("exchanges/%2F/team00.dlx/bindings/source", fakeapi.Reply(http.StatusOK, "[]"))
	largeEstate(c)
	seen, changed := c.mapper.catchUp(t.Context(), plan)
	equal(t, "the lost binding is told", changed && !bound(seen.Topology, "team00.dlx", work+".dlq"), true)
	equal(t, "other bindings", len(seen.Topology.Bindings), 195)
	equal(t, "the earlier topology is untouched", len(first.Bindings) == 200 && bound(first, "team00.dlx", work+".dlq"), true)
	equal(t, "whole listings", server.Requests("bindings"), 1)
}

func TestManyNewQueuesAreReadAtOnce(t *testing.T) {
	server, cluster := fake(t, 2000)
	c := newCollector(t, cluster)
	server.Handle("bindings", fakeapi.Reply(http.StatusOK, "[]"))
	topologyOf(t, c)
	server.Handle("bindings", nil)
	c.mapper.notice(sweepOf(t, c))
	c.mapper.wiringCost, c.mapper.singleCost = 100*time.Millisecond, time.Millisecond
	before := server.Requests("*")
	seen, _ := c.mapper.catchUp(t.Context(), new(model.ProbePlan))
	equal(t, "covered", len(seen.Topology.Seen), 2000)
	equal(t, "requests", server.Requests("*")-before, 4)
}

func TestSweepsShareStringsAndSettings(t *testing.T) {
	_, cluster := fake(t, 2000)
	c := newCollector(t, cluster)
	first, second := sweepOf(t, c), sweepOf(t, c)
	equal(t, "same declarations", slices.EqualFunc(first.Queues, second.Queues, func(a, b model.Queue) bool { return a.Declaration == b.Declaration }), true)
	if allocations := testing.AllocsPerRun(1, func() { sweepOf(t, c) }); allocations > 2000 {
		t.Errorf("a sweep of 2,000 known queues makes %v allocations, the server's included", allocations)
	}
}
