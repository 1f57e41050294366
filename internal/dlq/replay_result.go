package dlq

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Why is the reason that a message stayed.
type Why string

// The reasons to stay. All but Filtered are failures.
const (
	Filtered      Why = "not picked by the filters"
	UnknownOrigin Why = "unknown origin"
	TooOften      Why = "replayed too often"
	TooManyQueues Why = "too many queues for one replay"
	Missing       Why = "the queue is gone"
	Full          Why = "the queue is full"
	Rejected      Why = "the queue refused it"
	Forbidden     Why = "no write permission on the queue"
	Exclusive     Why = "the queue is exclusive to another connection"
	RejectedToDLX Why = "the queue refused it, and dead-lettered the copy"
	FailedHere    Why = "it failed in this queue"
	Unsafe        Why = "the queue could drop it"
	TooLarge      Why = "larger than the queue's limit in bytes"
	Unpublishable Why = "it cannot be published"
	NotSeenYet    Why = "the queue's settings are not known yet"
)

// Tally counts messages with one fate: moved to Queue, or left for a reason.
type Tally struct {
	Queue string `json:"queue,omitempty"`
	Why   Why    `json:"why,omitempty"`
	Count int    `json:"count"`
	// MessageIDs are the first few.
	MessageIDs []string `json:"message_ids"`
}

// Replayed is what a replay did, or in a dry run would do.
type Replayed struct {
	Outcome
	DryRun bool `json:"dry_run"`
	// From is the file that was replayed, if any.
	From     string   `json:"from,omitempty"`
	Replayed int      `json:"replayed"`
	Targets  []*Tally `json:"targets"`
	Left     []*Tally `json:"left"`
	// Risks explain the messages that were left as Unsafe.
	Risks []*DropRisk `json:"risks,omitempty"`
	// Stopped says why it ended early.
	Stopped string `json:"stopped,omitempty"`
	// BrokeOff means that an error ended it, so Remaining is not known.
	BrokeOff bool `json:"broke_off,omitempty"`
	// Record is where the caller kept the record.
	Record string `json:"record,omitempty"`
}

// Failed reports whether something that should have moved did not.
func (r *Replayed) Failed() bool {
	stayed := slices.ContainsFunc(r.Left, func(t *Tally) bool { return t.Why != Filtered })
	return r.Outcome.Failed() || len(r.Risks) > 0 || r.Stopped != "" || stayed && !r.DryRun
}

type fate struct {
	queue string
	why   Why
}

func (r *replayer) count(f fate, m *takenMessage) {
	t := r.tallies[f]
	if t == nil {
		t = &Tally{Queue: f.queue, Why: f.why, MessageIDs: []string{}}
		r.tallies[f] = t
	}
	t.Count++
	if m.MessageId != "" && len(t.MessageIDs) < exampleIDs {
		t.MessageIDs = append(t.MessageIDs, m.MessageId)
	}
}

func (r *replayer) sum() {
	for _, t := range slices.SortedFunc(maps.Values(r.tallies), func(a, b *Tally) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Queue, b.Queue), cmp.Compare(a.Why, b.Why))
	}) {
		if t.Why != "" {
			r.result.Left = append(r.result.Left, t)
			continue
		}
		r.result.Targets = append(r.result.Targets, t)
		r.result.Replayed += t.Count
	}
}
