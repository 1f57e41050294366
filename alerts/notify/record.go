package notify

import (
	"errors"
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/model"
)

const (
	// The wait after a failure doubles from firstRetry to longestRetry, or to
	// longestUnreachable where someone must fix something first.
	firstRetry         = time.Second
	longestRetry       = 30 * time.Second
	longestUnreachable = 2 * time.Minute
	// longestRetryAfter keeps a receiver's mistake from silencing a lane for good.
	longestRetryAfter = time.Hour
)

// failureOf returns nil for nil. An error of another type leaves open whether the post arrived.
func failureOf(err error) *SendError {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*SendError](err)
	if !ok {
		return &SendError{Failure: Uncertain, Reason: err.Error()}
	}
	return &SendError{Failure: failure.Failure, Reason: failure.Reason, RetryAfter: min(failure.RetryAfter, longestRetryAfter)}
}

// record takes a job's outcome. Only here does anything come to count as told.
func (p *planner) record(now time.Time, j *job, ref MessageRef, err error) {
	j.lane.busy = false
	r, failure := j.route, failureOf(err)
	if failure != nil {
		r.status.Failed++
	}
	if j.edited != nil {
		p.recordEdit(now, j, failure)
		return
	}
	j.lane.freeAt = now.Add(r.traits.Pace)
	for _, it := range j.items {
		it.busy = false
	}
	if failure != nil {
		p.recordFailure(now, j, failure)
		return
	}
	r.failures, r.unreachable, r.status.Problem = 0, false, ""
	r.status.Sent++
	r.status.LastSent = now
	if len(j.items) < r.most {
		r.most = 0
	}
	switch j.kind {
	case AuditDigest:
		p.recordAudit(now, r, j.audit)
	case Standing:
		r.memory.StandingAt = now
		p.saveRoute(r)
	default:
		p.recordItems(now, j, ref)
	}
}

func (p *planner) recordItems(now time.Time, j *job, ref MessageRef) {
	r := j.route
	p.sequence++
	m := &message{ID: fmt.Sprintf("%d.%d", now.UnixNano(), p.sequence), Ref: ref, Began: j.post.Kind, At: now, Address: r.address, editedAt: now}
	for i, it := range j.items {
		if starts(j.kind) || !it.told() {
			it.Message, it.Shown, it.numbers, it.Repeats = m, it.sent, it.sentNumbers, 0
			it.stray = it.stray || p.role != leading
		}
		before := it.Told
		it.accept(now, j.kind)
		if r.traits.Stateful {
			p.recordState(j.kind, it.delivery, j.post.Incidents[i].Severity)
		}
		// Keeping an incident alive elsewhere changes nothing that a restart needs.
		if j.kind != Refreshed || before != it.Told {
			p.touch(it.delivery)
		}
	}
	if j.kind == Opened {
		if j.post.Kind != Digest || clock.Elapsed(now, r.openedAt, stormOver) {
			r.digests = 0
		}
		r.openedAt = now
		if j.post.Kind == Digest {
			r.digests++
		}
	}
	if j.dropped > 0 {
		r.memory.Dropped = max(r.memory.Dropped-j.dropped, 0)
		p.saveRoute(r)
	}
}

// accept notes what a post of this kind has told.
func (it item) accept(now time.Time, kind Kind) {
	d, sent := it.delivery, it.sent
	d.Posted, d.refused, d.foreign = now, "", false
	switch kind {
	case FirstStart:
		d.Told.Closed, d.Doubt = sent.Closed, false
	case Opened, Affected, Escalated, Reopened:
		d.Told, d.Level, d.Worse, d.Doubt = sent, it.sentLevel, "", false
		d.Alerted, d.Reminded = now, now
	case Refreshed:
		if sent.Silenced {
			return
		}
		if d.Worse != "" || !d.Told.Rules.Has(model.DeadLetters) {
			d.Level, d.Worse = it.sentLevel, ""
		}
		d.Told = sent
	case Worsened:
		d.Told.Rules.RuleSet |= sent.Rules.RuleSet
		d.Told.Severity, d.Told.Silenced = model.Worse(d.Told.Severity, sent.Severity), false
		d.Level, d.Worse, d.Reminded, d.worsenedAt = it.sentLevel, "", now, now
	case RuleAdded:
		if !d.Told.Rules.Has(model.DeadLetters) {
			d.Level = it.sentLevel
		}
		d.Told.Rules.RuleSet |= sent.Rules.RuleSet
		d.Reminded = clock.Later(d.Reminded, d.Alerted)
	case Reminder:
		if d.Told.Silenced {
			d.Alerted = now
		}
		d.Told.Silenced, d.Reminded = false, now
	case Acknowledged:
		d.Told.Acknowledged = sent.Acknowledged
	case Silenced:
		d.Told.Silenced = true
	case Resolved:
		d.Told.Closed, d.Doubt, d.Message.repliedAt = sent.Closed, false, now
	}
}

func (p *planner) recordFailure(now time.Time, j *job, failure *SendError) {
	r := j.route
	r.status.Problem = failure.Reason
	j.lane.freeAt = clock.Later(j.lane.freeAt, now.Add(failure.RetryAfter))
	switch {
	case failure.Failure == MessageGone && j.post.Message != (MessageRef{}):
		p.startOver(j.items[0].Message)
		return
	case failure.Failure == Refused || failure.Failure == MessageGone:
		p.recordRefusal(now, j, failure.Reason)
		return
	case failure.Failure == Uncertain && (starts(j.kind) || j.kind == Reopened || j.kind == Resolved):
		for _, it := range j.items {
			it.Doubt = true
			p.touch(it.delivery)
		}
	}
	r.failures++
	if r.failures == 1 {
		r.failingSince = now
	}
	longest := longestRetry
	if failure.Failure == Unreachable {
		r.unreachable, longest = true, longestUnreachable
	}
	r.retryAt = now
	if failure.RetryAfter == 0 {
		r.retryAt = now.Add(min(firstRetry<<min(r.failures-1, 10), longest))
	}
}

// recordRefusal halves the post until the incident that is refused stands alone, and then sets that aside.
func (p *planner) recordRefusal(now time.Time, j *job, reason string) {
	r := j.route
	switch {
	case j.kind == AuditDigest:
		r.memory.AuditAt = now
	case j.kind == Standing:
		r.memory.StandingAt = now
	case len(j.items) > 1:
		r.most = len(j.items) / 2
	default:
		j.items[0].refused, j.items[0].refusedAt, r.most = reason, now, 0
	}
}

// startOver has the incidents of a message that was deleted told in a new one.
func (p *planner) startOver(m *message) {
	m.Ref = MessageRef{}
	for _, d := range m.members {
		if d.Message == m && d.now.Closed == 0 && d.Opening != FirstStart {
			d.Message, d.Told = nil, stage{}
		}
		p.touch(d)
	}
}
