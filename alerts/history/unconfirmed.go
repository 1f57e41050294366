package history

import (
	"time"

	"github.com/thumper/thumper/model"
)

// After a kill, the next process counts dead letters from the progress in the ledger. So they enter the
// history only once the ledger has a progress that includes them. Otherwise they would count twice.

// maxUnconfirmed bounds a subject's list while the ledger cannot be written.
const maxUnconfirmed = 16

// unconfirmed are dead letters that the progress in the ledger does not include yet.
type unconfirmed struct {
	at    time.Time
	owner string
	count int64
	// incident is the ID of their incident, if that has closed meanwhile.
	incident string
}

func (c *cluster) addUnconfirmed(subject model.Subject, next unconfirmed) {
	if c.unconfirmed == nil {
		c.unconfirmed = map[model.Subject][]unconfirmed{}
	}
	list := c.unconfirmed[subject]
	if last := len(list) - 1; len(list) >= maxUnconfirmed && list[last].owner == next.owner && list[last].incident == "" {
		next.count, list = next.count+list[last].count, list[:last]
	}
	c.unconfirmed[subject] = append(list, next)
}

// assignUnconfirmed is for an incident that closes.
func (c *cluster) assignUnconfirmed(o *openIncident) {
	list, from := c.unconfirmed[o.incident.Subject], o.incident.FirstEvidence().Add(-countLead)
	for i := range list {
		if list[i].incident == "" && !list[i].at.Before(from) {
			list[i].incident = o.id
		}
	}
}

// ProgressSaved says that the ledger has the cluster's progress as of the Report of that time.
func (r *Recorder) ProgressSaved(cluster string, at time.Time) {
	r.record(func() {
		c := r.cluster(cluster)
		c.progressSaved = at
		r.countConfirmed(c)
	})
}

func (r *Recorder) countConfirmed(c *cluster) {
	for subject, list := range c.unconfirmed {
		for ; len(list) > 0 && !list[0].at.After(c.progressSaved); list = list[1:] {
			u := list[0]
			if u.incident != "" {
				r.pending.timeline(u.incident).DeadLettered += u.count
			} else {
				c.addToSubject(u.at, subject, messageCounts{deadLettered: u.count})
			}
			if !subject.Drill() {
				r.pending.count(u.at, u.owner, ownerTotals{DeadLettered: u.count})
			}
		}
		if c.unconfirmed[subject] = list; len(list) == 0 {
			delete(c.unconfirmed, subject)
		}
	}
}
