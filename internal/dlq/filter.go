package dlq

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// Filter picks messages. One must pass every field that is set, and the zero Filter picks all.
type Filter struct {
	// Sources, Reasons and IDs each list alternatives.
	Sources model.Globs `json:"sources,omitempty"`
	Reasons []string    `json:"reasons,omitempty"`
	IDs     []string    `json:"ids,omitempty"`
	// Headers must all hold: "name" for its presence, or "name=glob".
	Headers []string `json:"headers,omitempty"`
	// A message of unknown age is neither older nor newer.
	OlderThan time.Duration `json:"older_than_ns,omitempty"`
	NewerThan time.Duration `json:"newer_than_ns,omitempty"`
	// Group picks the messages of one group of an inspection, whatever their age.
	Group *GroupKey `json:"group,omitempty"`
}

func (f *Filter) picksAll() bool {
	lists := len(f.Sources) + len(f.Reasons) + len(f.IDs) + len(f.Headers)
	return lists == 0 && f.OlderThan == 0 && f.NewerThan == 0 && f.Group == nil
}

func (f *Filter) picksSource(name string) bool {
	return f.Sources.Match(name) && (f.Group == nil || f.Group.Source == name)
}

// Picks reports whether the message passes.
func (f *Filter) Picks(m *Message, o Origin, now time.Time) bool {
	age := now.Sub(o.FailedAt)
	switch {
	case !f.Sources.Match(cmp.Or(o.Queue, Unknown)),
		f.Group != nil && groupOf(o, f.Group.Age) != *f.Group,
		len(f.Reasons) > 0 && !slices.Contains(f.Reasons, o.Reason),
		len(f.IDs) > 0 && !slices.Contains(f.IDs, m.MessageId),
		f.OlderThan > 0 && (o.FailedAt.IsZero() || age < f.OlderThan),
		f.NewerThan > 0 && (o.FailedAt.IsZero() || age > f.NewerThan):
		return false
	}
	for _, want := range f.Headers {
		name, pattern, valued := strings.Cut(want, "=")
		value, present := m.Headers[name]
		if !present || valued && !model.Glob(pattern).Match(frameworks.Text(value)) {
			return false
		}
	}
	return true
}

// Reasons are those that a message can have.
var Reasons = []string{"rejected", "expired", "maxlen", "delivery_limit", "error", "skipped", unroutable, Unknown}
