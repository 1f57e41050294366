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

// pass returns all that runs when the topology or the config changes.
func pass(s *topologytest.Sketch) func() *model.Inventory {
	in, snapshot := s.Input(), s.Snapshot()
	return func() *model.Inventory {
		estate := topology.Resolve(in)
		topology.Plan(estate)
		audit.Judge(audit.Facts{Inventory: estate, Snapshot: snapshot, Topology: in.Topology}, func(model.Judgement) {})
		return estate
	}
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

// BenchmarkTopologyAndAudit resolves, plans and audits estates with 1,000 contracts.
func BenchmarkTopologyAndAudit(b *testing.B) {
	for _, shape := range topologytest.Shapes {
		for _, queues := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.Name, queues), func(b *testing.B) {
				run := pass(shape.Build(queues))
				before := memory()
				var estate *model.Inventory
				b.ReportAllocs()
				for b.Loop() {
					estate = run()
				}
				b.ReportMetric(float64(memory().HeapAlloc-before.HeapAlloc)/1e6, "MB-kept")
				runtime.KeepAlive([]any{estate, run})
			})
		}
	}
}

func TestMemoryGrowsInStepWithTheEstate(t *testing.T) {
	for _, shape := range topologytest.Shapes {
		allocated := func(queues int) float64 {
			run := pass(shape.Build(queues))
			before := memory()
			run()
			return float64(memory().TotalAlloc - before.TotalAlloc)
		}
		if growth := allocated(8000) / allocated(2000); growth > 6 {
			t.Errorf("%s: four times the queues take %.1f times the memory", shape.Name, growth)
		}
	}
}
