package model_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

var orders = model.QueueID{Vhost: "/", Name: "orders"}

func TestDepthDoesNotAddAProbeToASweep(t *testing.T) {
	q := &model.QueueReport{
		Profile: &model.Profile{Declaration: model.Declaration{ID: orders}},
		Stats:   model.QueueStats{Ready: model.Some[int64](10), Unacked: model.Some[int64](300)},
	}
	for name, c := range map[string]struct{ probed, depth int64 }{
		"the probe agrees with the sweep":           {10, 310},
		"the unacknowledged messages were requeued": {310, 310},
		"the ready messages were purged":            {0, 300},
	} {
		r := &model.Report{Probed: map[model.QueueID]int64{orders: c.probed}}
		if !r.Ready(q).Is(c.probed) || !r.Depth(q).Is(c.depth) {
			t.Errorf("%s: ready is %v and depth is %v, want depth %d", name, r.Ready(q), r.Depth(q), c.depth)
		}
	}
}

func TestClearingFindingIsListedButIsNoBreach(t *testing.T) {
	finding := func(rule model.Rule) model.Finding { return model.Finding{Rule: rule, Vhost: "/", Queue: "orders"} }
	r := &model.Report{Findings: []model.TrackedFinding{
		{Finding: finding(model.Backlog)},
		{Finding: finding(model.Wait), Clearing: true},
	}}
	if got := r.Breaching(orders); got != model.Rules(model.Backlog) {
		t.Errorf("the queue breaks %v", got.Names())
	}
	if !r.HasFinding(orders, model.Wait, "") || r.HasFinding(orders, model.Unacked, "") {
		t.Error("HasFinding does not match the findings")
	}
}

func TestReportIsNotFreshOnceTheNextIsOverdue(t *testing.T) {
	sweep := model.SourceStatus{Source: model.SweepSource, Period: 5 * time.Second}
	r := &model.Report{At: time.Now(), Tried: true, Up: true, Sources: []model.SourceStatus{sweep}}
	if !r.Fresh(r.At.Add(45*time.Second)) || r.Fresh(r.At.Add(46*time.Second)) {
		t.Error("want it fresh for three periods and 30 s")
	}
}
