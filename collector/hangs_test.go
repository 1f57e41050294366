package collector

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestFrozenBrokerDoesNotStretchAnyPeriod(t *testing.T) {
	t.Parallel()
	const freeze = 6 * time.Second
	broker := rig.NewBroker(t, rig.BrokerOptions{})
	pid := rig.Must(broker.Pid())(t)
	w := run(t, broker.Cluster())
	w.await(model.SweepSource, "a first sweep", succeeded)
	for range 2 {
		rig.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
		time.Sleep(freeze)
		rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
		resumed := time.Now()
		for _, source := range []model.Source{model.SweepSource, model.AlarmsSource} {
			seen := w.await(source, "an answer", func(o model.Observation) bool { return o.At.After(resumed.Add(-time.Second)) })
			if seen.Period >= freeze {
				t.Errorf("after a %s that took %s, the period is %s", source, seen.Took, seen.Period)
			}
		}
		w.await(model.AlarmsSource, "the next check", succeeded)
	}
}

func TestHangDuringAListingIsNotLoad(t *testing.T) {
	t.Parallel()
	const hang = 3 * time.Second
	for name, wholeBroker := range map[string]bool{"the broker hangs": true, "the broker works": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, cluster := startFakeAPI(t, 4000)
			server.Handle("queues", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if wholeBroker {
					server.Handle("*", fakeapi.Hang())
					defer server.Handle("*", nil)
				}
				fakeapi.Delay(hang, server.ServeDefault).ServeHTTP(w, r)
			}))
			seen := run(t, cluster).await(model.SweepSource, "a sweep", succeeded)
			equal(t, "the period is stretched", seen.Period >= hang, !wholeBroker)
		})
	}
}

func TestRequestFromBeforeAHangIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Timeout = time.Hour
	w := run(t, cluster)
	w.await(model.SweepSource, "a first sweep", succeeded)
	server.Handle("*", fakeapi.Hang())
	w.await(model.AlarmsSource, "a timeout", failed)
	server.Handle("*", nil)
	back := time.Now()
	w.await(model.SweepSource, "a sweep", func(o model.Observation) bool { return succeeded(o) && o.At.After(back) })
}

func TestSweepFollowsWhenTheAlarmsCheckFailsOrRecovers(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Interval = time.Hour
	w := run(t, cluster)
	w.await(model.SweepSource, "a first sweep", succeeded)
	for _, reply := range []http.Handler{badGateway, nil} {
		server.Handle("health/checks/alarms", reply)
		w.await(model.SweepSource, "an early sweep", succeeded)
	}
	equal(t, "sweeps", server.Requests("queues"), 3)
}

func TestEarlySweepsStayWithinTheirBudget(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Interval = time.Hour
	server.Handle("queues", fakeapi.Delay(200*time.Millisecond, server.ServeDefault))
	c := newCollector(t, cluster)
	dueAfter := func(seen model.Observation) bool {
		c.sweepOnChange(seen)
		return c.sweeper.due(time.Now())
	}
	sweepOf(t, c)
	equal(t, "probes still work", dueAfter(model.Observation{Source: model.ProbeSource}), false)
	equal(t, "probes fail", dueAfter(model.Observation{Source: model.ProbeSource, Problem: new(model.Problem)}), true)
	sweepOf(t, c)
	equal(t, "probes recover at once", dueAfter(model.Observation{Source: model.ProbeSource}), false)
	equal(t, "the request is kept", c.sweeper.due(c.sweeper.nextEarly), true)
}
