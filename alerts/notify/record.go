package notify

import (
	"errors"
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// maxRetryAfter keeps a receiver's mistake from stopping its posts permanently.
const maxRetryAfter = time.Hour

var (
	failureBackoff = retry.Backoff{Min: time.Second, Max: 30 * time.Second}
	// unreachableBackoff is for failures that a person must fix first.
	unreachableBackoff = retry.Backoff{Min: time.Second, Max: 2 * time.Minute}
)

// asSendError returns nil for nil. After an error of another type, it is unknown whether the post arrived.
func asSendError(err error) *SendError {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*SendError](err)
	if !ok {
		return &SendError{Failure: Uncertain, Reason: err.Error()}
	}
	return &SendError{Failure: failure.Failure, Reason: failure.Reason, RetryAfter: min(failure.RetryAfter, maxRetryAfter)}
}

// record stores a job's result. A post counts as delivered only from here on.
func (p *planner) record(now time.Time, j *job, ref MessageRef, err error) {
	r, failure := j.recipient, asSendError(err)
	if failure != nil {
		r.status.Failed++
	}
	if j.edited != nil {
		p.recordEdit(now, j, failure)
		return
	}
	r.limit.busy, r.limit.freeAt = false, now.Add(r.traits.Pace)
	for _, it := range j.items {
		it.sending = false
	}
	if failure != nil {
		p.recordFailure(now, j, failure)
		return
	}
	r.failures, r.unreachable, r.status.Problem = 0, false, ""
	r.status.Sent++
	r.status.LastSent = now
	if len(j.items) < r.maxBatch {
		r.maxBatch = 0
	}
	switch j.kind {
	case AuditDigest:
		p.recordAudit(now, r, j.audit)
	case Standing:
		r.record.IdleDigestAt = now
		p.saveRecipient(r)
	default:
		p.recordItems(now, j, ref)
	}
}

func (p *planner) recordItems(now time.Time, j *job, ref MessageRef) {
	r := j.recipient
	p.messageCount++
	id := fmt.Sprintf("%d.%d", now.UnixNano(), p.messageCount)
	m := &message{ID: id, Ref: ref, Began: j.post.Kind, At: now, Address: r.address, editedAt: now}
	for i, it := range j.items {
		if startsMessage(j.kind) || !it.posted() {
			it.Message, it.Shown, it.shownValues, it.Repeats = m, it.sent, it.sentValues, 0
		}
		before := it.Notified
		it.markNotified(now, j.kind)
		if r.traits.Stateful {
			p.recordState(j.kind, it.delivery, j.post.Incidents[i].Severity)
		}
		// A resend that only keeps the incident open in the receiver need not be saved.
		if j.kind != Refreshed || before != it.Notified {
			p.markChanged(it.delivery)
		}
	}
	if j.kind == Opened {
		if j.post.Kind != Digest || clock.Elapsed(now, r.openedAt, stormTimeout) {
			r.digests = 0
		}
		r.openedAt = now
		if j.post.Kind == Digest {
			r.digests++
		}
	}
	if j.dropped > 0 {
		r.record.Dropped = max(r.record.Dropped-j.dropped, 0)
		p.saveRecipient(r)
	}
}

// markNotified records what an accepted post of this kind has said.
func (it item) markNotified(now time.Time, kind Kind) {
	d, sent := it.delivery, it.sent
	d.PostedAt, d.refusal, d.fromSharedLedger = now, "", false
	switch kind {
	case FirstStart:
		d.Notified.Closed, d.Uncertain = sent.Closed, false
	case Opened, Affected, Escalated, Reopened:
		d.Notified, d.NotifiedDepth, d.Worse, d.Uncertain = sent, it.sentDepth, "", false
		d.AlertedAt, d.RemindedAt = now, now
		d.skipNoticeResolution()
	case Refreshed:
		if sent.Silenced {
			return
		}
		if d.Worse != "" || !d.Notified.Rules.Has(model.DeadLetters) {
			d.NotifiedDepth, d.Worse = it.sentDepth, ""
		}
		d.Notified = sent
	case Worsened:
		d.Notified.Rules.RuleSet |= sent.Rules.RuleSet
		d.Notified.Severity, d.Notified.Silenced = model.Worse(d.Notified.Severity, sent.Severity), false
		d.NotifiedDepth, d.Worse, d.RemindedAt, d.worsenedAt = it.sentDepth, "", now, now
	case RuleAdded:
		if !d.Notified.Rules.Has(model.DeadLetters) {
			d.NotifiedDepth = it.sentDepth
		}
		d.Notified.Rules.RuleSet |= sent.Rules.RuleSet
		d.RemindedAt = clock.Later(d.RemindedAt, d.AlertedAt)
	case Reminder:
		if d.Notified.Silenced {
			d.AlertedAt = now
		}
		d.Notified.Silenced, d.RemindedAt = false, now
	case Acknowledged:
		d.Notified.Acknowledged = sent.Acknowledged
	case Silenced:
		d.Notified.Silenced = true
	case Resolved:
		d.Notified.Closed, d.Uncertain, d.Message.repliedAt = sent.Closed, false, now
	}
}

func (p *planner) recordFailure(now time.Time, j *job, failure *SendError) {
	r, backoff := j.recipient, failureBackoff
	r.status.Problem = failure.Reason
	r.limit.freeAt = clock.Later(r.limit.freeAt, now.Add(failure.RetryAfter))
	switch {
	case failure.Failure == MessageGone && j.post.Message != (MessageRef{}):
		p.recordDeletedMessage(j.items[0].Message)
		return
	case failure.Failure == Refused || failure.Failure == MessageGone:
		j.recordRefusal(now, failure.Reason)
		return
	case failure.Failure == Uncertain && (startsMessage(j.kind) || j.kind == Reopened || j.kind == Resolved):
		for _, it := range j.items {
			it.Uncertain = true
			p.markChanged(it.delivery)
		}
	case failure.Failure == Unreachable:
		r.unreachable, backoff = true, unreachableBackoff
	}
	r.failures++
	if r.failures == 1 {
		r.failingSince = now
	}
	r.retryAt = now
	if failure.RetryAfter == 0 {
		r.retryAt = now.Add(backoff.Delay(r.failures))
	}
}

// recordRefusal halves the size of the next post until it holds only the refused incident, and then delays that one.
func (j *job) recordRefusal(now time.Time, reason string) {
	r := j.recipient
	switch {
	case j.kind == AuditDigest:
		r.record.AuditAt = now
	case j.kind == Standing:
		r.record.IdleDigestAt = now
	case len(j.items) > 1:
		r.maxBatch = len(j.items) / 2
	default:
		j.items[0].refusal, j.items[0].refusedAt, r.maxBatch = reason, now, 0
	}
}

// recordDeletedMessage makes the open incidents of a deleted message get a new one.
func (p *planner) recordDeletedMessage(m *message) {
	m.Ref = MessageRef{}
	for _, d := range m.members {
		if d.Message == m && !d.closed() && d.Opening != FirstStart {
			d.Message, d.Notified = nil, summary{}
		}
		p.markChanged(d)
	}
}
