package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

func (p *planner) addSilence(now time.Time, s model.Silence) (model.Silence, error) {
	s.Owners = slices.Clone(s.Owners)
	for i, owner := range s.Owners {
		s.Owners[i] = p.currentName(owner)
		if p.recipientsOf[s.Owners[i]] == nil && !slices.Contains(p.owners(s.Subject, true), owner) {
			return model.Silence{}, fmt.Errorf("%w silence: no owner is named %q", silence.ErrInvalid, owner)
		}
	}
	return p.silences.Add(now, s)
}

func (p *planner) acknowledge(now time.Time, subjectKey, owner, by, reason string) error {
	owners := p.owners(subjectKey, owner != "")
	if owner != "" {
		owners = slices.DeleteFunc(owners, func(other string) bool { return other != p.currentName(owner) })
	}
	return p.silences.Acknowledge(now, subjectKey, owners, by, reason)
}

// owners returns who has an open part in the subject's incident, here or in the ledger.
func (p *planner) owners(subjectKey string, orSymptoms bool) (owners []string) {
	subject, ok := model.ParseSubjectKey(subjectKey)
	if c := p.clusters[subject.Cluster]; ok && c != nil && c.open[subject] != nil {
		incidents := []*model.Incident{c.open[subject]}
		for _, symptom := range c.open[subject].Symptoms {
			if orSymptoms && c.open[symptom] != nil {
				incidents = append(incidents, c.open[symptom])
			}
		}
		for _, incident := range incidents {
			for f := range unresolved(incident) {
				owners = append(owners, p.currentName(f.Owner))
			}
		}
	}
	for _, d := range p.deliveries[subject] {
		if !d.removed && !d.closed() && (orSymptoms || !d.Current.Affected) {
			owners = append(owners, d.For)
		}
	}
	return owners
}

// expireAcknowledgement is for a part that has ended, or is no longer the problem that was acknowledged.
func (p *planner) expireAcknowledgement(owner string, subject model.Subject) {
	if p.role != following {
		p.silences.RemoveAcknowledgement(subject, owner)
	}
}

func (p *planner) pruneSilences(now time.Time) {
	if p.role != following {
		p.silences.Prune(now, func(subjectKey string) bool { return len(p.owners(subjectKey, true)) > 0 })
	}
}
