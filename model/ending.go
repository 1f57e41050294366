package model

import (
	"cmp"
	"slices"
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
