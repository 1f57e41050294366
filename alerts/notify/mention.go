package notify

import (
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// mentionPeriod is the shortest time between two mentions about the same failure.
const mentionPeriod = 10 * time.Minute

var (
	// failures group the rules that one failure tends to breach. Any other rule is a failure of its own.
	failures = []model.RuleSet{
		model.Rules(model.NoConsumers, model.Stalled, model.RedeliveryLoop),
		model.Rules(model.DeadLetters, model.MessagesLost, model.RedeliveryLoop, model.RetryStorm,
			model.ConsumerErrors, model.Retries),
		model.Rules(model.LinkDown, model.NoConsumers),
		model.Rules(model.LinkDown, model.BindingLost, model.Unroutable, model.SilentPublisher),
	}
	// effects can follow from any failure.
	effects = model.Rules(model.Backlog, model.Unacked, model.Wait, model.FallingBehind, model.StreamLag, model.QueueFull)
)

// mention is a delivery's latest mention.
type mention struct {
	At time.Time `json:"at"`
	// Rules were breached then, or at the mentions shortly before it.
	Rules ruleNames `json:"rules,omitzero"`
	// Uncertain means that its post may not have arrived, and no later one has.
	Uncertain bool `json:"uncertain,omitempty"`
	// Owed means that a later post had to go without its mention. A reminder has it, once that is allowed.
	Owed bool `json:"owed,omitempty"`
}

// next returns the mention of a post that has started.
func (last mention) next(now time.Time, rules ruleNames) mention {
	if !clock.Elapsed(now, last.At, mentionPeriod) {
		rules.RuleSet |= last.Rules.RuleSet
	}
	return mention{At: now, Rules: rules, Uncertain: true}
}

// differentFailure reports whether a critical rule is breached that the known rules do not explain.
func differentFailure(known model.RuleSet, is *facts) bool {
	added := is.Critical.RuleSet &^ known
	if is.Rules.Has(model.DeadLetters) && !is.Active.Has(model.DeadLetters) {
		known &^= model.Rules(model.DeadLetters) // old dead letters explain nothing
	}
	if known != 0 {
		added &^= effects
	}
	for _, failure := range failures {
		if failure&known != 0 {
			added &^= failure
		}
	}
	return added != 0
}

// mentions reports whether a post of this kind mentions on-call. It changes nothing.
func (d *delivery) mentions(now time.Time, kind Kind) bool {
	is, was, last := &d.Current, &d.Sent, d.Mention
	known := was.Rules.RuleSet | last.Rules.RuleSet
	// One fault breaches its rules one after another. After an acknowledgement, nobody may be looking any more.
	if was.Acknowledged == 0 {
		known |= is.Initial.RuleSet
	}
	switch {
	case !d.urgent() || d.recipient.traits.Stateful:
		return false
	case kind == RuleAdded && !differentFailure(was.Rules.RuleSet, is):
		return false
	case kind == Acknowledged || kind == Standing:
		return false
	case differentFailure(known, is):
		return true
	case last.Uncertain && kind != Reminder, kind == Worsened && was.onlyContinues(now, is):
		return false
	}
	return kind == Worsened && was.severityRose(is) || clock.Elapsed(now, last.At, mentionPeriod)
}

// onlyContinues reports whether a count has grown at about its old rate. Reminders already mention on-call for that,
// until someone acknowledges it.
func (was *sent) onlyContinues(now time.Time, is *facts) bool {
	longer := now.Sub(was.AlertedAt).Seconds() / (was.RemindedAt.Sub(was.AlertedAt) + burstLength).Seconds()
	steady := func(from, to tally) bool {
		return to.Bursts == from.Bursts && to.Count < growthFactor*longer*max(from.Count, 1)
	}
	return is.Acknowledged == 0 && !was.severityRose(is) &&
		steady(was.DeadLetters, is.DeadLetters) && steady(was.Lost, is.Lost)
}
