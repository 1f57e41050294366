package window

import (
	"math"
	"time"

	"github.com/thumper/thumper/model"
)

// On a queue that never rests, a few failed deliveries look like messages that consumers hold. Regular traffic can be
// in flight whenever the counters are read, and never when the depth is. This file has two proofs that rule that out.

const (
	// phases divides the interval of the broker's statistics.
	phases = 10
	// suspectAfter and provenAfter are numbers of sweeps.
	suspectAfter, provenAfter = 3, 20
)

// raisedLevel describes the sweeps since the level "taken" was last at its baseline.
type raisedLevel struct {
	// least is its lowest excess, and confirmed the most failures that other numbers have shown.
	least, confirmed int32
	// phasesSeen has a bit for each phase in which a sweep ran.
	phasesSeen    uint16
	sweeps, empty uint8
}

// provenInEveryPhase needs the plugin, whose counters are current. If the queue is empty at least half of the time,
// one of many sweeps at different phases would have found nothing in flight.
func (q *Queue) provenInEveryPhase() int64 {
	a, w := &q.account, q.Window
	r, excess := &a.raised, taken(q.Latest)-a.taken
	if excess <= 0 || !q.fromPlugin || r.sweeps == math.MaxUint8 {
		*r = raisedLevel{}
		return 0
	}
	r.sweeps++
	if r.sweeps == 1 || excess < r.least {
		r.least = excess
	}
	if depthOf(q.Latest) == 0 {
		r.empty++
	}
	interval := (defaultStatsInterval + w.Slack()).Milliseconds()
	r.phasesSeen |= 1 << (q.Latest.At % interval * phases / interval)
	if r.sweeps < suspectAfter || r.empty < r.sweeps-r.empty {
		return 0
	}
	if r.confirmed = max(r.confirmed, int32(min(q.confirmedFailures(), int64(r.least)))); r.confirmed == 0 {
		return 0
	}
	if r.sweeps < provenAfter || r.phasesSeen != 1<<phases-1 {
		w.WantsOtherPhases = true
		return 0
	}
	return int64(min(r.least, r.confirmed))
}

// droppedAtLimit counts the messages of a quorum queue whose redeliveries have stopped at exactly the delivery limit.
func (q *Queue) droppedAtLimit() int64 {
	const stopped, recent = 30 * time.Second, 2 * time.Minute
	a, limit := &q.account, q.Effective.DeliveryLimit.Value
	if q.Type != model.Quorum || limit <= 1 || q.Latest.Redelivered == a.redelivered || !q.comparable(stopped) {
		return 0
	}
	redelivered := q.Flow(recent).Redelivered
	if redelivered%limit != 0 || q.Flow(stopped).Redelivered > 0 || q.Flow(recent+stopped).Redelivered > redelivered {
		return 0
	}
	n := min(redelivered, int64(q.Latest.Redelivered-a.redelivered)) / limit
	return min(n, int64(q.rangeOver(stopped).minTaken-a.taken), q.removals(model.LostByDeliveryLimit, Recent).Or(n))
}
