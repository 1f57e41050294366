package service

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestTheHeapGrowsLessBetweenCollectionsTheLargerItIs(t *testing.T) {
	percent := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	estate, before := make([]byte, 64<<20), percent()
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "1GiB")
	CollectSooner()
	if percent() != before {
		t.Error("the user's own setting was overridden")
	}
	t.Setenv("GOMEMLIMIT", "")
	CollectSooner()
	rig.Eventually(t, "a large heap is kept close", func() bool { return percent() == leastPercent })
	runtime.KeepAlive(estate)
	rig.Eventually(t, "a small heap has room again", func() bool { return percent() == 100 })
}
