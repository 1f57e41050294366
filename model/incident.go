package model

import (
	"cmp"
	"time"
)

// State says whether a finding has lasted long enough to fire.
type State string

// The states of a finding.
const (
	Pending State = "pending"
	Firing  State = "firing"
)

// TrackedFinding is a finding with its history. The Finding is the latest breach,
// except that an ended finding has the Summary of its peak.
type TrackedFinding struct {
	Finding
	State State `json:"state"`
	// Since is when the limit was passed.
	Since time.Time `json:"since"`
	// Began and LastSeen are the first and the last evidence: for a hang, when progress stopped and when it was last
	// seen to be stopped. LastSeen is up to date only once the breach is over. Saved state can lack both.
	Began    time.Time `json:"began,omitzero"`
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Peak is the highest Value. PeakSummary is the Summary of that time, and is set only while Value is lower.
	Peak        float64 `json:"peak"`
	PeakSummary string  `json:"peak_summary,omitempty"`
	// Clearing means that the breach is gone, but not yet for ResolveAfter.
	Clearing bool `json:"clearing,omitempty"`
	// Unknown means that the latest verdict was unknown.
	Unknown bool `json:"unknown,omitempty"`
	// Leftover means that it dates from before Thumper first watched the cluster, and nothing new has happened since.
	Leftover bool `json:"leftover,omitempty"`
	// ConfigNumber is that of the config under which it last breached, and 0 after a restart.
	ConfigNumber int `json:"-"`
	// Ended is when Thumper resolved it. An incident keeps its resolved findings.
	Ended time.Time `json:"ended,omitzero"`
	// Outcome is set once it has ended.
	Outcome
}

// Incident holds the problems of one subject, from its first firing finding until all have ended.
type Incident struct {
	// ID names it in the history. See NewIncidentID.
	ID      string  `json:"id,omitempty"`
	Subject Subject `json:"subject"`
	// Severity is the worst of its open findings. After it closes, it is the worst severity that it reached.
	Severity Severity `json:"severity"`
	// Owners are those of its findings, sorted.
	Owners []string `json:"owners"`
	// Findings have all fired. The open ones come first, worst first.
	Findings []TrackedFinding `json:"findings"`
	// Since is when the first limit was passed. Opened and Closed are when Thumper decided; see Duration.
	Since  time.Time `json:"since"`
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
	// Outcome is set once it has closed.
	Outcome
	// FoldedInto is the incident that explains this one; Symptoms are those that this one explains.
	FoldedInto *Subject  `json:"folded_into,omitempty"`
	Symptoms   []Subject `json:"symptoms,omitempty"`

	// The notifier adds these. Each owner acknowledges alone, and Acknowledged is set once all have.
	Acknowledged     *Acknowledgement           `json:"acknowledged,omitempty"`
	Acknowledgements map[string]Acknowledgement `json:"acknowledgements,omitempty"` // by owner
	SilencedBy       *Silence                   `json:"silenced_by,omitempty"`
}

// Open reports whether the incident has not closed.
func (i *Incident) Open() bool { return i.Closed.IsZero() }

// FirstEvidence is when the problem began, which can be long before a limit was passed.
func (i *Incident) FirstEvidence() time.Time {
	first := i.Since
	for n := range i.Findings {
		if began := i.Findings[n].Began; !began.IsZero() && began.Before(first) {
			first = began
		}
	}
	return first
}

// LastEvidence is when the problem of a closed incident was last seen.
func (i *Incident) LastEvidence() (last time.Time) {
	for n := range i.Findings {
		f := &i.Findings[n]
		if seen := cmp.Or(f.LastSeen, f.Ended, i.Closed); seen.After(last) {
			last = seen
		}
	}
	return cmp.Or(last, i.Closed)
}

// Duration is how long a closed incident lasted, from the first evidence to the last.
func (i *Incident) Duration() time.Duration { return max(i.LastEvidence().Sub(i.FirstEvidence()), 0) }

// Notice reports whether the incident only tells of an event, such as a restart. It is
// posted once, pages nobody, and does not count as an open problem.
func (i *Incident) Notice() bool { return len(i.Findings) > 0 && i.Findings[0].Rule == Restarted }
