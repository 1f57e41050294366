package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// A limit may be unjudged for unjudgedFactor times the defaults' `for`, and for at most maxUnjudged.
	unjudgedFactor = 10
	maxUnjudged    = 5 * time.Minute
)

// unjudged picks the limits that someone must be notified about, from the rules that were unknown for the queue.
func unjudged(q *window.Queue, unknown model.RuleSet) model.RuleSet {
	c, countersOff := q.Contract, q.Window.CountersOff()
	if !q.HasContract && !countersOff || c.Disable.Has(model.Blind) || q.Stats.Down() || q.InMinority() {
		return 0 // queue-down reports a queue that is down
	}
	if q.UnexplainedOnce() {
		unknown &^= model.Rules(model.MessagesLost)
	}
	// An empty queue needs no counters, but its next backlog will.
	if countersOff && q.MustBeConsumed() && c.MaxProcessing > 0 {
		unknown |= model.Rules(model.Stalled)
	}
	if countersOff && q.MustBeConsumed() && c.MaxWait > 0 {
		unknown |= model.Rules(model.Wait)
	}
	return unknown & limitRules &^ c.Disable
}

var gapProblems = map[window.GapCause]model.Problem{
	window.ClusterUnseen: {Reason: "the cluster cannot be seen", Fix: "The default owner has been notified."},
	window.RatesOff:      window.RatesProblem,
	window.NoNumbers: {
		Reason: "the broker reports no numbers for them",
		Fix:    "Look at the queue in the management UI, and at the log of its node.",
	},
	window.UncountedConsumers: {
		Reason: "the broker does not count what their clients do, as with AMQP 1.0",
		Fix:    "Give the queues a max_ready, which needs only the depth, and a dead-letter queue.",
	},
	window.UnexplainedRemovals: {
		Reason: "messages leave without a counted ack, and may be lost or taken by a client that the counters miss",
		Fix: "Enable the broker's Prometheus plugin, which counts more on RabbitMQ 4. " +
			"Or add a dead-letter queue, which keeps the messages that expire or are rejected.",
	},
	window.OldPlugin: {
		Reason: "before RabbitMQ 4, the Prometheus plugin forgets the counts of a channel that closes",
		Fix:    "Upgrade the broker, or turn its management statistics on.",
	},
	window.NoStreamConsumers: {
		Reason: "they have a max_lag, and no consumer whose lag could be measured",
		Fix:    "Start the consumers. If they run only now and then, set on_demand.",
	},
	window.ConsumersWithoutLag: {
		Reason: "the broker reports a lag only for consumers that use the stream protocol",
		Fix: "Use a stream client. AMQP 0-9-1 consumers are judged by their acks, " +
			"if the contract has no max_lag and each has a channel of its own; " +
			"with statistics off, one may be seen only after its first message.",
	},
	window.HiddenArrivals: {
		Reason: "max_dead_letters is a rate or a share, and the broker's numbers do not show the arrivals or the traffic",
		Fix: "Set tap: true if the dead-letter queue is shared, is full or has a TTL. " +
			"If the broker does not count the work queue's consumers, use a rate and not a share.",
	},
	window.Priorities: {
		Reason: "they have priorities and have not been seen empty within max_wait, " +
			"so a message of a low priority may have waited for longer",
		Fix: "Add consumers so that the queue becomes empty now and then, or use one queue for each priority.",
	},
	window.OtherGap: {
		Reason: "their data is too old or incomplete",
		Fix:    "Look at the Sources page. If sweeps are further apart than a limit, raise the limit or watch fewer vhosts.",
	},
}

// unjudgedLimits reports limits that have not been judged for a long time: once for each
// cause to the default owner, and once to each other owner whose queues it concerns.
func unjudgedLimits(w *window.Window) verdict {
	v := verdict{certain: len(w.Gaps) == 0}
	totals := map[window.GapCause]window.Gap{}
	for key, gap := range w.Gaps {
		allowed := min(unjudgedFactor*w.Contracts.Defaults.For, maxUnjudged)
		if key.Cause == window.OtherGap || key.Cause == window.Priorities ||
			key.Cause == window.UncountedConsumers && gap.Rules == model.Rules(model.Wait) {
			allowed += gap.Longest.Contract.MaxWait // the age of a backlog that was there first is unknown for this long
		}
		if w.Since(gap.Longest.UnjudgedSince) < allowed {
			continue
		}
		if key.Owner != w.Contracts.Defaults.Owner {
			v.breaches = append(v.breaches, gapFinding(w, key, gap))
		}
		total := totals[key.Cause]
		total.Queues, total.Rules = total.Queues+gap.Queues, total.Rules|gap.Rules
		total.Notifies = total.Notifies || gap.Notifies
		if total.Longest == nil || gap.Longest.ID.Compare(total.Longest.ID) < 0 {
			total.Longest = gap.Longest
		}
		totals[key.Cause] = total
	}
	delete(totals, window.ClusterUnseen) // clusterBlind reports it
	for cause, total := range totals {
		key := window.GapKey{Cause: cause, Owner: w.Contracts.Defaults.Owner}
		v.breaches = append(v.breaches, gapFinding(w, key, total))
	}
	return v
}

func gapFinding(w *window.Window, key window.GapKey, gap window.Gap) model.Finding {
	f, problem := w.Finding(model.Blind), gapProblems[key.Cause]
	switch key.Cause {
	case window.StatisticsOff:
		problem = w.StatisticsProblem()
	case window.LagUnread:
		cause := w.Snapshot.LagProblem
		problem = model.Problem{Reason: "their lag cannot be read: " + cause.Reason, Fix: cause.Fix + "."}
	}
	f.Part, f.Owner, f.For, f.NotifyOff = string(key.Cause), key.Owner, 0, !gap.Notifies
	f.Summary = fmt.Sprintf("Thumper cannot judge %s on %s, such as %s: %s", display.SomeOf(gap.Rules.Names(), longList),
		display.Plural(gap.Queues, "queue"), gap.Longest.ID.Name, problem.Reason)
	f.Cause = "Until it can, a failure of these queues may go unreported."
	f.Fix = problem.Fix + " To accept the gap, list these rules under disable in the contract."
	return f
}
