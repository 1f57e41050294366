package window

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// contractStates holds what ContractStates needs, so that only a sweep or a new inventory costs a pass over the queues.
type contractStates struct {
	// counted means that unbroken is up to date.
	counted bool
	// unbroken has the states of the queue subjects as if there were no findings. It is sorted by ID.
	unbroken []model.ContractState
	// inVhost keeps the number of subjects, because a vhost that cannot be seen lists no queues.
	inVhost map[contractInVhost]int
	ids     map[*model.Contract]model.ContractID

	// latest is the last result. The others are what it was made from.
	latest    []model.ContractState
	findings  []model.TrackedFinding
	up        bool
	blindApps []bool
}

type contractInVhost struct {
	id    model.ContractID
	vhost string
}

// ContractStates counts each contract's subjects by their state. It returns the same slice while they stay the same.
func (w *Window) ContractStates(findings []model.TrackedFinding) []model.ContractState {
	if w.sweeps == 0 {
		return nil
	}
	c := &w.contractStates
	blindApps := make([]bool, len(w.Apps))
	for i, a := range w.Apps {
		blindApps[i] = a.Blind()
	}
	sameFindings := len(findings) == len(c.findings) && (len(findings) == 0 || &findings[0] == &c.findings[0])
	if c.counted && sameFindings && c.up == w.Sweep.Up && slices.Equal(blindApps, c.blindApps) {
		return c.latest
	}
	if !c.counted {
		w.countSubjects()
	}
	c.counted, c.findings, c.up, c.blindApps = true, findings, w.Sweep.Up, blindApps

	states := stateList(slices.Clone(c.unbroken))
	for _, a := range w.Apps {
		*states.unbrokenCount(a.ContractID(), !a.Blind())++
	}
	if w.Sweep.Up {
		w.countBroken(&states, findings)
	} else {
		for i, s := range states {
			states[i].Kept, states[i].Unjudged = 0, s.Kept+s.Unjudged
		}
	}
	if !slices.Equal(states, c.latest) {
		c.latest = states
	}
	return c.latest
}

// stateList is sorted by ID.
type stateList []model.ContractState

// of finds a contract's state, or adds it.
func (l *stateList) of(id model.ContractID) *model.ContractState {
	i, found := slices.BinarySearchFunc(*l, id, model.ContractState.Compare)
	if !found {
		*l = slices.Insert(*l, i, model.ContractState{ContractID: id})
	}
	return &(*l)[i]
}

// unbrokenCount is the count that a subject without findings belongs to.
func (l *stateList) unbrokenCount(id model.ContractID, judged bool) *int {
	if judged {
		return &l.of(id).Kept
	}
	return &l.of(id).Unjudged
}

func (w *Window) countSubjects() {
	c := &w.contractStates
	if c.ids == nil {
		c.ids = make(map[*model.Contract]model.ContractID, len(w.Contracts.List))
		for _, contract := range w.Contracts.List {
			c.ids[contract] = contract.ID()
		}
	}
	var states stateList
	inVhost := make(map[contractInVhost]int, len(c.inVhost))
	count := func(id model.ContractID, vhost string, judged bool) {
		*states.unbrokenCount(id, judged)++
		inVhost[contractInVhost{id, vhost}]++
	}
	for _, q := range w.Queues {
		id, configured := c.ids[q.Contract]
		sameID := func(other *Queue) bool { return c.ids[other.Contract] == id }
		if configured && q.Group.Queues[slices.IndexFunc(q.Group.Queues, sameID)] == q {
			count(id, q.ID.Vhost, q.Group.judged())
		}
	}
	for subject, m := range w.Missing {
		if id, configured := c.ids[m.Contract]; configured && w.countsAsMissing(subject) {
			count(id, m.ID.Vhost, !w.Hidden(m.ID.Vhost))
		}
	}
	var configured map[model.ContractID]bool
	for key, before := range c.inVhost {
		if key.vhost == "" || !w.Hidden(key.vhost) || before <= inVhost[key] {
			continue
		}
		if configured == nil {
			configured = map[model.ContractID]bool{}
			for _, id := range c.ids {
				configured[id] = true
			}
		}
		if configured[key.id] {
			states.of(key.id).Unjudged += before - inVhost[key]
			inVhost[key] = before
		}
	}
	c.unbroken, c.inVhost = states, inVhost
}

func (w *Window) countsAsMissing(subject model.Subject) bool {
	m, missing := w.Missing[subject]
	return missing && w.Groups[subject] == nil && !m.Contract.Disable.Has(model.QueueMissing)
}

func (g *Group) judged() bool {
	return !slices.ContainsFunc(g.Queues, func(q *Queue) bool { return q.report == nil || !q.report.Judged() })
}

// countBroken moves the subjects that have a finding to Broken. The findings are sorted by subject.
func (w *Window) countBroken(states *stateList, findings []model.TrackedFinding) {
	var broken []model.ContractID // for the current subject
	for i := range findings {
		f := &findings[i]
		if i > 0 && f.Subject != findings[i-1].Subject {
			broken = broken[:0]
		}
		if !f.BreaksContract() {
			continue
		}
		id, judged, ok := w.contractOfFinding(&f.Finding)
		if !ok || slices.Contains(broken, id) {
			continue
		}
		broken = append(broken, id)
		states.of(id).Broken++
		if judged.Known {
			*states.unbrokenCount(id, judged.Value)--
		}
	}
}

// contractOfFinding finds the contract that a finding was judged under, and says whether its subject is counted as
// judged. That is unknown for a deleted queue, which counts only while it has a finding.
func (w *Window) contractOfFinding(f *model.Finding) (id model.ContractID, judged model.Maybe[bool], ok bool) {
	ids := w.contractStates.ids
	switch g := w.Groups[f.Subject]; {
	case f.Subject.Kind == model.AppSubject:
		if a := w.app(f.Subject.Name); a != nil {
			return a.ContractID(), model.Some(!a.Blind()), true
		}
	case g != nil:
		q := w.byID[f.QueueID()]
		if q == nil || q.Group != g { // it is about the subject's share of a DLQ, or about a deleted queue
			q = w.byID[model.QueueID{Vhost: f.Subject.Vhost, Name: f.Subject.Name}]
		}
		if q != nil && q.Group == g {
			id, ok = ids[q.Contract]
			return id, model.Some(g.judged()), ok
		}
	case w.countsAsMissing(f.Subject):
		id, ok = ids[w.Missing[f.Subject].Contract]
		return id, model.Some(!w.Hidden(f.Subject.Vhost)), ok
	case len(w.Deleted[f.Subject]) > 0:
		q := w.Deleted[f.Subject][0]
		return q.Contract.ID(), judged, q.HasContract
	}
	return id, judged, false
}
