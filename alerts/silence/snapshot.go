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
		if s == nil {
			return nil
		}
		first = cmp.Or(first, s)
	}
	return first
}

// Acknowledgement returns the subject's acknowledgement, or nil.
func (sn *Snapshot) Acknowledgement(subject model.Subject) *model.Acknowledgement {
	if len(sn.acks) == 0 {
		return nil
	}
	return sn.acks[ackPrefix+subject.Key()]
}

// Annotate returns a copy of the incident with its silence and acknowledgement, or the incident if it has neither.
func (sn *Snapshot) Annotate(now time.Time, incident *model.Incident) *model.Incident {
	silence, ack := sn.matchIncident(now, incident), sn.Acknowledgement(incident.Subject)
	if silence == nil && ack == nil {
		return incident
	}
	annotated := *incident
	annotated.SilencedBy, annotated.Acknowledged = silence, ack
	return &annotated
}
