package service

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Between two collections the heap may grow by the larger of these.
	leastGrowth  = 4 << 20
	leastPercent = 10
)

// CollectSooner keeps the heap near what is in use, where Go would let it
// double. Nearly all of it is the estate, which stays, so this costs one or
// two collections a sweep. GOGC or GOMEMLIMIT in the environment turns it off.
func CollectSooner() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector(struct{}{})
	}
}

// paceCollector runs after each collection, which takes the bait that it leaves.
func paceCollector(none struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), paceCollector, none)
}

// growthPercent leaves a small heap Go's default: it would be collected often, to save little.
func growthPercent(live uint64) int {
	return int(max(100*leastGrowth/max(live, leastGrowth), leastPercent))
}
