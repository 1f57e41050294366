package collector

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
)

func FuzzQueues(f *testing.F) {
	for _, version := range versions {
		f.Add(realReply(f, version, "queues-totals-only"))
	}
	f.Add(`[{"name":"\u00e9","vhost":"/","messages_ready":1,"message_stats":{"ack":1},"members":[[]],"arguments":{"x-max-length":1e99}}]`)
	f.Fuzz(func(t *testing.T, body string) {
		queues, err := newQueueReader(model.Globs(nil).Match).read(strings.NewReader(body), nil, func(model.QueueID) *model.Queue { return nil })
		for _, q := range queues {
			if err == nil && (q.ID.Name == "" || q.Arguments == nil || q.Stats.Depth().Value < 0) {
				t.Errorf("read %+v", q)
			}
		}
	})
}

func FuzzOtherReplies(f *testing.F) {
	paths := []string{"overview", "vhosts", "nodes", "bindings", "exchanges", "policies", "consumers", "channels", "connections", "shovels", "federation-links", "whoami", "health/checks/alarms"}
	for i, path := range paths {
		f.Add(uint8(i), realReplies(f, "4.2.5")[path])
	}
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		r := realReplies(t, "4.2.5")
		r[paths[int(which)%len(paths)]] = body
		for _, seen := range r.collector(t).Once(t.Context()) {
			if seen.Problem != nil && (seen.Snapshot != nil || seen.Topology != nil || seen.Alarms != nil) {
				t.Errorf("%s has both a problem and data", seen.Source)
			}
		}
	})
}

func FuzzDefinitions(f *testing.F) {
	f.Add(exported)
	f.Fuzz(func(t *testing.T, text string) {
		if snapshot, topology, err := ReadDefinitions(strings.NewReader(text)); (err == nil) != (snapshot != nil && topology != nil) {
			t.Errorf("a result and an error disagree: %v", err)
		}
	})
}
