package wire

import (
	"time"

	"github.com/thumper/thumper/model"
)

// Incident is an open incident. One alarm can explain thousands of other incidents,
// so the lists of findings and symptoms are shortened, and the counts give their full lengths.
type Incident struct {
	// Key identifies the incident in an acknowledgement or a silence.
	Key string `json:"key"`
	model.Incident
	// Began is the first evidence of any of its findings.
	Began        time.Time `json:"began,omitzero"`
	FindingCount int       `json:"finding_count"`
	SymptomCount int       `json:"symptom_count"`
}

// NewIncident converts an incident, and shortens its lists.
func NewIncident(i *model.Incident) Incident {
	const maxFindings, maxSymptoms = 20, 50
	out := Incident{Key: i.Subject.Key(), Incident: *i, FindingCount: len(i.Findings), SymptomCount: len(i.Symptoms)}
	out.Began = i.FirstEvidence()
	out.Findings = i.Findings[:min(len(i.Findings), maxFindings)]
	out.Symptoms = i.Symptoms[:min(len(i.Symptoms), maxSymptoms)]
	return out
}

// AcknowledgeRequest asks to acknowledge the incident whose key is Subject.
type AcknowledgeRequest struct {
	Subject string `json:"subject"`
	By      string `json:"by,omitempty"`
}
