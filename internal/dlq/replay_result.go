package dlq

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// LeftReason is the reason that a message stayed.
type LeftReason string

// The reasons to stay. All but the first four are failures.
const (
	Filtered      LeftReason = "not picked by the filters"
	OtherOwner    LeftReason = "of another owner, or of unknown origin"
	NotPreviewed  LeftReason = "not in the preview"
	AlreadySent   LeftReason = "sent by an earlier run"
	NotOwned      LeftReason = "the queue is gone, or belongs to another owner"
	UnknownOrigin LeftReason = "unknown origin"
	TooOften      LeftReason = "replayed too often"
	TooManyQueues LeftReason = "too many queues for one replay"
	Missing       LeftReason = "the queue is gone"
	Full          LeftReason = "the queue is full"
	Rejected      LeftReason = "the queue refused it"
	Forbidden     LeftReason = "no write permission on the queue"
	Exclusive     LeftReason = "the queue is exclusive to another connection"
	RejectedToDLX LeftReason = "the queue refused it, and dead-lettered the copy"
	FailedHere    LeftReason = "it failed in this queue"
	Unsafe        LeftReason = "the queue could drop it"
	TooLarge      LeftReason = "larger than the queue's limit in bytes"
	Unpublishable LeftReason = "it cannot be published"
	NotSeenYet    LeftReason = "the queue's settings are not known yet"
)

// Failure reports whether a message that stayed for this reason should have moved.
func (why LeftReason) Failure() bool {
	return why != Filtered && why != OtherOwner && why != NotPreviewed && why != AlreadySent
}

// MessageCount counts messages with the same result: moved to Queue, or left for a reason.
type MessageCount struct {
	Queue string     `json:"queue,omitempty"`
	Why   LeftReason `json:"why,omitempty"`
	Count int        `json:"count"`
	// MessageIDs are the first few.
	MessageIDs []string `json:"message_ids"`
}

// Replayed is what a replay did, or in a dry run would do.
type Replayed struct {
	Outcome
	DryRun bool `json:"dry_run"`
	// From is the file that was replayed, if any.
	From     string          `json:"from,omitempty"`
	Replayed int             `json:"replayed"`
	Targets  []*MessageCount `json:"targets"`
	Left     []*MessageCount `json:"left"`
	// Risks explain the messages that were left as Unsafe.
	Risks []*DropRisk `json:"risks,omitempty"`
	// Stopped says why it ended early.
	Stopped string `json:"stopped,omitempty"`
	// BrokeOff means that an error ended it, so Remaining is not known.
	BrokeOff bool `json:"broke_off,omitempty"`
	// Record is where the caller kept the record.
	Record  string   `json:"record,omitempty"`
	Preview *Preview `json:"preview,omitempty"`
}

// Failed reports whether something that should have moved did not.
func (r *Replayed) Failed() bool {
	stayed := slices.ContainsFunc(r.Left, func(t *MessageCount) bool { return t.Why.Failure() })
	return r.Outcome.Failed() || len(r.Risks) > 0 || r.Stopped != "" || stayed && !r.DryRun
}

type disposition struct {
	queue string
	why   LeftReason
}

func (r *replayer) count(f disposition, m *takenMessage) {
	t := r.counts[f]
	if t == nil {
		t = &MessageCount{Queue: f.queue, Why: f.why, MessageIDs: []string{}}
		r.counts[f] = t
	}
	t.Count++
	if m.MessageId != "" && len(t.MessageIDs) < exampleIDs && f.why != OtherOwner {
		t.MessageIDs = append(t.MessageIDs, m.MessageId)
	}
}

func (r *replayer) sum() {
	for _, t := range slices.SortedFunc(maps.Values(r.counts), func(a, b *MessageCount) int {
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
