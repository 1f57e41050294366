package notify

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// editPace keeps all channels together under Slack's 50 updates a minute for a workspace.
	editPace = 1500 * time.Millisecond
	// These are the shortest times between two edits of a message: for a new state, and for new values.
	stateEditPeriod        = time.Second
	digestStateEditPeriod  = 15 * time.Second
	valuesEditPeriod       = 15 * time.Second
	digestValuesEditPeriod = time.Minute
	// Fewer people watch an old message, so the period for values grows to its age divided by ageDivisor.
	ageDivisor          = 20
	maxValuesEditPeriod = 15 * time.Minute
	editRetryDelay      = 15 * time.Second
)

var valuesSeed = maphash.MakeSeed()

// hashValues identifies the values that the delivery's message should show.
func (d *delivery) hashValues() uint64 {
	type values struct {
		earlier           uint64
		summary           string
		value             float64
		clearing, unknown bool
	}
	hash := uint64(len(d.symptoms))
	for f := range unresolved(d.Incident) {
		hash = maphash.Comparable(valuesSeed, values{hash, f.Summary, f.Value, f.Clearing, f.Unknown})
	}
	return hash
}

// editNeed is why a message needs an edit. A higher value is more urgent.
type editNeed int

const (
	noEdit editNeed = iota
	newValues
	newState
)

func (m *message) editNeed(now time.Time) editNeed {
	r, statePeriod, valuesPeriod := m.members[0].recipient, stateEditPeriod, valuesEditPeriod
	if len(m.members) > 1 {
		statePeriod, valuesPeriod = digestStateEditPeriod, digestValuesEditPeriod
	}
	valuesPeriod = min(max(valuesPeriod, now.Sub(m.At)/ageDivisor), maxValuesEditPeriod)
	stateChanged := func(d *delivery) bool { return d.Shown != d.Current.status }
	valuesChanged := func(d *delivery) bool { return d.shownValues != d.hashValues() }
	switch {
	case !r.traits.Threads || m.ReadOnly || r.backedUp() || r.abandoned(now) || now.Sub(m.editedAt) < statePeriod:
		return noEdit
	case slices.ContainsFunc(m.members, stateChanged):
		return newState
	case now.Sub(m.editedAt) >= valuesPeriod && slices.ContainsFunc(m.members, valuesChanged):
		return newValues
	}
	return noEdit
}

// nextToEdit returns the message that most needs an edit, or nil.
// Edits have their own rate limit, so they never delay a post.
func (p *planner) nextToEdit(now time.Time) (best *message) {
	if p.editLimit.busy || p.editLimit.freeAt.After(now) {
		return nil
	}
	bestNeed := noEdit
	for _, m := range p.messages {
		need := m.editNeed(now)
		if need == noEdit || need < bestNeed {
			continue
		}
		if need > bestNeed || cmp.Or(m.editedAt.Compare(best.editedAt), strings.Compare(m.ID, best.ID)) < 0 {
			best, bestNeed = m, need
		}
	}
	return best
}

func (p *planner) startEdit(now time.Time, m *message) *job {
	p.editLimit.busy = true
	members := worstFirst(m.members)
	first := members[0]
	j := newJob(now, first.recipient, Refreshed)
	j.edited, j.post.Mention, j.post.Message, j.post.Began = m, m.Mentioned, m.Ref, m.Began
	for _, d := range members {
		j.items = append(j.items, newItem(d))
		j.post.Incidents = append(j.post.Incidents, *d.Incident)
	}
	if len(members) == 1 {
		j.post.Note = first.noteFor(now, Opened)
		if first.Current.Affected {
			j.post.For, j.post.Incidents = first.For, append(j.post.Incidents, first.symptoms...)
		}
	}
	return j
}

func (p *planner) recordEdit(now time.Time, j *job, failure *SendError) {
	m := j.edited
	m.editedAt, p.editLimit = now, rateLimit{freeAt: now.Add(editPace)}
	if failure != nil && failure.Failure != MessageGone {
		p.editLimit.freeAt = clock.Later(p.editLimit.freeAt, now.Add(failure.RetryAfter))
		// The message waits, so that it cannot use up the edits of all the others.
		m.editedAt = now.Add(refusedRetryDelay)
		if failure.Failure == Retry || failure.Failure == Uncertain {
			m.editedAt = now.Add(editRetryDelay)
		}
		return
	}
	m.ReadOnly = failure != nil
	for _, it := range j.items {
		if it.Message != m {
			continue
		}
		if it.Shown != it.facts.status || m.ReadOnly {
			p.markChanged(it.delivery)
		}
		it.Shown, it.shownValues = it.facts.status, it.values
	}
}
