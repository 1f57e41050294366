package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// heldFor is how long dead letters must be held before that fires. Each one is held for a moment on its way.
const heldFor = 30 * time.Second

// deadLetters reports failed messages: in a DLQ, passing through one, or held because there is no route.
func deadLetters(q *window.Queue) verdict {
	if !q.Contract.MaxDeadLetters.Known || q.Role == model.StreamRole {
		return clearlyHealthy
	}
	v := heldDeadLetters(q)
	v.certain = true
	if q.Role == model.DeadLetterRole {
		return v.and(inDeadLetterQueue(q))
	}
	for _, id := range q.DeadLetterQueues {
		switch dlq := q.Window.Queue(id); {
		case dlq == nil || dlq.Group == q.Group || dlq.HoldsMessages():
		case dlq.Tap != nil:
			v = v.and(inSharedQueue(q, dlq, dlq.Tap.Deaths))
		case dlq.Contract.Owner != q.Contract.Owner: // the DLQ's own incident opened before the source was known
			v = v.and(inSharedQueue(q, dlq, dlq.Sources()))
		}
	}
	return v
}

func inDeadLetterQueue(q *window.Queue) verdict {
	if q.HoldsMessages() {
		return clearlyHealthy
	}
	d := q.DeadLetters()
	count, limit := max(d.Depth, d.Drained, d.Tapped), q.Contract.MaxDeadLetters.Value
	deaths := q.Sources()
	if q.Tap != nil {
		deaths = q.Tap.Deaths
	}
	if q.Tap != nil && count > limit && len(q.SourceQueues) > 1 && len(deaths) > 0 { // each owner hears of its share
		deaths = slices.DeleteFunc(slices.Clone(deaths), func(d model.Deaths) bool { return q.OtherSource(d) != nil })
		count, d.Drained = q.Untapped()+window.CountDeaths(deaths), 0
	}
	if count <= limit {
		return verdict{unknown: !d.Known, certain: !d.Draining}
	}
	where := " reached " + q.ID.Name
	if d.Drained > d.Depth {
		where += " in the last " + display.Duration(window.Recent) + ", and a consumer is taking them"
	} else if d.Depth >= count {
		where = " in " + q.ID.Name
	}
	return deadLetterBreach(q, q, count, where, deaths)
}

// inSharedQueue reports a work queue's share of a DLQ that other queues use too.
func inSharedQueue(q, dlq *window.Queue, all []model.Deaths) verdict {
	var deaths []model.Deaths
	for _, d := range all {
		if d.Source == q.ID.Name && d.Count > 0 {
			deaths = append(deaths, d)
		}
	}
	d := dlq.DeadLetters()
	count := min(window.CountDeaths(deaths), max(d.Depth, d.Drained, d.Tapped))
	if count <= q.Contract.MaxDeadLetters.Value {
		return verdict{unknown: !d.Known && len(deaths) > 0, certain: !d.Draining || len(deaths) == 0}
	}
	return deadLetterBreach(q, dlq, count, " reached "+dlq.ID.Name, deaths)
}

// heldDeadLetters reports the dead letters that an at-least-once quorum queue cannot deliver.
func heldDeadLetters(q *window.Queue) verdict {
	held, limit := q.Stats.HeldDeadLetters, q.Contract.MaxDeadLetters.Value
	if held.Value <= limit {
		return healthyIf(held.Known || q.Type != model.Quorum || q.Effective.DeadLetterStrategy != "at-least-once")
	}
	f := countFinding(q, model.DeadLetters, held.Value, limit)
	f.Part, f.For = "held", heldFor
	f.Summary = display.Plural(held.Value, "dead letter") + " held in " + q.ID.Name + ", waiting for a route"
	f.Cause = "The dead-letter exchange is missing, no binding matches, or the target queue refuses them."
	f.Fix = "Fix the dead-letter path; thumper check shows it. The broker then delivers them."
	return breach(f)
}

// deadLetterBreach reports dead letters in dlq under the contract of q.
func deadLetterBreach(q, dlq *window.Queue, count int64, where string, deaths []model.Deaths) verdict {
	f := countFinding(q, model.DeadLetters, count, q.Contract.MaxDeadLetters.Value)
	f.Queue, f.For, f.LastArrival = dlq.ID.Name, 0, dlq.DeadLetters().LastArrival
	if dlq.Stats.Depth().Value > 0 {
		f.Trend = dlq.Trend(f.Value, depthOf)
	} else if dlq.DeadLetters().Draining {
		f.To = f.LastArrival
	}
	f.Summary = display.Plural(count, "dead letter") + where
	f.Cause = "A consumer rejected them, or they expired, overflowed or reached the delivery limit."
	f.Fix = "See why they failed, fix that, then send them back with thumper dlq replay."
	f.Command = fmt.Sprintf("thumper dlq inspect --cluster %s --vhost %s -- %s",
		display.ShellQuote(q.Window.Cluster.Name), display.ShellQuote(dlq.ID.Vhost), display.ShellQuote(dlq.ID.Name))
	if window.CountDeaths(deaths) > 0 {
		explainDeaths(&f, deaths)
	}
	source := q
	if q == dlq && len(q.SourceQueues) == 1 {
		source = cmp.Or(q.Window.Queue(q.SourceQueues[0]), q)
	}
	if source != dlq {
		f.Summary += failingShare(source)
	}
	return verdict{breaches: []model.Finding{f}, certain: true} // a longer lookback could only raise the count
}

// deathReasons has the words for each of the broker's reasons.
var deathReasons = map[string]struct{ phrase, cause string }{
	"rejected":       {"rejected", "A consumer rejected them."},
	"expired":        {"expired", "They expired before a consumer took them."},
	"maxlen":         {"over the length limit", "The queue was full, so it removed them."},
	"delivery_limit": {"over the delivery limit", "Consumers requeued them until they reached the delivery limit."},
	"unknown":        {"for an unknown reason", ""},
}

// explainDeaths adds "14 from orders, rejected; 2 expired" and a few message IDs.
func explainDeaths(f *model.Finding, deaths []model.Deaths) {
	deaths = slices.DeleteFunc(slices.Clone(deaths), func(d model.Deaths) bool { return d.Count == 0 })
	slices.SortStableFunc(deaths, func(a, b model.Deaths) int { return cmp.Compare(b.Count, a.Count) })
	var parts, ids []string
	for i, d := range deaths[:min(len(deaths), longList)] {
		part := number(d.Count) + " "
		if d.Source != "" && (i == 0 || d.Source != deaths[i-1].Source) {
			part += "from " + d.Source + ", "
		}
		parts = append(parts, part+cmp.Or(deathReasons[d.Reason].phrase, d.Reason))
		ids = append(ids, d.MessageIDs...)
	}
	if rest := window.CountDeaths(deaths[len(parts):]); rest > 0 {
		parts = append(parts, number(rest)+" more")
	}
	f.Summary += ": " + strings.Join(parts, "; ")
	f.Cause = cmp.Or(deathReasons[deaths[0].Reason].cause, f.Cause)
	if len(ids) > 0 {
		f.Cause += " Message IDs: " + strings.Join(ids[:min(len(ids), shortList)], ", ") + "."
	}
}
