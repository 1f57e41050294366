package audit_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

// resolveAndAudit returns everything that runs when the topology or the config changes.
func resolveAndAudit(s *topologytest.Fixture) func() *model.Inventory {
	in, snapshot := s.Input(), s.Snapshot()
	return func() *model.Inventory {
		inventory := topology.Resolve(in)
		topology.Plan(inventory)
		audit.Judge(audit.Facts{Inventory: inventory, Snapshot: snapshot, Topology: in.Topology}, func(model.Judgement) {})
		return inventory
	}
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

// BenchmarkTopologyAndAudit resolves, plans and audits clusters with 1,000 contracts.
func BenchmarkTopologyAndAudit(b *testing.B) {
	for _, layout := range topologytest.Layouts {
		for _, queues := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", layout.Name, queues), func(b *testing.B) {
				run := resolveAndAudit(layout.Build(queues))
				before := memory()
				var inventory *model.Inventory
				b.ReportAllocs()
				for b.Loop() {
					inventory = run()
				}
				b.ReportMetric(float64(memory().HeapAlloc-before.HeapAlloc)/1e6, "MB-kept")
				runtime.KeepAlive([]any{inventory, run})
			})
		}
	}
}

func TestMemoryGrowsLinearlyWithTheQueues(t *testing.T) {
	for _, layout := range topologytest.Layouts {
		allocated := func(queues int) float64 {
			run := resolveAndAudit(layout.Build(queues))
			before := memory()
			run()
			return float64(memory().TotalAlloc - before.TotalAlloc)
		}
		if growth := allocated(8000) / allocated(2000); growth > 6 {
			t.Errorf("%s: four times the queues take %.1f times the memory", layout.Name, growth)
		}
	}
}
