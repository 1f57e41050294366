package api

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// Account says what has become of a queue's messages. In is the sum of the other counts.
type Account struct {
	Since        time.Time                 `json:"since"`
	In           model.Count               `json:"in"`
	Completed    int64                     `json:"completed"`
	DeadLettered int64                     `json:"dead_lettered"`
	Lost         int64                     `json:"lost"`
	LostByCause  map[model.LossCause]int64 `json:"lost_by_cause"`
	Discarded    int64                     `json:"discarded,omitempty"`
	Unexplained  int64                     `json:"unexplained,omitempty"`
	Waiting      model.Count               `json:"waiting"`
	// Incomplete means that messages can now leave the queue without being counted.
	Incomplete bool `json:"incomplete,omitempty"`
}

// RecentLoss is a loss of the last day. Intended means that the contract accepts its cause.
type RecentLoss struct {
	model.Loss
	Intended bool `json:"intended"`
}

// account returns the queue's account, or else the reason why it has none.
func (q *Row) account(deleted bool) (_ *Account, reason string) {
	// The sweep's depth is as old as the counters; a probe's is newer.
	waiting := q.Stats.Depth()
	switch broker := q.Report.Broker; {
	case deleted:
		waiting = model.Some[int64](0)
	case q.Profile.Type == model.Stream:
		return nil, "A stream keeps the messages that were read, and removes messages only by its retention."
	case q.Report.Plugin.InUse && !broker.Version.AtLeast(4, 0):
		return nil, "Before RabbitMQ 4, the Prometheus plugin forgets the counts of a channel that closes."
	case q.HasAccount():
	case !q.Report.Plugin.InUse && (broker.StatsOff || broker.RatesOff):
		return nil, "The broker's message statistics are off, and its Prometheus plugin is not in use."
	default:
		return nil, "The broker reports no counters for this queue now."
	}
	a := &Account{
		Since: time.UnixMilli(q.Account.Since).UTC(), Completed: q.Account.Completed, DeadLettered: q.Account.DeadLettered,
		Lost: q.Account.Lost(), LostByCause: map[model.LossCause]int64{}, Waiting: waiting,
		In:         model.Count{Value: q.Account.Left() + waiting.Value, Known: waiting.Known},
		Incomplete: q.Unknown.Has(model.MessagesLost),
	}
	if losses := q.Account.Losses; losses != nil {
		maps.Copy(a.LostByCause, losses.Totals)
		a.Discarded, a.Unexplained = losses.Discarded, losses.Unexplained
	}
	return a, ""
}

// recentLosses returns a queue's losses of the last day, newest first.
func (v *View) recentLosses(q *model.QueueReport) []RecentLoss {
	recent := []RecentLoss{}
	if q.Account.Losses == nil {
		return recent
	}
	for _, l := range q.Account.Losses.Recent {
		if v.Now.Sub(l.To) <= window.Retention {
			recent = append(recent, RecentLoss{l, q.Profile.Contract.IntendsLoss(l)})
		}
	}
	slices.SortStableFunc(recent, func(a, b RecentLoss) int { return b.To.Compare(a.To) })
	return recent
}
