package dlq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
	groupsPeriod   = 300 * time.Millisecond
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
	found, now, sampleBytes := groups{}, time.Now(), 0
	shownAt := now
	result.Outcome, err = q.Peek(ctx, options, func(m *Message, o Origin) error {
		age := ""
		if !options.IgnoreAge {
			age = ageOf(o.FailedAt, now)
		}
		kind := found.add(m, o, age)
		if options.Groups != nil && time.Since(shownAt) >= groupsPeriod {
			shownAt = time.Now()
			options.Groups(found.sorted())
		}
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
	result.Groups = found.sorted()
	return result, err
}

type groups map[GroupKey]*Group

// groupOf makes the key valid UTF-8, so that it is the same once it has been through JSON.
func groupOf(o Origin, age string) GroupKey {
	clean := func(text string, maxBytes int) string {
		return strings.ToValidUTF8(display.Clip(text, maxBytes), "\ufffd")
	}
	return GroupKey{
		Source: clean(cmp.Or(o.Queue, Unknown), jsonl.MaxShortString), Reason: clean(o.Reason, maxReason), Age: age,
		Error: clean(o.Error, len(o.Error)),
	}
}

func (g groups) add(m *Message, o Origin, age string) GroupKey {
	kind := groupOf(o, age)
	if g[kind] == nil && len(g) >= maxGroups && kind.Error != "" {
		kind.Error = other
	}
	if g[kind] == nil && len(g) >= 2*maxGroups {
		kind.Source, kind.Reason = other, other
	}
	if g[kind] == nil {
		// A part of a large header would keep all of it in memory.
		kind = GroupKey{strings.Clone(kind.Source), strings.Clone(kind.Reason), age, strings.Clone(kind.Error)}
		g[kind] = &Group{GroupKey: kind, MessageIDs: []string{}}
	}
	g[kind].add(m, o.FailedAt)
	return g[kind].GroupKey
}

// sorted returns copies, largest first.
func (g groups) sorted() []*Group {
	all := make([]*Group, 0, len(g))
	for _, group := range g {
		all = append(all, new(*group))
	}
	slices.SortFunc(all, func(a, b *Group) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Source, b.Source), strings.Compare(a.Reason, b.Reason),
			strings.Compare(a.Error, b.Error), a.Oldest.Compare(b.Oldest))
	})
	return all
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
