package wire

import (
	"maps"
	"slices"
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

// ShownAcknowledgement is an acknowledgement with the words that say what it covers.
type ShownAcknowledgement struct {
	model.Acknowledgement
	// Label is "Acknowledged", or for example "Acknowledged for payments".
	Label string
}

// ShownAcknowledgements lists the acknowledgements. Each names its owner, unless no other owner is involved.
func (i Incident) ShownAcknowledgements() (all []ShownAcknowledgement) {
	if len(i.Acknowledgements) == 0 && i.Acknowledged != nil {
		return []ShownAcknowledgement{{*i.Acknowledged, "Acknowledged"}}
	}
	for _, owner := range slices.Sorted(maps.Keys(i.Acknowledgements)) {
		label := "Acknowledged"
		if !slices.Equal(i.Owners, []string{owner}) || i.SymptomCount > 0 {
			label += " for " + owner
		}
		all = append(all, ShownAcknowledgement{i.Acknowledgements[owner], label})
	}
	return all
}

// UnacknowledgedOwners lists the owners who have an open finding, and have not acknowledged.
func (i Incident) UnacknowledgedOwners() []string {
	if i.Acknowledged != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(i.Owners), func(owner string) bool {
		_, acknowledged := i.Acknowledgements[owner]
		isOpen := func(f model.TrackedFinding) bool { return f.Owner == owner && f.Ended.IsZero() }
		// If the list of findings is shortened, the owner's may be among the rest.
		return acknowledged || len(i.Findings) == i.FindingCount && !slices.ContainsFunc(i.Findings, isOpen)
	})
}

// AcknowledgeRequest asks to acknowledge the incident whose key is Subject.
type AcknowledgeRequest struct {
	Subject string `json:"subject"`
	// Owner is the one for whom it is acknowledged. The default is the token's owner, or else all of Incident.Owners.
	Owner  string `json:"owner,omitempty"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}
