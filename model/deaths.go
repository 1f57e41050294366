package model

import (
	"slices"
	"time"
)

const (
	// MaxDeathCounts bounds a list of Deaths, because a source is text from a message's header.
	MaxDeathCounts = 2000
	// MaxMessageIDs is how many message IDs are kept for each source and reason.
	MaxMessageIDs = 3
)

// AddTo adds d to the entry of counts with the same source and reason, or to a new entry, and returns the list.
// Once the list is full, a new source counts as unknown.
func (d Deaths) AddTo(counts []Deaths) []Deaths {
	i := slices.IndexFunc(counts, func(c Deaths) bool { return c.Source == d.Source && c.Reason == d.Reason })
	if i < 0 && len(counts) >= MaxDeathCounts && d.Source != "" {
		d.Source = ""
		return d.AddTo(counts)
	}
	if i < 0 {
		i, counts = len(counts), append(counts, Deaths{Source: d.Source, Reason: d.Reason})
	}
	ids := slices.Concat(counts[i].MessageIDs, d.MessageIDs)
	if counts[i].Count == 0 {
		counts[i].Since = d.Since
	}
	counts[i].Count += d.Count
	counts[i].MessageIDs = ids[max(len(ids)-MaxMessageIDs, 0):]
	return counts
}

// Deaths counts dead letters of one source and reason.
type Deaths struct {
	// Source is the work queue; "" is unknown.
	Source string `json:"source"`
	// Reason is "rejected", "expired", "maxlen", "delivery_limit" or "unknown".
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// Since is when the first of them left its source. It is set only if they are counted some time later.
	Since time.Time `json:"since,omitzero"`
	// MessageIDs are the IDs of a few recent messages.
	MessageIDs []string `json:"message_ids,omitempty"`
}
