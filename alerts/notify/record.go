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
	limited := *failure
	limited.RetryAfter = min(failure.RetryAfter, maxRetryAfter)
	return &limited
}

// record stores a job's result.
func (p *planner) record(now time.Time, j *job, ref MessageRef, err error) {
	r, failure := j.recipient, asSendError(err)
	if failure != nil {
		r.status.Failed++
	}
	if j.edited != nil {
		p.recordEdit(now, j, failure)
		return
	}
	j.release()
	j.limit.freeAt = now.Add(r.traits.Pace)
	if failure != nil {
		p.recordFailure(now, j, failure)
		return
	}
	r.failures, r.unreachable, r.status.Problem, r.status.LastSent = 0, false, "", now
	r.status.Sent++
	if len(j.items) < r.maxBatch {
		r.maxBatch = 0
	}
	if j.kind == Opened && j.post.Kind == Digest {
		r.stormUntil = now.Add(stormPause)
	}
	if j.kind == AuditDigest {
		r.Audit = j.audit.applyTo(r.Audit)
	}
	if _, collected := r.Digests[j.kind]; collected {
		r.Digests[j.kind] = digest{SentAt: now}
	}
	r.Dropped = max(r.Dropped-j.dropped, 0)
	p.saveRecipient(r)

	p.messageCount++
	id := fmt.Sprintf("%d.%d", now.UnixNano(), p.messageCount)
	m := &message{ID: id, Ref: ref, Began: j.post.Kind, At: now, Mentioned: j.post.Mention, editedAt: now}
	for i, it := range j.items {
		if startsMessage(j.kind) || it.Message == nil {
			it.Message, it.Shown, it.shownValues, it.Repeats = m, it.facts.status, it.values, 0
		}
		p.recordItem(now, j, it, j.post.Incidents[i].Severity)
	}
	if isReply(j.post.Kind) && ref != j.post.Message {
		p.replaceMessage(now, j, ref)
	}
}

func (p *planner) recordItem(now time.Time, j *job, it item, severity model.Severity) {
	d, before := it.delivery, it.Sent.facts
	d.State, d.Sent, d.refusal, d.fromSharedLedger = d.State.accepted(), d.Sent.after(now, j.kind, it.facts), "", false
	opens := it.state != open && d.State == open
	if d.resend {
		d.State, d.resend = opening, false
	}
	withheld := d.Mention.Uncertain || opens && d.urgent() && !d.Mention.At.IsZero()
	d.Mention.Uncertain, d.Mention.Owed = false, !j.post.Mention && (d.Mention.Owed || withheld)
	if j.kind == Resolved {
		d.Message.resolutions = digest{SentAt: now}
	}
	oneSeverity := len(d.Alert.Severities) == 1
	if j.recipient.traits.Stateful {
		d.Alert.Severities = []model.Severity{severity}
		if opens {
			d.Sent.Acknowledged = 0 // not every receiver takes one with the opening
		}
		if d.State == resolved || !oneSeverity {
			p.reopenSameAlert(d)
		}
	}
	// A resend that only keeps the incident open in the receiver need not be saved.
	if j.kind != Refreshed || before != d.Sent.facts || !oneSeverity {
		p.markChanged(d)
	}
}

// reopenSameAlert opens again what ending the delivery's alert may have ended too. An old
// and a new address can lead to the same service, and a new owner can take a former name.
func (p *planner) reopenSameAlert(ended *delivery) {
	for _, d := range p.deliveries[ended.Subject] {
		same := d.Receiver == ended.Receiver && d.Alert.Owner == ended.Alert.Owner && d.Alert.For == ended.Alert.For
		if same && d != ended && !d.closed() && d.State.mayShowOpen() {
			d.State, d.resend = opening, d.sending
			p.markChanged(d)
		}
	}
}

// replaceMessage is for a reply that became a message, because its thread was deleted. An edit fills it in.
func (p *planner) replaceMessage(now time.Time, j *job, ref MessageRef) {
	m := j.items[0].Message
	m.Ref, m.At, m.Mentioned, m.ReadOnly = ref, now, j.post.Mention, false
	for _, d := range m.members {
		d.Shown = status{}
		p.markChanged(d)
	}
}

func (p *planner) recordFailure(now time.Time, j *job, failure *SendError) {
	r, backoff := j.recipient, failureBackoff
	r.status.Problem = failure.Reason
	j.limit.freeAt = clock.Later(j.limit.freeAt, now.Add(failure.RetryAfter))
	repeat := failure.Failure != Uncertain
	if j.kind == Report {
		repeat = (repeat || failure.Answered) && failure.Failure != Refused
	}
	if repeat {
		p.undo(j)
	}
	switch {
	case failure.Failure == MessageGone && j.post.Message != (MessageRef{}):
		j.items[0].Message.Ref, j.items[0].Message.ReadOnly = MessageRef{}, true // the next reply starts a new thread
		return
	case failure.Failure == Refused:
		j.recordRefusal(now, failure.Reason)
		return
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
	switch _, collected := r.Digests[j.kind]; {
	case collected:
		r.Digests[j.kind] = digest{SentAt: now}
	case len(j.items) > 1:
		r.maxBatch = len(j.items) / 2
	case len(j.items) == 1:
		j.items[0].refusal, j.items[0].refusedAt, r.maxBatch = reason, now, 0
	}
}
