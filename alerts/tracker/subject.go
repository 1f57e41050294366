package tracker

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Episode is what an open incident holds in addition to its firing findings.
type Episode struct {
	Since      time.Time              `json:"since"`
	Opened     time.Time              `json:"opened"`
	Worst      model.Severity         `json:"worst"`
	Ended      []model.TrackedFinding `json:"ended,omitempty"`
	FoldedInto *model.Subject         `json:"folded_into,omitempty"`
}

// subjectState is one subject's findings, and its incident if it has one.
type subjectState struct {
	subject model.Subject
	// timers are sorted by CompareBreach.
	timers []*Timer
	Episode
	// id is the ID of the incident that opened at idOf.
	id   string
	idOf time.Time

	// These are caches; nil means that one must be rebuilt.
	incident *model.Incident
	saved    *SavedSubject
}

func (s *subjectState) open() bool { return !s.Opened.IsZero() }

func (s *subjectState) search(f *model.Finding) int {
	compare := func(t *Timer, f *model.Finding) int { return CompareBreach(&t.Finding, f) }
	i, _ := slices.BinarySearchFunc(s.timers, f, compare)
	return i
}

func (s *subjectState) insert(t *Timer) { s.timers = slices.Insert(s.timers, s.search(&t.Finding), t) }

// find returns the first timer of the same breach as f for which accept is true, or nil.
func (s *subjectState) find(f *model.Finding, accept func(*Timer) bool) *Timer {
	for _, t := range s.timers[s.search(f):] {
		if CompareBreach(&t.Finding, f) != 0 {
			break
		}
		if accept(t) {
			return t
		}
	}
	return nil
}

func (s *subjectState) observe(now time.Time, j *model.Judgement, scope model.Scope, firstSweep bool) change {
	c := s.observeBreaches(now, j, scope, firstSweep)
	waitForPending := s.changingRule()
	s.timers = slices.DeleteFunc(s.timers, func(t *Timer) bool {
		switch {
		case t.matched:
			t.matched = false
			c |= t.recordBreach(scope)
		case t.unknownIn(j) && !scope.LimitLoosened(&t.Finding, t.Breach):
			c |= t.observeUnknown()
		case !j.Judged.Has(t.Rule):
		case !t.firing():
			c = both
			return true
		default:
			if continuesAsAudit(j, t) {
				t.Expected = t.Expected.Worse(model.Outcome{Ending: model.Unwatched})
			}
			ended, outOfScope, changed := t.observeClear(now, j, scope)
			c |= changed
			if ended && (outOfScope || !waitForPending) {
				s.addEnded(now, t)
				return true
			}
		}
		return false
	})
	return c
}

// continuesAsAudit reports whether the timer's breach is now an audit finding, and so has not recovered.
func continuesAsAudit(j *model.Judgement, t *Timer) bool {
	return slices.ContainsFunc(j.Breaches, func(f model.Finding) bool {
		return f.Audit && CompareBreach(&f, &t.Finding) == 0
	})
}

// observeBreaches advances or starts a timer for each breach, and marks those timers as matched.
func (s *subjectState) observeBreaches(
	now time.Time, j *model.Judgement, scope model.Scope, firstSweep bool,
) (c change) {
	var unmatched []*model.Finding
	for i := range j.Breaches {
		if j.Breaches[i].Audit {
			continue
		}
		f := withFiniteNumbers(&j.Breaches[i])
		t := s.find(f, func(t *Timer) bool { return t.Owner == f.Owner })
		if t == nil || s.endEarlierLoss(now, t, f) {
			unmatched = append(unmatched, f)
		} else if !t.matched {
			c |= t.checkLeftover(f, scope)
			c |= t.observeBreach(now, f, j)
			s.markMatched(now, t)
		}
	}
	// A breach that has a new owner keeps its timer. Only now do we know which timers are left for that.
	for _, f := range unmatched {
		t := s.find(f, func(t *Timer) bool { return !t.matched || t.Owner == f.Owner })
		if t == nil {
			t = startTimer(now, f)
			t.Leftover = s.startsAsLeftover(f, scope, firstSweep)
			s.insert(t)
		} else if !t.matched {
			t.checkLeftover(f, scope)
			t.observeBreach(now, f, j)
		}
		s.markMatched(now, t)
		c |= both
	}
	return c | s.clearLeftoversOnNewRule()
}

// changingRule reports whether all firing findings are clearing while another one is pending.
// The same problem then shows under another rule, so the incident stays open for that finding.
func (s *subjectState) changingRule() bool {
	pending := func(t *Timer) bool { return t.State == model.Pending && !t.Unknown }
	return !slices.ContainsFunc(s.timers, (*Timer).breaching) && slices.ContainsFunc(s.timers, pending)
}

func (s *subjectState) markMatched(now time.Time, t *Timer) {
	t.matched = true
	if t.firing() {
		s.addToIncident(now, t)
	}
}

// addToIncident makes a firing finding part of the incident, and opens the incident if necessary.
func (s *subjectState) addToIncident(now time.Time, t *Timer) {
	if !s.open() {
		s.Since, s.Opened = t.Since, now
	}
	if t.Since.Before(s.Since) {
		s.Since = t.Since
	}
	s.Worst = model.Worse(s.Worst, t.Severity)
	s.removeReplaced(t)
}

// restore adds the saved timers. One that fires replaces our own timer of the same breach, if that is still pending.
func (s *subjectState) restore(saved *SavedSubject) {
	// Where two versions share a ledger, an episode can lack its firing timers, and a firing timer its episode.
	switch {
	case !saved.Open():
	case s.open():
		s.Opened = saved.Episode.Opened // the incident keeps the ID that the former leader gave it
	default:
		s.Episode = saved.Episode
	}
	for _, timer := range saved.Timers {
		timer.Unknown = true
		own := s.find(&timer.Finding, func(t *Timer) bool { return t.Owner == timer.Owner })
		if own != nil {
			timer.Leftover = timer.Leftover && own.Leftover
			own.Leftover = timer.Leftover
		}
		switch {
		case own == nil:
			s.insert(&timer)
		case timer.firing() && !own.firing():
			*own = timer
		default:
			continue
		}
		if timer.firing() {
			s.addToIncident(cmp.Or(saved.Episode.Opened, timer.Since), &timer)
		}
	}
}

func (s *subjectState) currentIncident() *model.Incident {
	if s.incident == nil {
		s.incident = s.buildIncident()
	}
	return s.incident
}

func (s *subjectState) buildIncident() *model.Incident {
	if !s.idOf.Equal(s.Opened) {
		s.id, s.idOf = model.NewIncidentID(s.subject, s.Opened), s.Opened
	}
	incident := &model.Incident{ID: s.id, Subject: s.subject, Since: s.Since, Opened: s.Opened, FoldedInto: s.FoldedInto}
	for _, t := range s.timers {
		if t.firing() {
			incident.Findings = append(incident.Findings, t.TrackedFinding)
			incident.Severity = model.Worse(incident.Severity, t.Severity)
		}
	}
	slices.SortStableFunc(incident.Findings, func(a, b model.TrackedFinding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), a.Since.Compare(b.Since))
	})
	incident.Findings = append(incident.Findings, s.Ended...)
	incident.Owners = Owners(incident.Findings)
	return incident
}

func (s *subjectState) toSave() *SavedSubject {
	if s.saved == nil {
		s.saved = &SavedSubject{Subject: s.subject, Episode: s.Episode, Timers: make([]Timer, len(s.timers))}
		for i, t := range s.timers {
			s.saved.Timers[i] = t.toSave()
		}
	}
	return s.saved
}
