package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

func TestOnlyRepeatedCostsStretchThePeriod(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		name          string
		took, periods []time.Duration
	}{
		{"a quick broker keeps the interval", []time.Duration{s / 10, s / 10, s / 10}, []time.Duration{5 * s, 5 * s, 5 * s}},
		{
			"a slow broker is left idle nine tenths of the time", []time.Duration{2 * s, 2 * s, 2 * s},
			[]time.Duration{5 * s, 20 * s, 20 * s},
		},
		{
			"one slow reply is followed by an equal wait", []time.Duration{s / 10, 25 * s, s / 10},
			[]time.Duration{5 * s, 50 * s, 5 * s},
		},
		{
			"every other reply slow is still slow", []time.Duration{2 * s, s / 10, 2 * s}, []time.Duration{5 * s, 5 * s, 20 * s},
		},
		{"recovery counts at once", []time.Duration{9 * s, 9 * s, s / 10}, []time.Duration{18 * s, 90 * s, 5 * s}},
	} {
		var p pacer
		for i, took := range c.took {
			equal(t, c.name, p.succeeded(attempt{cost: took}, 5*s, 0.1), c.periods[i])
		}
	}
}

func TestDelayIsAddedToThePeriodOnlyIfItRepeats(t *testing.T) {
	const s = time.Second
	var p pacer
	periods := []time.Duration{5 * s, 5 * s, 5 * s, 14 * s, 14 * s, 5 * s}
	for i, waited := range []time.Duration{50 * s, 0, 9 * s, 9 * s, 9 * s, 0} {
		equal(t, "period", p.succeeded(attempt{waited: waited}, 5*s, sweepShare), periods[i])
	}
}

func TestListingOfManyQueuesIsWork(t *testing.T) {
	totals := management.Totals{Requests: 4, Work: 9 * time.Second}
	equal(t, "100,000 queues", totals.Cost(100_000), totals.Work)
	equal(t, "5 queues fit the default interval", periodFor(totals.Cost(5), sweepShare) < defaultInterval, true)
}

func TestOverloadedBrokerGetsLongerWaitsThanAnUnreachableOne(t *testing.T) {
	var p pacer
	a := attempt{end: time.Now(), cost: time.Second}
	for _, wait := range []int{5, 10, 20, 40, 60, 60} {
		equal(t, "period", p.failed(a, 5*time.Second, time.Hour, true), 5*time.Second)
		equal(t, "overloaded", p.next.Sub(a.end), time.Duration(wait)*time.Second)
	}
	p.failed(a, time.Minute, time.Hour, false)
	equal(t, "unreachable", p.next.Sub(a.end), 5*time.Second)
}

func TestUpdatesWaitForTheirBudget(t *testing.T) {
	server, cluster := startFakeAPI(t, 200)
	c := newCollector(t, cluster)
	plan := &model.ProbePlan{CriticalQueues: []model.QueueID{{Vhost: "/", Name: fakeapi.WorkQueue(0)}}}
	makesRequests := func(spent time.Duration) bool {
		preferSingleRequests(c)
		c.topology.limiter.SetLimit(1)
		charge(c.topology.limiter, time.Now(), spent)
		before := server.Requests("*")
		c.topology.update(t.Context(), plan)
		return server.Requests("*") > before
	}
	topologyOf(t, c)
	equal(t, "critical paths with an unused budget", makesRequests(0), true)
	equal(t, "critical paths with a part of the burst used", makesRequests(time.Second/2), false)

	server.Handle("bindings", fakeapi.Reply(http.StatusOK, "[]"))
	topologyOf(t, c)
	sweepOf(t, c)
	equal(t, "new queues with more than the burst used", makesRequests(3*time.Second), false)
	equal(t, "new queues with a part of the burst used", makesRequests(time.Second/2), true)
}
