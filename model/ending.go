package model

import (
	"cmp"
	"slices"
	"time"
)

// Ending is how a finding or an incident ended.
type Ending string

// The endings.
const (
	// Recovered means that the work was done, or that the condition cleared.
	Recovered Ending = "recovered"
	// Replayed means that thumper dlq replay sent the dead letters back.
	Replayed Ending = "replayed"
	// Unwatched means that the config no longer watches the subject, or no longer has the limit.
	Unwatched Ending = "unwatched"
	Deleted   Ending = "deleted"
	// Discarded means that somebody removed the dead letters on purpose.
	Discarded Ending = "discarded"
	// Lost means that messages left unfinished, and reached no other queue.
	Lost Ending = "lost"
)

// Endings lists all endings, from the best to the worst.
var Endings = []Ending{Recovered, Replayed, Unwatched, Deleted, Discarded, Lost}

// Rank is higher for a worse ending. It is -1 for none.
func (e Ending) Rank() int { return slices.Index(Endings, e) }

// Outcome is an ending, with the messages that it is about.
type Outcome struct {
	Ending Ending `json:"ending,omitempty"`
	// MessageCount is how many messages were lost, discarded or replayed. It is a lower bound.
	MessageCount int64 `json:"message_count,omitempty"`
	// LossCauses divides the count of a Lost ending by cause. The map is shared, and never changed.
	LossCauses map[LossCause]int64 `json:"loss_causes,omitempty"`
}

// Causes lists the causes of the loss, the largest first.
func (o Outcome) Causes() []LossCause {
	causes := slices.DeleteFunc(slices.Clone(LossCauses), func(c LossCause) bool { return o.LossCauses[c] == 0 })
	slices.SortStableFunc(causes, func(a, b LossCause) int { return cmp.Compare(o.LossCauses[b], o.LossCauses[a]) })
	return causes
}

// Worse returns the outcome with the worse ending or, for the same ending, with more messages.
func (o Outcome) Worse(other Outcome) Outcome {
	if cmp.Or(other.Ending.Rank()-o.Ending.Rank(), cmp.Compare(other.MessageCount, o.MessageCount)) > 0 {
		return other
	}
	return o
}

// OwnLoss is the loss that a finding of messages-lost reports. It is empty for any other rule.
func (f *TrackedFinding) OwnLoss() Outcome {
	if f.Rule != MessagesLost {
		return Outcome{}
	}
	count := int64(max(f.Peak, f.Value))
	return Outcome{Ending: Lost, MessageCount: count, LossCauses: map[LossCause]int64{LossCause(f.Part): count}}
}

// End ends the finding. One that reports a loss always ends as Lost.
func (f *TrackedFinding) End(at time.Time, outcome Outcome) {
	if !f.Clearing && !f.Unknown && f.Rule != MessagesLost { // it was in breach until now
		f.LastSeen = at
	}
	f.Summary, f.PeakSummary = cmp.Or(f.PeakSummary, f.Summary), ""
	f.Ended, f.Clearing, f.Unknown, f.Outcome = at, false, false, f.OwnLoss().Worse(outcome)
}

// OutcomeOf is the outcome of an incident with these findings: the worst ending, with all messages that ended so.
// Findings of different rules on one queue are about the same messages, so only the highest of their counts is used.
func OutcomeOf(findings []TrackedFinding) Outcome {
	outcome := Outcome{Ending: Recovered}
	for i := range findings {
		outcome = outcome.Worse(Outcome{Ending: findings[i].Ending})
	}
	type group struct {
		queue string
		cause LossCause
	}
	type part struct {
		group
		rule Rule
	}
	sums, highest := map[part]int64{}, map[group]int64{}
	add := func(f *TrackedFinding, cause LossCause, n int64) {
		p := part{group{f.Queue, cause}, f.Rule}
		sums[p] += n
		highest[p.group] = max(highest[p.group], sums[p])
	}
	for i := range findings {
		switch f := &findings[i]; {
		case f.Ending != outcome.Ending:
		case f.Ending == Lost:
			for cause, n := range f.LossCauses {
				add(f, cause, n)
			}
		default:
			add(f, "", f.MessageCount)
		}
	}
	if outcome.Ending == Lost {
		outcome.LossCauses = map[LossCause]int64{}
	}
	for g, n := range highest {
		outcome.MessageCount += n
		if outcome.Ending == Lost {
			outcome.LossCauses[g.cause] += n
		}
	}
	return outcome
}
