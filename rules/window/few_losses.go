package window

import (
	"math"
	"math/bits"
	"time"

	"github.com/thumper/thumper/model"
)

// On a queue that never rests, a few lost messages look like messages in flight. Regular traffic can be in flight
// whenever the counters are read, and never when the depth is. This file has the proofs that rule that out.

const (
	// phases divides the interval of the broker's statistics. Sweeps in minPhases of them cannot be in step with traffic.
	phases, minPhases = 10, 7
	// maxEarlier limits the earlier sweeps that a level remembers.
	maxEarlier = 64
	// minEmpty is how many sweeps must show an empty queue while its level stays raised.
	minEmpty = 16
	// maxChance is how likely it may be that messages in flight keep a level raised for so long.
	maxChance = 1e-7
)

// raisedLevel finds a level that used to return to its baseline, and no longer does. It needs the plugin,
// whose counters are current, and which the collector reads at random times.
type raisedLevel struct {
	// least is the lowest excess since the level was last at its baseline.
	least int32
	// sweeps counts from then, and empty those of them that showed no message. phasesSeen has a bit for each phase.
	sweeps, empty, phasesSeen uint16
	// earlier counts the sweeps before that, and atBaseline those of them that showed no excess.
	earlier, atBaseline uint16
}

// observe takes the level's excess at a sweep that has shown traffic, and returns how much of it is proven.
func (r *raisedLevel) observe(q *Queue, excess int32) int32 {
	if excess <= 0 || r.sweeps == math.MaxInt16 {
		r.earlier, r.atBaseline = r.earlier+r.sweeps+1, r.atBaseline+1
		for r.earlier > maxEarlier {
			r.earlier, r.atBaseline = r.earlier/2, r.atBaseline/2
		}
		r.restart()
		return 0
	}
	r.sweeps++
	if r.sweeps == 1 || excess < r.least {
		r.least = excess
	}
	if depthOf(q.Latest) == 0 {
		r.empty++
	}
	interval := (defaultStatsInterval + q.Window.Slack()).Milliseconds()
	r.phasesSeen |= 1 << (q.Latest.At % interval * phases / interval)
	// If nothing has changed, each sweep at the baseline could as well have been one of the latest.
	chance := math.Pow(float64(r.earlier)/float64(r.earlier+r.sweeps), float64(r.atBaseline))
	if chance > maxChance || r.empty < minEmpty || bits.OnesCount16(r.phasesSeen) < minPhases {
		return 0
	}
	return r.least
}

func (r *raisedLevel) restart() { r.least, r.sweeps, r.empty, r.phasesSeen = 0, 0, 0, 0 }

// raisedLevels follows the levels "taken" and "left" of an account.
type raisedLevels struct {
	taken, left raisedLevel
	// confirmed is the most failed deliveries that other numbers have shown while taken was raised.
	confirmed int32
}

func (r *raisedLevels) restart() {
	r.restartTaken()
	r.left.restart()
}

func (r *raisedLevels) restartTaken() {
	r.taken.restart()
	r.confirmed = 0
}

// provenByRaisedLevels returns how many messages have failed after their delivery, and how many have left without one.
func (q *Queue) provenByRaisedLevels() (failed, removed int64) {
	a := &q.account
	r := &a.raised
	depthIsOld := q.Latest.At-a.reportedAt > q.Window.Lag().Milliseconds() // the queue's process may hang
	if !q.fromPlugin || a.countedAt != q.Latest.At || depthIsOld {
		return 0, 0
	}
	excess := taken(q.Latest) - a.taken
	proven := r.taken.observe(q, excess)
	if excess <= 0 {
		r.confirmed = 0
	} else if r.taken.sweeps > 1 && r.confirmed < r.taken.least {
		r.confirmed = max(r.confirmed, int32(min(q.confirmedFailures(), int64(excess))))
	}
	// The broker reads its publishes and its completions one after the other.
	const skew = time.Second
	margin := int32(q.Flow(skew).Published)
	return int64(min(proven, r.confirmed)), int64(r.left.observe(q, net(q.Latest)-a.left-excess-margin))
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

// earliestStart moves the start of a loss back if it is small enough to have been hidden by the traffic,
// but not into the loss before it.
func (q *Queue) earliestStart(l model.Loss) time.Time {
	a, w := &q.account, q.Window
	since := time.Duration(q.Latest.At-a.balancedAt) * time.Millisecond
	if a.balancedAt == 0 || since <= q.evidenceSpan() {
		return l.From
	}
	if r := q.rangeOver(q.evidenceSpan()); l.Count > 2*(r.published+r.completed)+r.maxUnacked {
		return l.From
	}
	from := w.Now.Add(-since - w.Lag())
	if earlier := q.RecentLosses(); len(earlier) > 0 && from.Before(earlier[len(earlier)-1].To) {
		from = earlier[len(earlier)-1].To.Add(time.Millisecond)
	}
	if from.Before(l.From) {
		return from
	}
	return l.From
}
