package tracker

import (
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// auditFindings holds findings that have no timers: each verdict adds or removes them at once.
type auditFindings struct {
	// bySubject holds lists in the order of CompareFinding.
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
	var buffer [8]*model.Finding // avoids an allocation when nothing changes
	after := buffer[:0]
	for i := range j.Breaches {
		if f := &j.Breaches[i]; f.Audit {
			after = append(after, reuse(before, f))
		}
	}
	for _, old := range before {
		if (!j.Judged.Has(old.Rule) || j.Unknown.Has(old.Rule)) && !hasBreach(j, old) {
			after = append(after, old)
		}
	}
	slices.SortStableFunc(after, CompareFinding)
	after = slices.CompactFunc(after, func(a, b *model.Finding) bool { return CompareFinding(a, b) == 0 })
	switch {
	case slices.Equal(before, after):
		return false
	case len(after) == 0:
		return a.remove(j.Subject)
	}
	kept := make([]*model.Finding, len(after)) // slices.Clone would move buffer to the heap
	copy(kept, after)
	a.bySubject[j.Subject], a.sorted = kept, nil
	return true
}

// reuse returns the stored finding if f has the same content, and otherwise a copy of f.
func reuse(stored []*model.Finding, f *model.Finding) *model.Finding {
	if i, ok := slices.BinarySearchFunc(stored, f, CompareFinding); ok && sameContent(stored[i], f) {
		return stored[i]
	}
	return new(*f)
}

// hasBreach reports whether j has the breach in any form, even for another owner or not as an audit finding.
func hasBreach(j *model.Judgement, f *model.Finding) bool {
	for i := range j.Breaches {
		if CompareBreach(&j.Breaches[i], f) == 0 {
			return true
		}
	}
	return false
}

func (a *auditFindings) remove(subject model.Subject) bool {
	_, stored := a.bySubject[subject]
	if stored {
		delete(a.bySubject, subject)
		a.sorted = nil
	}
	return stored
}

func (a *auditFindings) all() []*model.Finding {
	if a.sorted == nil && len(a.bySubject) > 0 {
		for _, subject := range slices.SortedFunc(maps.Keys(a.bySubject), model.Subject.Compare) {
			a.sorted = append(a.sorted, a.bySubject[subject]...)
		}
	}
	return a.sorted
}
