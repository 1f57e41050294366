package collector

import (
	"testing"
)

func FuzzOtherReplies(f *testing.F) {
	paths := []string{
		"overview", "vhosts", "nodes", "bindings", "exchanges", "policies",
		"consumers", "channels", "connections", "shovels", "federation-links", "whoami", "health/checks/alarms",
	}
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
