package model

import "time"

// State says whether a finding has lasted long enough to fire.
type State string

// The states of a finding.
const (
	Pending State = "pending"
	Firing  State = "firing"
)

// TrackedFinding is a finding with its history. The Finding is the latest breach.
type TrackedFinding struct {
	Finding
	State State `json:"state"`
	// Since is when the breach began.
	Since time.Time `json:"since"`
	Peak  float64   `json:"peak"`
	// Clearing means that the breach is gone, but not yet for ResolveAfter.
	Clearing bool `json:"clearing,omitempty"`
	// Unknown means that the latest verdict was unknown.
	Unknown bool `json:"unknown,omitempty"`
	// Leftover means that it dates from before Thumper first watched the cluster, and nothing new has happened since.
	Leftover bool `json:"leftover,omitempty"`
	// Ended is when it resolved. An incident keeps its resolved findings.
	Ended time.Time `json:"ended,omitzero"`
	// Outcome is set once it has ended.
	Outcome
}

// Incident holds the problems of one subject, from its first firing finding until all have ended.
type Incident struct {
	Subject Subject `json:"subject"`
	// Severity is the worst of its open findings. After it closes, it is the worst severity that it reached.
	Severity Severity `json:"severity"`
	// Owners are those of its findings, sorted.
	Owners []string `json:"owners"`
	// Findings have all fired. The open ones come first, worst first.
	Findings []TrackedFinding `json:"findings"`
	// Since is when the first breach began, and Opened when it fired.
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

// Notice reports whether the incident only tells of an event, such as a restart. It is
// posted once, pages nobody, and does not count as an open problem.
func (i *Incident) Notice() bool { return len(i.Findings) > 0 && i.Findings[0].Rule == Restarted }
