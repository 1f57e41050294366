//go:build long

package dlq

import (
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestADeepQueueIsReplayedWholeStraightAfterAReadingThatEndedOrWasCut(t *testing.T) {
	const depth = 100000
	for name, arguments := range map[string]map[string]any{"classic": {}, "quorum": {"x-queue-type": "quorum"}} {
		t.Run(name, func(t *testing.T) {
			w := fixtureOn(t, rig.SharedBroker(t))
			if name == "quorum" && w.broker.Version.AtLeast(4, 0) {
				arguments["x-delivery-limit"] = -1
			}
			w.withQueues(arguments).fill(depth)
			proxy := w.throughProxy()
			queue := w.dlq()
			for range 2 {
				rig.Want(t, "matched", rig.Must(queue.Inspect(t.Context(), Options{}, 0))(t).Matched, depth)
			}
			_, err := queue.Inspect(t.Context(), Options{Progress: func(done, _ int) {
				if done > depth*9/10 {
					proxy.Cut()
				}
			}}, 0)
			rig.Want(t, "it was cut", err != nil, true)
			result := rig.Must(queue.Replay(t.Context(), ReplayOptions{Move: true}))(t)
			rig.Want(t, "replayed", result.Replayed, depth)
			rig.Want(t, "failed", result.Failed(), false)
			w.awaitDepth("orders", depth)
		})
	}
}
