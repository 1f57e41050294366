package silence

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// clearingLag allows for a finding to end a few sweeps later than its ResolveAfter.
const clearingLag = 30 * time.Second

// Snapshot is the silences and acknowledgements at one moment. It never changes, so any goroutine may read it.
type Snapshot struct {
	// silences are sorted by their end. They include maintenance windows, and those that ended in the last hour.
	silences []model.Silence
	// bySubject indexes them by subject key, because Slack's buttons can make many. Those without a subject are at "".
	bySubject map[string][]*model.Silence
	acks      map[string]*model.Acknowledgement
	signedOut map[string]*model.Session
}

func newSnapshot(silences []model.Silence, acks map[string]*model.Acknowledgement) *Snapshot {
	slices.SortFunc(silences, func(a, b model.Silence) int {
		return cmp.Or(a.Ends.Compare(b.Ends), cmp.Compare(a.ID, b.ID))
	})
	bySubject := map[string][]*model.Silence{}
	for i, s := range slices.Backward(silences) {
		bySubject[s.Subject] = append(bySubject[s.Subject], &silences[i])
	}
	return &Snapshot{silences: silences, bySubject: bySubject, acks: acks}
}

// NotEnded returns the silences that end after now, sorted by their end.
func (sn *Snapshot) NotEnded(now time.Time) []model.Silence {
	if i := slices.IndexFunc(sn.silences, func(s model.Silence) bool { return s.Ends.After(now) }); i >= 0 {
		return sn.silences[i:]
	}
	return nil
}

// Find returns the silence with that ID, or nil. It finds one that has ended in the last hour too.
func (sn *Snapshot) Find(id string) *model.Silence {
	for i := range sn.silences {
		if sn.silences[i].ID == id {
			return &sn.silences[i]
		}
	}
	return nil
}

// Match returns a silence that covers f at the given time, or nil.
func (sn *Snapshot) Match(at time.Time, f *model.Finding) *model.Silence {
	general := sn.bySubject[""]
	var own []*model.Silence
	if len(general) < len(sn.silences) { // building the key is not free
		own = sn.bySubject[f.Subject.Key()]
	}
	for _, silences := range [][]*model.Silence{own, general} {
		for _, s := range silences {
			if !at.Before(s.Starts) && at.Before(s.Ends) && s.Match(f) {
				return s
			}
		}
	}
	return nil
}

// MatchTracked is like Match, but a breach that stopped during a silence stays silenced while it clears and ends.
func (sn *Snapshot) MatchTracked(now time.Time, f *model.TrackedFinding) *model.Silence {
	if !f.Ended.IsZero() {
		now = f.Ended
	}
	s := sn.Match(now, &f.Finding)
	if s == nil && (f.Clearing || !f.Ended.IsZero()) {
		return sn.Match(clock.Later(f.Since, now.Add(-f.ResolveAfter-clearingLag)), &f.Finding)
	}
	return s
}

// matchIncident returns a silence of the incident, if all its findings are silenced.
// The ended findings of an open incident do not count.
func (sn *Snapshot) matchIncident(now time.Time, incident *model.Incident) (first *model.Silence) {
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if incident.Open() && !f.Ended.IsZero() {
			continue
		}
		s := sn.MatchTracked(now, f)
		if s == nil && incident.FoldedInto != nil {
			s = sn.matchCause(now, *incident.FoldedInto, f.Owner)
		}
		if s == nil {
			return nil
		}
		first = cmp.Or(first, s)
	}
	return first
}

// matchCause returns a silence of the cause that names this owner. It covers the owner's symptoms.
func (sn *Snapshot) matchCause(now time.Time, cause model.Subject, owner string) *model.Silence {
	for _, s := range sn.bySubject[cause.Key()] {
		if !now.Before(s.Starts) && now.Before(s.Ends) && slices.Contains(s.Owners, owner) && len(s.Rules) == 0 {
			return s
		}
	}
	return nil
}

// acknowledgement returns the owner's acknowledgement of the incident, or of the cause that it is folded into.
func (sn *Snapshot) acknowledgement(incident *model.Incident, owner string) *model.Acknowledgement {
	key := incident.Subject.Key()
	ack := cmp.Or(sn.acks[ackKey(key, owner)], sn.acks[ackKey(key, "")])
	if ack == nil && incident.FoldedInto != nil {
		return sn.acks[ackKey(incident.FoldedInto.Key(), owner)]
	}
	return ack
}

// Annotate returns a copy of the incident with its silence and acknowledgements, or the incident if it has none.
func (sn *Snapshot) Annotate(now time.Time, incident *model.Incident) *model.Incident {
	silence := sn.matchIncident(now, incident)
	var acks map[string]model.Acknowledgement
	var latest *model.Acknowledgement
	all := true
	for i := 0; i < len(incident.Findings) && len(sn.acks) > 0; i++ {
		f := &incident.Findings[i]
		if incident.Open() && !f.Ended.IsZero() {
			continue
		}
		ack := sn.acknowledgement(incident, f.Owner)
		if ack == nil {
			all = false
			continue
		}
		if acks == nil {
			acks = map[string]model.Acknowledgement{}
		}
		if acks[f.Owner] = *ack; latest == nil || ack.At.After(latest.At) {
			latest = ack
		}
	}
	if silence == nil && acks == nil {
		return incident
	}
	annotated := *incident
	annotated.SilencedBy, annotated.Acknowledgements = silence, acks
	if all {
		annotated.Acknowledged = latest
	}
	return &annotated
}
