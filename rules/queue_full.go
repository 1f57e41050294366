package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// nearlyFull is the share of a limit that counts as near it.
const nearlyFull = 0.9

// queueFull reports a queue at or near a length limit, where the broker drops or refuses messages.
func queueFull(q *queue) verdict {
	if q.Role == model.StreamRole || q.bestEffort() || q.HoldsMessages() {
		return ok
	}
	byCount := q.nearLimit(q.ready(), q.Effective.MaxLength, model.Messages)
	if len(byCount.breaches) > 0 {
		return byCount
	}
	return byCount.and(q.nearLimit(q.stats.ReadyBytes, q.Effective.MaxLengthBytes, model.Bytes))
}

func (q *queue) nearLimit(value, limit model.Count, unit model.Unit) verdict {
	switch {
	case limit.Value <= 0:
		return ok
	case float64(value.Value) < nearlyFull*float64(limit.Value):
		return verdict{unknown: !value.Known}
	}
	f := q.finding(model.QueueFull)
	f.Value, f.Limit, f.Unit = float64(value.Value), model.Some(float64(limit.Value)), unit
	if unit == model.Messages {
		f.Trend = q.trend(f.Value, readyOf)
	}
	outcome := "drops the oldest"
	switch {
	case q.refuses():
		outcome = "refuses new ones"
	case q.Effective.DeadLetterExchange.Known:
		outcome = "dead-letters the oldest"
	}
	f.Summary = fmt.Sprintf("%s ready, of at most %s; at the limit the broker %s", display.Value(unit, f.Value), display.Value(unit, f.Limit.Value), outcome)
	f.Cause, f.Fix = q.whyBehind()
	if !q.worked() {
		f.Cause, f.Fix = "It gets more than it was sized for.", "Empty it, or raise its length limit."
	}
	return breach(f)
}

// refuses reports whether the queue turns publishes away when it is full.
func (q *queue) refuses() bool {
	s := q.Effective
	return (s.MaxLength.Known || s.MaxLengthBytes.Known) && (s.Overflow == "reject-publish" || s.Overflow == "reject-publish-dlx")
}
