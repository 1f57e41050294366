package model

import "time"

// State is how far a finding has come.
type State string

// The states of a finding.
const (
	Pending State = "pending"
	Firing  State = "firing"
)

// TrackedFinding is a finding with its history. The Finding is the latest that breached.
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
	// Ended is when it resolved. An incident keeps its resolved findings.
	Ended time.Time `json:"ended,omitzero"`
}

// Ending is how an incident closed.
type Ending string

// The ways to close.
const (
	Recovered Ending = "recovered"
	Deleted   Ending = "deleted"
	// Unwatched means that the config no longer asks about the subject.
	Unwatched Ending = "unwatched"
)

// Incident is one subject's trouble, from its first firing finding until none is left.
type Incident struct {
	Subject Subject `json:"subject"`
	// Severity is the worst among its findings that have not ended, or at the end the worst it reached.
	Severity Severity `json:"severity"`
	// Owners are those of its findings, sorted.
	Owners []string `json:"owners"`
	// Findings have all fired: those not ended come first, worst first.
	Findings []TrackedFinding `json:"findings"`
	// Since is when the first breach began, and Opened when it fired.
	Since  time.Time `json:"since"`
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
	Ending Ending    `json:"ending,omitempty"`
	// FoldedInto is the incident that explains this one; Symptoms are those that this one explains.
	FoldedInto *Subject  `json:"folded_into,omitempty"`
	Symptoms   []Subject `json:"symptoms,omitempty"`

	// The notifier adds these.
	Acknowledged *Acknowledgement `json:"acknowledged,omitempty"`
	SilencedBy   *Silence         `json:"silenced_by,omitempty"`
}

// Open reports whether the incident has not closed.
func (i *Incident) Open() bool { return i.Closed.IsZero() }

// Notification is a post that was sent, or that would have been had the owner a receiver.
type Notification struct {
	At    time.Time `json:"at"`
	Owner string    `json:"owner"`
	// Receiver is "" for the log.
	Receiver ReceiverKind `json:"receiver"`
	Kind     string       `json:"kind"`
	Severity Severity     `json:"severity"`
	// Subjects are the first 50 that it told of.
	Subjects []Subject `json:"subjects"`
	// Text is the message as it reads, in plain text.
	Text string `json:"text"`
}

// NotifierStatus is how delivery is going.
type NotifierStatus struct {
	// Leader is false on a replica that leaves notifying to another.
	Leader bool `json:"leader"`
	// LedgerProblem is why the ledger is held in memory only.
	LedgerProblem string           `json:"ledger_problem,omitempty"`
	LedgerEntries int              `json:"ledger_entries"`
	Receivers     []ReceiverStatus `json:"receivers"`
	// Silences are those in effect or to come, open maintenance windows included.
	Silences []Silence `json:"silences"`
	// Recent is newest first.
	Recent []Notification `json:"recent"`
}

// ReceiverStatus is how one owner's receiver is doing.
type ReceiverStatus struct {
	Owner string       `json:"owner"`
	Kind  ReceiverKind `json:"kind"`
	Sent  int64        `json:"sent"`
	// Failed counts attempts, and Owed the incidents that still wait to be told.
	Failed  int64 `json:"failed"`
	Pending int   `json:"owed"`
	// Problem is the latest attempt's error, if it failed.
	Problem  string    `json:"problem,omitempty"`
	LastSent time.Time `json:"last_sent,omitzero"`
}
