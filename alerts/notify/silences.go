package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

func (p *planner) addSilence(now time.Time, s model.Silence) (model.Silence, error) {
	for _, owner := range s.Owners {
		if p.recipientsOf[owner] == nil {
			return model.Silence{}, fmt.Errorf("%w silence: no owner is named %q", silence.ErrInvalid, owner)
		}
	}
	return p.silences.Add(now, s)
}

// expireAcknowledgement is for an incident that has ended, or is no longer the problem that was acknowledged.
func (p *planner) expireAcknowledgement(subject model.Subject) {
	if p.role != following {
		p.silences.RemoveAcknowledgement(subject)
	}
}

func (p *planner) pruneSilences(now time.Time) {
	if p.role != following {
		p.silences.Prune(now, p.openSubjects())
	}
}

// openSubjects returns the keys of the subjects that are open here or in the ledger.
func (p *planner) openSubjects() map[string]bool {
	keys := map[string]bool{}
	for _, c := range p.clusters {
		for subject := range c.open {
			keys[subject.Key()] = true
		}
	}
	for d := range p.allDeliveries() {
		if d.Incident.Open() {
			keys[d.Subject.Key()] = true
		}
	}
	return keys
}
