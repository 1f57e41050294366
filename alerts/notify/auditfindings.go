package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// auditFindings holds findings that have no timers: they come and go with the verdict.
type auditFindings struct {
	// bySubject holds lists in the order of compareFinding.
	bySubject map[model.Subject][]*model.Finding
	// sorted is a cache; nil means that it must be rebuilt.
	sorted []*model.Finding
}

// observe reports whether the judgement changed anything.
func (a *auditFindings) observe(j *model.Judgement) bool {
	before := a.bySubject[j.Subject]
	if len(before) == 0 && len(j.Breaches) == 0 {
		return false
	}
	var room [8]*model.Finding
	after := room[:0]
	for i := range j.Breaches {
		if f := &j.Breaches[i]; f.Audit {
			after = append(after, reuse(before, f))
		}
	}
	for _, old := range before {
		if (!j.Judged.Has(old.Rule) || j.Unknown.Has(old.Rule)) && !lists(j, old) {
			after = append(after, old)
		}
	}
	slices.SortStableFunc(after, compareFinding)
	after = slices.CompactFunc(after, func(a, b *model.Finding) bool { return compareFinding(a, b) == 0 })
	switch {
	case slices.Equal(before, after):
		return false
	case len(after) == 0:
		return a.forget(j.Subject)
	case a.bySubject == nil:
		a.bySubject = map[model.Subject][]*model.Finding{}
	}
	kept := make([]*model.Finding, len(after))
	copy(kept, after)
	a.bySubject[j.Subject], a.sorted = kept, nil
	return true
}

// reuse returns the finding that is already held if f says nothing new, else a copy of f.
func reuse(held []*model.Finding, f *model.Finding) *model.Finding {
	if i, ok := slices.BinarySearchFunc(held, f, compareFinding); ok && readsTheSame(held[i], f) {
		return held[i]
	}
	return new(*f)
}

// lists reports whether j has the breach in any form: for another owner, or as an incident's.
func lists(j *model.Judgement, f *model.Finding) bool {
	for i := range j.Breaches {
		if compareBreach(&j.Breaches[i], f) == 0 {
			return true
		}
	}
	return false
}

func (a *auditFindings) forget(subject model.Subject) bool {
	_, held := a.bySubject[subject]
	if held {
		delete(a.bySubject, subject)
		a.sorted = nil
	}
	return held
}

// holdsAny reports whether a finding that has just ended lives on as an audit finding, and so has not recovered.
func (a *auditFindings) holdsAny(subject model.Subject, ended []model.TrackedFinding, now time.Time) bool {
	for i := range ended {
		_, held := slices.BinarySearchFunc(a.bySubject[subject], &ended[i].Finding, compareBreach)
		if held && ended[i].Ended.Equal(now) {
			return true
		}
	}
	return false
}

func (a *auditFindings) all() []*model.Finding {
	if a.sorted == nil && len(a.bySubject) > 0 {
		for _, subject := range slices.SortedFunc(maps.Keys(a.bySubject), model.Subject.Compare) {
			a.sorted = append(a.sorted, a.bySubject[subject]...)
		}
	}
	return a.sorted
}
