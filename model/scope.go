package model

import "time"

// Scope is what the tracker asks about one cluster: what is still watched, and why a finding is no longer in breach.
type Scope interface {
	// SubjectStatus returns the ending of a subject that is deleted or no longer watched, and "" for any other.
	// If the subject has not ended but no rule covers it now, it also returns the judgement to use instead.
	SubjectStatus(Subject) (Ending, Judgement)
	// RecordBreach returns the record of a finding that is in breach now. previous is empty for a new finding.
	RecordBreach(f *Finding, previous BreachRecord) BreachRecord
	// FindingEnding returns the ending of a finding whose queue is deleted, or whose rule or limit no longer applies.
	// It returns "" for any other.
	FindingEnding(*Finding, BreachRecord) Ending
	// LimitLoosened reports whether the limit of a queue's finding is certain to be higher than at its latest breach.
	// The rule may be unable to judge the new limit, and the finding must then end without a verdict.
	LimitLoosened(*Finding, BreachRecord) bool
	// MessageOutcome says what became of the messages of a finding whose breach ended at cleared. It is empty unless
	// they were lost, discarded or replayed. known is false while the broker's numbers do not show that yet.
	MessageOutcome(f *TrackedFinding, record BreachRecord, cleared time.Time) (outcome Outcome, known bool)
	// Leftover reports whether a finding that is in breach now is only about messages that were in its queue at the
	// first sweep ever, and nothing new has happened there since.
	Leftover(*Finding) bool
}

// BreachRecord is what a Scope needs to know of a breach, to say later why it ended. The tracker stores it.
type BreachRecord struct {
	// Limits are the contract's settings for the rule at the latest breach. A higher value allows more,
	// and a setting that is off is absent. The map is never changed.
	Limits map[string]float64 `json:"limits,omitempty"`
	// Depth is how many messages the latest breach was about.
	Depth int64 `json:"depth,omitempty"`
	// Completed counts the queue's completions from the first breach to the latest.
	// Counter is the queue's own count at the latest, which starts again with each process.
	Completed int64 `json:"completed,omitempty"`
	Counter   Count `json:"-"`
}
