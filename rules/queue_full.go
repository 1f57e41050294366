package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// nearShare is the share of a limit from which a value counts as near it.
const nearShare = 0.9

func nearLimit(value, limit int64) bool {
	return limit > 0 && float64(value) >= nearShare*float64(limit)
}

// queueFull reports a queue at or near a length limit, where the broker drops or refuses messages.
func queueFull(q *window.Queue) verdict {
	if q.Role == model.StreamRole || q.BestEffort() || q.HoldsMessages() {
		return healthy
	}
	length := q.Ready()
	length.Value += q.Stats.Delayed.Value
	byCount := fullBy(q, model.Messages, length, q.Effective.MaxLength.Value)
	if len(byCount.breaches) > 0 {
		return byCount
	}
	return byCount.and(fullBy(q, model.Bytes, q.Stats.ReadyBytes, q.Effective.MaxLengthBytes.Value))
}

func fullBy(q *window.Queue, unit model.Unit, value model.Count, limit int64) verdict {
	if !nearLimit(value.Value, limit) {
		return healthyIf(value.Known || limit <= 0)
	}
	f := countFinding(q, model.QueueFull, value.Value, limit)
	f.Unit = unit
	if unit == model.Messages && q.Stats.Delayed.Value == 0 {
		f.Trend = q.Trend(f.Value, readyOf)
	}
	outcome := "drops the oldest"
	if q.RejectsWhenFull() {
		outcome = "refuses new ones"
	} else if q.Effective.DeadLetterExchange.Known {
		outcome = "dead-letters the oldest"
	}
	state := "ready"
	if q.Stats.Delayed.Value > 0 {
		state = "ready or in delayed retry"
	}
	f.Summary = fmt.Sprintf("%s %s, of at most %s; at the limit the broker %s",
		display.Value(unit, f.Value), state, display.Value(unit, f.Limit.Value), outcome)
	f.Cause, f.Fix = "It gets more messages than its limit allows.", "Empty it, or raise its length limit."
	if q.MustBeConsumed() {
		f.Cause, f.Fix = explainBacklog(q)
	}
	return breach(f)
}
