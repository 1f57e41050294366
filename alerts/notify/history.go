package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// mostEnded bounds the resolved findings that an incident keeps.
const mostEnded = 50

// Episode is what an open incident holds beyond its firing findings.
type Episode struct {
	Since      time.Time              `json:"since"`
	Opened     time.Time              `json:"opened"`
	Worst      model.Severity         `json:"worst"`
	Ended      []model.TrackedFinding `json:"ended,omitempty"`
	FoldedInto *model.Subject         `json:"folded_into,omitempty"`
}

// history is one subject's findings, and its incident if it has one.
type history struct {
	subject model.Subject
	// timers are sorted by what is in breach.
	timers []*Timer
	Episode

	incident *model.Incident
	saved    *SavedSubject
}

func (h *history) open() bool { return !h.Opened.IsZero() }

// over reports whether the incident has lost its last firing finding.
func (h *history) over() bool {
	return h.open() && !slices.ContainsFunc(h.timers, func(t *Timer) bool { return t.State == model.Firing })
}

func (h *history) search(f *model.Finding) int {
	i, _ := slices.BinarySearchFunc(h.timers, f, func(t *Timer, f *model.Finding) int { return compareBreach(&t.Finding, f) })
	return i
}

func (h *history) insert(t *Timer) { h.timers = slices.Insert(h.timers, h.search(&t.Finding), t) }

// find returns a timer of the same breach as f that suits, or nil.
func (h *history) find(f *model.Finding, suits func(*Timer) bool) *Timer {
	for _, t := range h.timers[h.search(f):] {
		if compareBreach(&t.Finding, f) != 0 {
			break
		}
		if suits(t) {
			return t
		}
	}
	return nil
}

func (h *history) observe(now time.Time, j *model.Judgement) (c change) {
	var unmatched []*model.Finding
	for i := range j.Breaches {
		if j.Breaches[i].Audit {
			continue
		}
		f := finite(&j.Breaches[i])
		if t := h.find(f, func(t *Timer) bool { return t.Owner == f.Owner }); t == nil {
			unmatched = append(unmatched, f)
		} else if !t.listed {
			c |= t.breach(now, f, j.StaleAfter)
			h.list(now, t)
		}
	}
	// Only now is it known which timers are left over for a breach that has changed its owner.
	for _, f := range unmatched {
		t := h.find(f, func(t *Timer) bool { return !t.listed || t.Owner == f.Owner })
		if t == nil {
			t = startTimer(now, f)
			h.insert(t)
		} else if !t.listed {
			t.breach(now, f, j.StaleAfter)
		}
		h.list(now, t)
		c |= turned
	}
	handingOver := h.handingOver()
	h.timers = slices.DeleteFunc(h.timers, func(t *Timer) bool {
		switch {
		case t.listed:
			t.listed = false
		case j.Unknown.Has(t.Rule):
			c |= t.lose()
		case j.Judged.Has(t.Rule):
			over, moved := t.ok(now, j.StaleAfter)
			c |= moved
			if over && t.State == model.Firing {
				if handingOver {
					return false
				}
				h.retire(now, t)
			}
			return over
		}
		return false
	})
	return c
}

// handingOver reports whether all that fires is clearing while another breach is
// pending. The problem has only changed its form, so the incident waits for that one.
func (h *history) handingOver() (pending bool) {
	for _, t := range h.timers {
		if t.State == model.Firing && !t.Clearing {
			return false
		}
		pending = pending || t.State == model.Pending && !t.Unknown
	}
	return pending
}

func (h *history) list(now time.Time, t *Timer) {
	t.listed = true
	if t.State == model.Firing {
		h.join(now, t)
	}
}

// join makes a firing finding part of the incident, which it opens if need be.
func (h *history) join(now time.Time, t *Timer) {
	if !h.open() {
		h.Since, h.Opened = t.Since, now
	}
	if t.Since.Before(h.Since) {
		h.Since = t.Since
	}
	h.Worst = model.Worse(h.Worst, t.Severity)
	again := func(ended model.TrackedFinding) bool { return compareFinding(&ended.Finding, &t.Finding) == 0 }
	if i := slices.IndexFunc(h.Ended, again); i >= 0 {
		h.Ended = slices.Concat(h.Ended[:i], h.Ended[i+1:])
	}
}

// retire keeps a resolved finding with its incident. Saved states share Ended, so it is never written in place.
func (h *history) retire(now time.Time, t *Timer) {
	ended := t.TrackedFinding
	ended.Ended, ended.Clearing, ended.Unknown = now, false, false
	h.Ended = slices.Concat([]model.TrackedFinding{ended}, h.Ended[:min(len(h.Ended), mostEnded-1)])
}

func (h *history) adopt(now time.Time, incident *model.Incident) (c change) {
	wasOpen := h.open()
	for _, f := range incident.Findings {
		if !f.Ended.IsZero() {
			continue
		}
		t := h.find(&f.Finding, func(*Timer) bool { return true })
		switch {
		case t == nil:
			f.Unknown, f.Clearing = true, false
			t = &Timer{TrackedFinding: f}
			h.insert(t)
		case t.State == model.Firing:
			continue
		}
		t.Since, t.Peak = f.Since, max(t.Peak, f.Peak)
		t.fire()
		h.join(now, t)
		c = turned
	}
	if !wasOpen && h.open() {
		h.Opened = incident.Opened
	}
	return c
}

func (h *history) current() *model.Incident {
	if h.incident == nil {
		h.incident = h.build()
	}
	return h.incident
}

func (h *history) build() *model.Incident {
	incident := &model.Incident{Subject: h.subject, Since: h.Since, Opened: h.Opened, FoldedInto: h.FoldedInto}
	for _, t := range h.timers {
		if t.State == model.Firing {
			incident.Findings = append(incident.Findings, t.TrackedFinding)
			incident.Severity = model.Worse(incident.Severity, t.Severity)
		}
	}
	slices.SortStableFunc(incident.Findings, func(a, b model.TrackedFinding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), a.Since.Compare(b.Since))
	})
	incident.Findings = append(incident.Findings, h.Ended...)
	incident.Owners = ownersOf(incident.Findings)
	return incident
}

func (h *history) save() *SavedSubject {
	if h.saved == nil {
		h.saved = &SavedSubject{Subject: h.subject, Episode: h.Episode, Timers: make([]Timer, len(h.timers))}
		for i, t := range h.timers {
			h.saved.Timers[i] = Timer{TrackedFinding: t.TrackedFinding, Watched: t.Watched}
		}
	}
	return h.saved
}

func ownersOf(findings []model.TrackedFinding) []string {
	owners := make([]string, len(findings))
	for i := range findings {
		owners[i] = findings[i].Owner
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}
