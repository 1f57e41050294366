package model

// Scope says what is still watched in one cluster. The tracker uses it to end what no rule will judge again.
type Scope interface {
	// SubjectStatus returns the ending of a subject that is deleted or no longer watched, and "" for any other.
	// If the subject has not ended but no rule covers it now, it also returns the judgement to use instead.
	SubjectStatus(Subject) (Ending, Judgement)
	// FindingEnding returns the ending of a finding whose queue is deleted or whose rule no longer applies, or "".
	FindingEnding(*Finding) Ending
}
