package model

import "slices"

// Severity is how urgent a finding is.
type Severity string

// The severities. Only a critical incident mentions anyone.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Rank orders severities: higher is worse. The empty severity has the lowest rank.
func (s Severity) Rank() int { return slices.Index([]Severity{Info, Warning, Critical}, s) + 1 }

// Worse returns the higher of two severities.
func Worse(a, b Severity) Severity {
	if b.Rank() > a.Rank() {
		return b
	}
	return a
}
