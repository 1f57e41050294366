package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/model"
)

// clearingLag allows for the sweeps by which a finding ends later than its ResolveAfter.
const clearingLag = 30 * time.Second

// board is the silences and acknowledgements at one moment. It never changes, so anyone may read it.
type board struct {
	// silences include maintenance windows, and those that ended in the last hour; all are sorted by their end.
	silences []model.Silence
	// Those of a single incident are kept apart, as buttons can make many.
	general   []*model.Silence
	bySubject map[string][]*model.Silence
	acks      map[string]model.Acknowledgement
}

func newBoard(silences []model.Silence, acks map[string]model.Acknowledgement) *board {
	b := &board{silences: silences, bySubject: map[string][]*model.Silence{}, acks: acks}
	for i := range slices.Backward(silences) {
		if s := &silences[i]; s.Subject == "" {
			b.general = append(b.general, s)
		} else {
			b.bySubject[s.Subject] = append(b.bySubject[s.Subject], s)
		}
	}
	return b
}

// match returns a silence that covers f at the given time, or nil.
func (b *board) match(at time.Time, f *model.Finding) *model.Silence {
	var own []*model.Silence
	if len(b.bySubject) > 0 {
		own = b.bySubject[f.Subject.Key()]
	}
	for _, silences := range [][]*model.Silence{own, b.general} {
		for _, s := range silences {
			if !at.Before(s.Starts) && at.Before(s.Ends) && s.Match(f) {
				return s
			}
		}
	}
	return nil
}

// silencing is match for a finding with a history: a breach that ended under a silence has not outlived it.
func (b *board) silencing(now time.Time, f *model.TrackedFinding) *model.Silence {
	if len(b.silences) == 0 {
		return nil
	}
	if !f.Ended.IsZero() {
		now = f.Ended
	}
	s := b.match(now, &f.Finding)
	if s == nil && (f.Clearing || !f.Ended.IsZero()) {
		return b.match(clock.Later(f.Since, now.Add(-f.ResolveAfter-clearingLag)), &f.Finding)
	}
	return s
}

// silenceOf returns a silence of the incident, if there is one for each finding that counts.
func (b *board) silenceOf(now time.Time, incident *model.Incident) (first *model.Silence) {
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if incident.Open() && !f.Ended.IsZero() {
			continue
		}
		s := b.silencing(now, f)
		if s == nil {
			return nil
		}
		if first == nil {
			first = s
		}
	}
	return first
}

func (b *board) acknowledgement(incident *model.Incident) *model.Acknowledgement {
	if len(b.acks) == 0 {
		return nil
	}
	if ack, ok := b.acks[incident.Subject.Key()]; ok {
		return new(ack)
	}
	return nil
}

// annotate returns the incident itself if there is nothing to add to it, else a copy.
func (b *board) annotate(now time.Time, incident *model.Incident) *model.Incident {
	silence, ack := b.silenceOf(now, incident), b.acknowledgement(incident)
	if silence == nil && ack == nil {
		return incident
	}
	annotated := *incident
	annotated.SilencedBy, annotated.Acknowledged = silence, ack
	return &annotated
}
