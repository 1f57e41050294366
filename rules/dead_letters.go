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
	if !q.Contract.MaxDeadLetters.On() || q.Role == model.StreamRole {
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
		// Without a tap, the DLQ's own incident opened before the source was known.
		case dlq.Tap != nil || dlq.Contract.Owner != q.Contract.Owner || differInRate(q, dlq):
			v = v.and(inSharedQueue(q, dlq))
		}
	}
	return v
}

// differInRate reports whether a rate or a share keeps the limit of a shared DLQ from standing for that of q.
func differInRate(q, dlq *window.Queue) bool {
	own, shared := q.Contract.MaxDeadLetters, dlq.Contract.MaxDeadLetters
	return own != shared && (own.OfArrivals() || shared.OfArrivals())
}

func inDeadLetterQueue(q *window.Queue) verdict {
	if q.HoldsMessages() {
		return clearlyHealthy
	}
	d, deaths := q.DeadLetters(), q.DeathsBySource()
	if q.Contract.MaxDeadLetters.OfArrivals() {
		return deadLetterRate(q, q, deaths)
	}
	count, limit := max(d.Depth, d.Drained, d.Tapped), q.Contract.MaxDeadLetters.Count.Value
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
func inSharedQueue(q, dlq *window.Queue) verdict {
	var deaths []model.Deaths
	for _, d := range dlq.DeathsBySource() {
		if d.Source == q.ID.Name && d.Count > 0 {
			deaths = append(deaths, d)
		}
	}
	if q.Contract.MaxDeadLetters.OfArrivals() {
		return deadLetterRate(q, dlq, deaths)
	}
	d := dlq.DeadLetters()
	count := min(window.CountDeaths(deaths), max(d.Depth, d.Drained, d.Tapped))
	if count <= q.Contract.MaxDeadLetters.Count.Value {
		return verdict{unknown: !d.Known && len(deaths) > 0, certain: !d.Draining || len(deaths) == 0}
	}
	v := deadLetterBreach(q, dlq, count, " reached "+dlq.ID.Name, deaths)
	for _, d := range deaths {
		if !d.Since.IsZero() && q.Contract.MaxDeadLetters.Count.Value == 0 {
			v.breaches[0].LastedFor(q.Window.Now, q.Window.Since(d.Since))
		}
	}
	return v
}

// heldDeadLetters reports the dead letters that an at-least-once quorum queue cannot deliver.
func heldDeadLetters(q *window.Queue) verdict {
	held, limit := q.Stats.HeldDeadLetters, q.Contract.MaxDeadLetters.Count.Value
	if held.Value > 0 {
		limit = window.AllowedDeadLetters(q.Contract.MaxDeadLetters, q.Flow(window.Recent).Completed)
	}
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

const anyDeathCause = "A consumer rejected them, or they expired, overflowed or reached the delivery limit."

// deadLetterFinding starts a finding about dead letters in dlq, under the contract of q.
func deadLetterFinding(q, dlq *window.Queue, count, limit int64) model.Finding {
	f := countFinding(q, model.DeadLetters, count, limit)
	f.Queue, f.For, f.LastArrival = dlq.ID.Name, 0, dlq.DeadLetters().LastArrival
	f.Cause = anyDeathCause
	f.Fix = "See why they failed, fix that, then send them back with thumper dlq replay."
	server := ""
	if tools := q.Window.Cluster.Tools; tools.Server != "" {
		server = " --server " + display.ShellQuote(tools.Server)
	}
	f.Actions = q.Window.Cluster.Tools.Username != ""
	if f.Actions {
		f.Fix = display.DeadLettersAdvice
	}
	f.Command = fmt.Sprintf("thumper dlq inspect%s --cluster %s --vhost %s -- %s", server,
		display.ShellQuote(q.Window.Cluster.Name), display.ShellQuote(dlq.ID.Vhost), display.ShellQuote(dlq.ID.Name))
	return f
}

// deadLetterBreach reports more dead letters in dlq than the count in the contract of q.
func deadLetterBreach(q, dlq *window.Queue, count int64, where string, deaths []model.Deaths) verdict {
	f := deadLetterFinding(q, dlq, count, q.Contract.MaxDeadLetters.Count.Value)
	if dlq.Stats.Depth().Value > 0 {
		f.Trend = dlq.Trend(f.Value, depthOf)
	} else if dlq.DeadLetters().Draining {
		f.To = f.LastArrival
	}
	f.Summary = display.Plural(count, "dead letter") + where
	if window.CountDeaths(deaths) > 0 {
		list, cause, ids := describeDeaths(deaths)
		f.Summary, f.Cause, f.MessageIDs = f.Summary+": "+list, cause, ids
	}
	if q == dlq {
		explainUnroutable(&f, dlq, deaths)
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

// describeDeaths returns "14 from orders, rejected; 2 expired", the likely cause, and a few message IDs.
func describeDeaths(deaths []model.Deaths) (list, cause string, ids []string) {
	deaths = slices.DeleteFunc(slices.Clone(deaths), func(d model.Deaths) bool { return d.Count == 0 })
	slices.SortStableFunc(deaths, func(a, b model.Deaths) int { return cmp.Compare(b.Count, a.Count) })
	var parts []string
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
	cause = cmp.Or(deathReasons[deaths[0].Reason].cause, anyDeathCause)
	return strings.Join(parts, "; "), cause, ids[:min(len(ids), shortList)]
}
