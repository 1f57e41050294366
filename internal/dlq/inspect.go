package dlq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/dlq/jsonl"
	"github.com/thumper/thumper/internal/dlq/wire"
)

const (
	// Past maxGroups, further errors count as one, and past twice that, sources too.
	maxGroups  = 200
	other      = "(other)"
	exampleIDs = 3
	// maxShownBody is how much of a body an inspection shows.
	maxShownBody = 2048
	// maxSampleBytes bounds the memory for the messages that an inspection shows.
	maxSampleBytes = 8 << 20
	maxReason      = 40
)

// Inspection explains what a queue holds.
type Inspection struct {
	Outcome
	Matched int `json:"matched"`
	// Groups are largest first.
	Groups  []*Group `json:"groups"`
	Samples []Sample `json:"messages,omitempty"`
	// SamplesCut means that fewer are shown than were asked for, because they are large.
	SamplesCut bool `json:"messages_cut,omitempty"`
}

// GroupKey is what the messages of a group share.
type GroupKey struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
	Age    string `json:"age"`
	Error  string `json:"error"`
}

// Group counts messages that failed in the same way.
type Group struct {
	GroupKey
	Count      int       `json:"count"`
	Oldest     time.Time `json:"oldest,omitzero"`
	Newest     time.Time `json:"newest,omitzero"`
	MessageIDs []string  `json:"message_ids"`
}

// Sample is a message to show, with its body cut to maxShownBody bytes.
type Sample struct {
	Source    string `json:"source"`
	Reason    string `json:"reason"`
	BodyBytes int    `json:"body_bytes"`
	// Line is the message as an export writes it.
	Line    json.RawMessage `json:"message"`
	message *Message
}

// Inspect groups the picked messages, and keeps the first few as samples.
func (q *Queue) Inspect(ctx context.Context, options Options, samples int) (result Inspection, err error) {
	groups, now, sampleBytes := map[GroupKey]*Group{}, time.Now(), 0
	result.Outcome, err = q.Peek(ctx, options, func(m *Message, o Origin) error {
		kind := GroupKey{
			// A part of a large header would keep all of it in memory.
			Source: strings.Clone(display.Clip(cmp.Or(o.Queue, Unknown), jsonl.MaxShortString)),
			Reason: display.Clip(o.Reason, maxReason), Age: ageOf(o.FailedAt, now), Error: strings.Clone(o.Error),
		}
		if groups[kind] == nil && len(groups) >= maxGroups && kind.Error != "" {
			kind.Error = other
		}
		if groups[kind] == nil && len(groups) >= 2*maxGroups {
			kind.Source, kind.Reason = other, other
		}
		if groups[kind] == nil {
			groups[kind] = &Group{GroupKey: kind, MessageIDs: []string{}}
		}
		groups[kind].add(m, o.FailedAt)
		result.Matched++
		if len(result.Samples) >= samples {
			return nil
		}
		if sampleBytes >= maxSampleBytes {
			result.SamplesCut = true
			return nil
		}
		sample, err := sampleOf(*m, kind)
		sampleBytes += len(sample.Line) + wire.MemorySize(m.Headers)
		result.Samples = append(result.Samples, sample)
		return err
	})
	result.Groups = slices.AppendSeq([]*Group{}, maps.Values(groups))
	slices.SortFunc(result.Groups, func(a, b *Group) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Source, b.Source), strings.Compare(a.Reason, b.Reason),
			strings.Compare(a.Error, b.Error), a.Oldest.Compare(b.Oldest))
	})
	return result, err
}

func (g *Group) add(m *Message, failedAt time.Time) {
	g.Count++
	if g.Count == 1 || failedAt.Before(g.Oldest) {
		g.Oldest = failedAt.UTC()
	}
	if failedAt.After(g.Newest) {
		g.Newest = failedAt.UTC()
	}
	if m.MessageId != "" && len(g.MessageIDs) < exampleIDs {
		g.MessageIDs = append(g.MessageIDs, m.MessageId)
	}
}

func sampleOf(m Message, kind GroupKey) (Sample, error) {
	size := len(m.Body)
	if size > maxShownBody {
		start := bytes.Clone(m.Body[:maxShownBody])
		if utf8.Valid(m.Body) { // text stays text
			start = bytes.ToValidUTF8(start, nil)
		}
		m.Body = start
	}
	var line bytes.Buffer
	err := writeLine(&line, &m)
	return Sample{Source: kind.Source, Reason: kind.Reason, BodyBytes: size, Line: line.Bytes(), message: &m}, err
}

func ageOf(failedAt, now time.Time) string {
	switch age := now.Sub(failedAt); {
	case failedAt.IsZero():
		return Unknown
	case age < 5*time.Minute:
		return "under 5m"
	case age < time.Hour:
		return "5m to 1h"
	case age < 24*time.Hour:
		return "1h to 1d"
	case age < 7*24*time.Hour:
		return "1d to 7d"
	}
	return "over 7d"
}
