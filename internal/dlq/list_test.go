package dlq

import (
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestAListCountsRequeuedMessagesOnce(t *testing.T) {
	depth := func(ready, consumers int64) model.Count {
		stats := model.QueueStats{Ready: model.Some[int64](2), Unacked: model.Some[int64](3), Consumers: model.Some[int64](1)}
		applyLiveCounts(&stats, ready, consumers)
		return stats.Depth()
	}
	rig.Want(t, "the consumer has left", depth(5, 0), model.Some[int64](5))
	rig.Want(t, "it has left, and one more has arrived", depth(6, 0), model.Some[int64](6))
	rig.Want(t, "it stays, and three more have arrived", depth(5, 1), model.Some[int64](8))
}
