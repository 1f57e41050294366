package collector

import (
	"testing"
)

// The result includes the work of the fake API.
func BenchmarkTopologyOf10000Queues(b *testing.B) {
	_, cluster := startFakeAPI(b, 10_000)
	c := newCollector(b, cluster)
	b.ReportAllocs()
	for b.Loop() {
		topologyOf(b, c)
	}
}
