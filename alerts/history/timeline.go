// Package history remembers what happened: a timeline for each incident, the notifications, and
// totals over time, from which it works out reports.
//
// The Recorder compares what it is shown with what it saw before, in memory. It writes the
// differences in the background, so no caller waits for a disk. It also answers queries.
package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// These bound a timeline. Past a limit, its first and its latest entries stay.
const (
	maxFindings  = 100
	maxEvents    = 500
	maxTextBytes = 1000
)

// Timeline is the record of one incident. Its fields are public API. Rules are
// plain strings, so that it still opens if another version has other rules.
type Timeline struct {
	ID      string        `json:"id"`
	Subject model.Subject `json:"subject"`
	// Severity is the worst that it reached.
	Severity model.Severity `json:"severity"`
	Owners   []string       `json:"owners"`
	// Opened and Closed are when Thumper decided. LastEvidence is set once it has closed.
	FirstEvidence time.Time `json:"first_evidence"`
	Opened        time.Time `json:"opened"`
	LastEvidence  time.Time `json:"last_evidence,omitzero"`
	Closed        time.Time `json:"closed,omitzero"`
	model.Outcome
	// DeadLettered and Lost count the subject's messages during the incident.
	DeadLettered int64 `json:"dead_lettered"`
	Lost         int64 `json:"lost"`
	// CausedBy is the incident that it was last folded into.
	CausedBy *Cause `json:"caused_by,omitempty"`

	// Findings are in the order in which they fired, and Events in the order of their times.
	Findings []Finding `json:"findings"`
	Events   []Event   `json:"events"`
	// Omitted counts the findings and events that did not fit.
	Omitted int   `json:"omitted,omitempty"`
	Chart   Chart `json:"chart,omitzero"`
	// Updated is when Thumper last saw the incident.
	Updated time.Time `json:"updated"`
}

// Cause names another incident.
type Cause struct {
	ID      string        `json:"id"`
	Subject model.Subject `json:"subject"`
	// Since is when the incident was folded into it.
	Since time.Time `json:"since"`
}

// Finding is one time that a rule fired.
type Finding struct {
	Rule  string `json:"rule"`
	Queue string `json:"queue,omitempty"`
	Node  string `json:"node,omitempty"`
	Part  string `json:"part,omitempty"`
	Owner string `json:"owner"`
	// Severity is the worst that it reached, and Summary is that of its peak.
	Severity model.Severity       `json:"severity"`
	Summary  string               `json:"summary"`
	Cause    string               `json:"cause,omitempty"`
	Peak     float64              `json:"peak"`
	Limit    model.Maybe[float64] `json:"limit"`
	Unit     model.Unit           `json:"unit,omitempty"`
	Span     time.Duration        `json:"span_ns,omitempty"`
	// Since is when the limit was passed. The last three times are set once it has ended.
	FirstEvidence time.Time `json:"first_evidence"`
	Since         time.Time `json:"since"`
	Fired         time.Time `json:"fired"`
	LastEvidence  time.Time `json:"last_evidence,omitzero"`
	Cleared       time.Time `json:"cleared,omitzero"`
	Ended         time.Time `json:"ended,omitzero"`
	model.Outcome
	Leftover  bool `json:"leftover,omitempty"`
	NotifyOff bool `json:"notify_off,omitempty"`
}

// EventKind is what happened.
type EventKind string

// The kinds of event.
const (
	Notified     EventKind = "notified"
	NotifyFailed EventKind = "notify-failed"
	Acknowledged EventKind = "acknowledged"
	Silenced     EventKind = "silenced"
	// Acted means that someone has read or moved its dead letters.
	Acted EventKind = "acted"
	// Interrupted means that Thumper stopped, and never saw the end of the incident.
	Interrupted EventKind = "interrupted"
)

// Event is something that Thumper or a person did about an incident.
type Event struct {
	At    time.Time `json:"at"`
	Kind  EventKind `json:"kind"`
	Owner string    `json:"owner,omitempty"`
	// Receiver is "" for the log. Post is the kind of notification.
	Receiver model.ReceiverKind `json:"receiver,omitempty"`
	Post     string             `json:"post,omitempty"`
	Mention  bool               `json:"mention,omitempty"`
	By       string             `json:"by,omitempty"`
	// Reason is why it was silenced, or why a notification failed.
	Reason  string    `json:"reason,omitempty"`
	Silence string    `json:"silence,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Action  *Action   `json:"action,omitempty"`
}

// Open reports whether the incident has not closed.
func (t *Timeline) Open() bool { return t.Closed.IsZero() }

// Duration is how long a closed incident lasted, from the first evidence to the last.
func (t *Timeline) Duration() time.Duration { return max(t.LastEvidence.Sub(t.FirstEvidence), 0) }

// Notice reports whether it only tells of an event, such as a restart.
func (t *Timeline) Notice() bool {
	return len(t.Findings) > 0 && t.Findings[0].Rule == model.Restarted.String()
}

// newTimeline returns what an incident says about itself. A finding counts as fired now, unless a merge finds that it
// is known. If the incident has not been watched until now, that time is worked out from the finding's timer.
func newTimeline(now time.Time, id string, incident *model.Incident, watched bool) *Timeline {
	t := &Timeline{
		ID: id, Subject: incident.Subject, Severity: incident.Severity, FirstEvidence: incident.FirstEvidence(),
		Opened: incident.Opened, Closed: incident.Closed, Outcome: incident.Outcome, Updated: now,
	}
	if !incident.Open() {
		t.LastEvidence = incident.LastEvidence()
	}
	for i := range incident.Findings {
		f, fired := &incident.Findings[i], now
		if !watched {
			fired = clock.Later(incident.Opened, earlier(f.Since.Add(f.For), now))
		}
		entry := Finding{
			Rule: f.Rule.String(), Queue: f.Queue, Node: f.Node, Part: f.Part, Owner: f.Owner, Severity: f.Severity,
			Summary: display.Clip(cmp.Or(f.PeakSummary, f.Summary), maxTextBytes), Cause: display.Clip(f.Cause, maxTextBytes),
			Peak: max(f.Peak, f.Value), Limit: f.Limit, Unit: f.Unit, Span: f.Span,
			FirstEvidence: cmp.Or(f.Began, f.Since), Since: f.Since, Fired: fired,
			Ended: f.Ended, Outcome: f.Outcome, Leftover: f.Leftover, NotifyOff: f.NotifyOff,
		}
		if !f.Ended.IsZero() {
			entry.LastEvidence, entry.Cleared = cmp.Or(f.LastSeen, f.Ended), f.Ended.Add(-f.ResolveAfter)
			entry.Fired = earlier(fired, f.Ended)
		}
		t.Findings = append(t.Findings, entry)
	}
	return t
}

// merge adds a later part of the same timeline. Merging a part twice changes only its counts.
func (t *Timeline) merge(later *Timeline) {
	if len(later.Findings) > 0 {
		t.Subject, t.Severity = later.Subject, model.Worse(t.Severity, later.Severity)
		t.FirstEvidence, t.Opened = earlier(t.FirstEvidence, later.FirstEvidence), cmp.Or(t.Opened, later.Opened)
		t.LastEvidence, t.Closed, t.Outcome, t.Updated = later.LastEvidence, later.Closed, later.Outcome, later.Updated
		t.Findings = limit(mergeFindings(t.Findings, later.Findings, later.Updated), maxFindings, &t.Omitted)
		t.Owners = nil
		for i := range t.Findings {
			t.Owners = append(t.Owners, t.Findings[i].Owner)
		}
		slices.Sort(t.Owners)
		t.Owners = slices.Compact(t.Owners)
	}
	t.DeadLettered, t.Lost = t.DeadLettered+later.DeadLettered, t.Lost+later.Lost
	t.Omitted += later.Omitted
	if later.CausedBy != nil && (t.CausedBy == nil || t.CausedBy.ID != later.CausedBy.ID) {
		t.CausedBy = later.CausedBy
	}
	for _, e := range later.Events {
		t.addEvent(e)
	}
	t.Chart.merge(later.Chart)
}

// addEvent replaces an event that it already has, because a silence can end earlier than it first said.
func (t *Timeline) addEvent(e Event) {
	same := func(other Event) bool {
		return other.At.Equal(e.At) && other.Kind == e.Kind && other.Owner == e.Owner &&
			other.Receiver == e.Receiver && other.Silence == e.Silence
	}
	if i := slices.IndexFunc(t.Events, same); i >= 0 {
		t.Events[i] = e
		return
	}
	i := len(t.Events)
	for i > 0 && t.Events[i-1].At.After(e.At) {
		i--
	}
	t.Events = limit(slices.Insert(t.Events, i, e), maxEvents, &t.Omitted)
}

// mergeFindings returns the later findings, and the earlier ones that they do not continue. One of
// those that had not ended has moved to another owner, and ends now.
func mergeFindings(before, later []Finding, now time.Time) []Finding {
	merged, gone := slices.Clone(later), slices.Clone(before)
	for i := range merged {
		f := &merged[i]
		if n := slices.IndexFunc(gone, f.continues); n >= 0 {
			old := gone[n]
			f.Fired, f.Severity, gone = old.Fired, model.Worse(f.Severity, old.Severity), slices.Delete(gone, n, n+1)
			if old.Unit == f.Unit && old.Peak > f.Peak {
				f.Peak, f.Summary = old.Peak, old.Summary
			}
		}
	}
	for i := range gone {
		gone[i].endUnwatched(now)
	}
	merged = append(merged, gone...)
	slices.SortStableFunc(merged, func(a, b Finding) int { return a.Fired.Compare(b.Fired) })
	return merged
}

// continues compares times only for overlap, because those of two replicas differ.
func (f *Finding) continues(old Finding) bool {
	return f.Rule == old.Rule && f.Queue == old.Queue && f.Node == old.Node && f.Part == old.Part &&
		f.Owner == old.Owner && (old.Ended.IsZero() || !f.Since.After(old.Ended)) &&
		(f.Ended.IsZero() || !old.Since.After(f.Ended))
}

func (f *Finding) endUnwatched(at time.Time) {
	if f.Ended.IsZero() {
		f.LastEvidence, f.Cleared, f.Ended, f.Outcome = at, at, at, model.Outcome{Ending: model.Unwatched}
	}
}

// fillCounts takes from the findings what nothing has counted: the messages
// from before the history, and those of a shared DLQ, which count for their sources.
func (t *Timeline) fillCounts() {
	var deadLettered, lost int64
	for i := range t.Findings {
		switch f := &t.Findings[i]; {
		case f.Rule == model.MessagesLost.String():
			lost += int64(f.Peak)
		case f.Rule == model.DeadLetters.String() && !f.Leftover:
			deadLettered = max(deadLettered, int64(f.Peak))
		}
	}
	t.DeadLettered, t.Lost = cmp.Or(t.DeadLettered, deadLettered), cmp.Or(t.Lost, lost)
}

// interrupt closes a timeline whose end was not seen.
func (t *Timeline) interrupt() {
	t.Closed, t.LastEvidence, t.Outcome = t.Updated, t.Updated, model.Outcome{Ending: model.Unwatched}
	for i := range t.Findings {
		t.Findings[i].endUnwatched(t.Updated)
	}
	t.addEvent(Event{At: t.Updated, Kind: Interrupted})
}

// limit removes entries from the middle of a list that is too long, and counts them.
func limit[T any](list []T, maxLength int, omitted *int) []T {
	excess := max(len(list)-maxLength, 0)
	if excess == 0 {
		return list
	}
	*omitted += excess
	return slices.Delete(list, maxLength/2, maxLength/2+excess)
}

// earlier returns the earlier time. A zero time does not count.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
