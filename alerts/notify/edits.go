package notify

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// editPace keeps all channels together under Slack's 50 updates a minute for a workspace.
	editPace = 1500 * time.Millisecond
	// A change of stage shows after showStage, or in a digest after showDigestStage.
	showStage       = time.Second
	showDigestStage = 15 * time.Second
)

var evidenceSeed = maphash.MakeSeed()

// evidence identifies the numbers that the delivery's message should show.
func (d *delivery) evidence() uint64 {
	sum := uint64(len(d.symptoms))
	for f := range unresolved(d.Incident) {
		sum = sum*31 + maphash.Comparable(evidenceSeed, struct {
			summary           string
			value             float64
			clearing, unknown bool
		}{f.Summary, f.Value, f.Clearing, f.Unknown})
	}
	return sum
}

// numbersPeriod is how often a message's numbers are edited: less often as fewer people watch it.
func (m *message) numbersPeriod(now time.Time) time.Duration {
	period := 15 * time.Second
	if len(m.members) > 1 {
		period = time.Minute
	}
	return min(max(period, now.Sub(m.At)/20), 15*time.Minute)
}

// nextEdit picks the message that most needs an edit. Edits have a lane of their own, so none delays a post.
func (p *planner) nextEdit(now time.Time) *job {
	if p.edits.busy || p.edits.freeAt.After(now) {
		return nil
	}
	var best *message
	bestTurned := false
	for _, m := range p.messages {
		turned, stale := m.outdated(now)
		if !stale || bestTurned && !turned {
			continue
		}
		if best == nil || turned != bestTurned || m.editedAt.Before(best.editedAt) || m.editedAt.Equal(best.editedAt) && m.ID < best.ID {
			best, bestTurned = m, turned
		}
	}
	if best == nil {
		return nil
	}
	members := worstFirst(slices.Clone(best.members))
	r := members[0].route
	p.edits.busy = true
	j := &job{route: r, lane: &p.edits, kind: Refreshed, edited: best}
	j.post = Post{Kind: Refreshed, At: now, Owner: r.owner.Name, Message: best.Ref, Began: best.Began}
	for _, d := range members {
		j.items = append(j.items, item{delivery: d, sent: d.now, sentNumbers: d.evidence()})
		j.post.Incidents = append(j.post.Incidents, *d.Incident)
	}
	if len(members) == 1 {
		j.post.Note = members[0].noteFor(Opened)
	}
	if best.Began == Affected {
		j.post.Incidents = append(j.post.Incidents, members[0].symptoms...)
	}
	return j
}

// outdated reports whether the message is due an edit, and whether that is for more than its numbers.
func (m *message) outdated(now time.Time) (turned, stale bool) {
	wait := showStage
	if len(m.members) > 1 {
		wait = showDigestStage
	}
	if r := m.members[0].route; r.failures > 0 && r.status.Pending > 0 || now.Before(m.editedAt.Add(wait)) {
		return false, false
	}
	if slices.ContainsFunc(m.members, func(d *delivery) bool { return d.Shown != d.now }) {
		return true, true
	}
	if now.Before(clock.Later(m.editedAt, m.checkedAt).Add(m.numbersPeriod(now))) {
		return false, false
	}
	if slices.ContainsFunc(m.members, func(d *delivery) bool { return d.numbers != d.evidence() }) {
		return false, true
	}
	m.checkedAt = now
	return false, false
}

func (p *planner) recordEdit(now time.Time, j *job, failure *SendError) {
	m := j.edited
	m.editedAt, p.edits.freeAt = now, now.Add(editPace)
	if failure != nil && failure.Failure != MessageGone {
		p.edits.freeAt = clock.Later(p.edits.freeAt, now.Add(failure.RetryAfter))
		// The message waits, so that it cannot use up the edits of all the others.
		m.editedAt = now.Add(retryRefused)
		if failure.Failure == Retry || failure.Failure == Uncertain {
			m.editedAt = now.Add(showDigestStage)
		}
		return
	}
	m.Frozen = failure != nil
	for _, it := range j.items {
		if it.Message != m {
			continue
		}
		if it.Shown != it.sent || m.Frozen {
			p.touch(it.delivery)
		}
		it.Shown, it.numbers = it.sent, it.sentNumbers
	}
}
