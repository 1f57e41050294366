package topology_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/topology"
)

func FuzzMarkerNames(f *testing.F) {
	f.Add("pay.dlq", "pay", uint32(7))
	f.Add("thumper.dlq.0123456789abcdef.lock", "a.moved.b.discarded.5", uint32(0))
	f.Fuzz(func(t *testing.T, queue, source string, count uint32) {
		for name, discarded := range map[string]bool{
			topology.ReplayMarker(queue, "run1", source, int(count)):  false,
			topology.DiscardMarker(queue, "run1", source, int(count)): true,
		} {
			prefix, isLock, ok := topology.ParseDLQToolQueue(name)
			if !ok || isLock || prefix != topology.DLQPrefix(queue) || len(name) > 255 {
				t.Errorf("%s gives %s, %v, %v", name, prefix, isLock, ok)
			}
			got, ok := topology.ParseReplayMarker(name)
			if ok != (count > 0) || got.Count != int64(count) || got.Discarded != discarded ||
				!got.From(source) || got.From(source+"2") {
				t.Errorf("%s gives %+v, %v", name, got, ok)
			}
		}
		markers := []string{
			topology.ReadMarker(queue, "run1", int64(count)), topology.ReadMarker(queue, "run2", 0),
			topology.ReplayMarker(queue, "run1", source, int(count)+1),
		}
		if _, isReplay := topology.ParseReplayMarker(markers[0]); isReplay || topology.CopiedTotal(markers) != int64(count) {
			t.Errorf("%q give %d copies, and the first is a replay: %v", markers, topology.CopiedTotal(markers), isReplay)
		}
		// A user's queue can have any name.
		if prefix, _, ok := topology.ParseDLQToolQueue(queue); ok &&
			(!strings.HasPrefix(queue, prefix+".") || !strings.HasPrefix(prefix, topology.DLQToolPrefix)) {
			t.Errorf("%q is taken for a marker of %q", queue, prefix)
		}
	})
}
