package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

const (
	// maxThreads is how many threads get one kind of reply separately. More threads share a digest.
	maxThreads = 5
	// stormPause is the wait for the next opening after a digest of openings.
	stormPause = 3 * time.Second
)

// sendOrder lists the kinds of post, most urgent first.
var sendOrder = []Kind{
	Opened, Worsened, Reopened, Escalated, Affected, RuleAdded, Resolved, Refreshed,
	Reminder, Acknowledged, Silenced, LeftOpen, FirstStart, Standing, AuditDigest, Report,
}

// job is one request, and what to record about it.
type job struct {
	recipient *recipient
	// A reload may change the recipient while the job runs.
	receiver   model.ReceiverKind
	sender     Sender
	limit      *rateLimit
	canMention bool
	// kind is what was planned. The post's own kind may be Digest or Missed.
	kind  Kind
	post  Post
	items []item
	// edited is the message that an edit is for.
	edited  *message
	audit   auditChanges
	dropped int
	// reportedBefore is what to go back to if a report surely did not arrive.
	reportedBefore reported
	// saved is the write that the request waits for.
	saved pendingWrite
}

func newJob(now time.Time, r *recipient, kind Kind) *job {
	post := Post{Kind: kind, At: now, Owner: r.Owner}
	return &job{
		recipient: r, receiver: r.Receiver, sender: r.sender, limit: r.limit, canMention: len(r.receiver.Mentions) > 0,
		kind: kind, post: post,
	}
}

// item is a delivery as it was when its post was written.
type item struct {
	*delivery
	facts   facts
	values  uint64
	state   state
	mention mention
	// incidents are the IDs of those that the post is about.
	incidents []string
}

func newItem(d *delivery) item {
	return item{d, d.Current, d.hashValues(), d.State, d.Mention, d.incidentIDs()}
}

// startJobs returns the requests to make now. It must follow a reconcile.
// wake is when the next waiting post may go, or zero if none is waiting.
func (p *planner) startJobs(now time.Time) (jobs []*job, wake time.Time) {
	if p.role == following {
		return nil, wake
	}
	type candidate struct {
		*recipient
		rank int
	}
	var candidates []candidate
	for _, r := range p.recipients {
		for rank, kind := range sendOrder {
			if r.limit.busy || !r.hasDue(now, kind) || kind == Report && !p.canReport() {
				continue
			}
			at := clock.Later(r.limit.freeAt, r.retryAt)
			if kind == Opened && r.traits.Pace > 0 {
				at = clock.Later(at, r.stormUntil)
			}
			if !at.After(now) {
				candidates = append(candidates, candidate{r, rank})
				break
			}
			wake = earliest(wake, at)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, a.servedAt.Compare(b.servedAt))
	})
	for _, c := range candidates {
		if !c.limit.busy {
			p.waiting = append(p.waiting, p.startJob(now, c.recipient, sendOrder[c.rank]))
		}
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(j *job) bool {
		if p.waitsFor(now, j.saved) {
			wake = earliest(wake, j.saved.since.Add(saveTimeout))
			return false
		}
		jobs = append(jobs, j)
		return true
	})
	if m := p.nextToEdit(now); m != nil {
		jobs = append(jobs, p.startEdit(now, m))
	}
	return jobs, wake
}

func (r *recipient) hasDue(now time.Time, kind Kind) bool {
	if g, collected := r.Digests[kind]; collected {
		return g.due(now, kind)
	}
	return len(r.due[kind]) > 0 || kind == Report && r.reportDue()
}

// startJob writes the recipient's next post of this kind. What the post may change at its address is saved before
// the request is made. Otherwise a crash could leave a page open for ever, hide a reopening, or repeat a mention.
func (p *planner) startJob(now time.Time, r *recipient, kind Kind) *job {
	j := newJob(now, r, kind)
	r.limit.busy, r.servedAt = true, now
	switch kind {
	case AuditDigest:
		j.audit, j.post.Audit, j.post.Fixed = r.audit, r.audit.findings(), len(r.audit.fixed)
		return j
	case Report:
		p.startReport(now, j)
		return j
	}
	for _, d := range r.nextBatch(kind) {
		j.items = append(j.items, newItem(d))
	}
	j.compose(now)
	for i, it := range j.items {
		it.sending, it.State = true, it.State.attempted(it.closed())
		if j.post.Mention && it.urgent() {
			it.Mention = it.Mention.next(now, it.Current.Rules)
		}
		severity := j.post.Incidents[i].Severity
		newSeverity := r.traits.Stateful && !it.closed() && !slices.Contains(it.Alert.Severities, severity)
		if newSeverity {
			it.Alert.Severities = append(slices.Clip(it.Alert.Severities), severity)
		}
		if newSeverity || it.State != it.state || it.Mention != it.mention {
			p.markChanged(it.delivery)
			j.saved = p.nextWrite(now)
		}
	}
	return j
}

// undo is for a post that surely did not arrive.
func (p *planner) undo(j *job) {
	if j.kind == Report {
		p.setReported(j.recipient, j.reportedBefore)
	}
	for _, it := range j.items {
		if it.State != it.state || it.Mention != it.mention {
			it.State, it.Mention = it.state, it.mention
			p.markChanged(it.delivery)
		}
	}
}

// cancelWaiting drops the jobs whose request has not been made.
func (p *planner) cancelWaiting() {
	for _, j := range p.waiting {
		j.release()
		p.undo(j)
	}
	p.waiting = nil
}

func (j *job) release() {
	j.limit.busy = false
	for _, it := range j.items {
		it.sending = false
	}
}

// nextBatch returns the deliveries that share the recipient's next post of this kind.
func (r *recipient) nextBatch(kind Kind) []*delivery {
	batch := worstFirst(r.due[kind])
	first := batch[0]
	alone := func(d *delivery) bool { return !r.traits.Stateful && (d.Incident.Notice() || d.Current.Affected) }
	switch {
	case kind == LeftOpen:
		batch = slices.DeleteFunc(batch, func(d *delivery) bool { return d.recipient != first.recipient })
	case alone(first):
		batch = batch[:1]
	default:
		batch = slices.DeleteFunc(batch, alone)
	}
	if r.traits.Threads && isReply(kind) {
		threads := map[*message]bool{}
		for _, d := range batch {
			threads[d.Message] = true
		}
		if len(threads) <= maxThreads {
			batch = slices.DeleteFunc(batch, func(d *delivery) bool { return d.Message != first.Message })
		}
	}
	size := len(batch)
	return batch[:min(size, cmp.Or(r.traits.MaxIncidents, size), cmp.Or(r.maxBatch, size))]
}

// startsMessage reports whether a post of this kind becomes its deliveries' message.
func startsMessage(kind Kind) bool {
	return kind == Opened || kind == Affected || kind == Escalated || kind == FirstStart
}

func isReply(kind Kind) bool { return replyNotes[kind] != "" }

// worstFirst returns a sorted copy: open before closed, then by severity, then by subject.
func worstFirst(deliveries []*delivery) []*delivery {
	return slices.SortedFunc(slices.Values(deliveries), func(a, b *delivery) int {
		openFirst := cmp.Compare(min(a.Current.Closed, 1), min(b.Current.Closed, 1))
		if order := cmp.Or(openFirst, b.Current.Severity.Rank()-a.Current.Severity.Rank()); order != 0 {
			return order
		}
		return cmp.Or(a.Subject.Compare(b.Subject), cmp.Compare(a.For, b.For))
	})
}

// earliest returns the earlier time, or b if a is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
