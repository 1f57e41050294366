package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// maxThreads is how many threads get one kind of reply separately. More threads share a digest.
	maxThreads = 5
	// stormTimeout is the gap between two digests after which a storm counts as over.
	stormTimeout = 30 * time.Second
	day          = 24 * time.Hour
)

// stormBackoff is the wait for the next opening while digests follow each other.
var stormBackoff = retry.Backoff{Min: 2 * time.Second, Max: 4 * time.Second}

// sendOrder lists the kinds of post, most urgent first.
var sendOrder = []Kind{
	Opened, Worsened, Reopened, Escalated, Affected, RuleAdded, Resolved, Refreshed,
	Reminder, Acknowledged, Silenced, FirstStart, Standing, AuditDigest,
}

// job is one request, and what to record if it is accepted.
type job struct {
	recipient *recipient
	// kind is what was pending. The post's own kind may be Digest or Missed.
	kind  Kind
	post  Post
	items []item
	// edited is the message that an edit is for.
	edited  *message
	audit   *auditChanges
	dropped int
}

// item is a delivery with the state that a post describes. The delivery may change before the post is accepted.
type item struct {
	*delivery
	sent       summary
	sentDepth  float64
	sentValues uint64
}

func newItem(d *delivery) item { return item{d, d.current, d.depth(), d.hashValues()} }

// startJobs starts a job for each free rate limit that has a post due. It must follow a
// reconcile. wake is when the next waiting post may go, or zero if none is waiting.
func (p *planner) startJobs(now time.Time) (jobs []*job, wake time.Time) {
	if p.role == following {
		return nil, wake
	}
	type candidate struct {
		*recipient
		rank int
	}
	var candidates []candidate
	wake = p.saveDeadline
	for _, r := range p.recipients {
		for rank, kind := range sendOrder {
			if r.limit.busy || kind != Opened && r.limit.reserved || !r.hasDue(now, kind) {
				continue
			}
			at := r.readyAt(kind)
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
			jobs = append(jobs, p.startJob(now, c.recipient, sendOrder[c.rank]))
		}
	}
	if m := p.nextToEdit(now); m != nil {
		jobs = append(jobs, p.startEdit(now, m))
	}
	return jobs, wake
}

func (r *recipient) hasDue(now time.Time, kind Kind) bool {
	switch kind {
	case Standing:
		return r.idleDigestDue(now)
	case AuditDigest:
		return r.auditDigestDue(now)
	}
	return len(r.due[kind]) > 0
}

func (r *recipient) readyAt(kind Kind) time.Time {
	at := clock.Later(r.limit.freeAt, r.retryAt)
	if kind == Opened && r.digests > 0 && r.traits.Pace > 0 {
		at = clock.Later(at, r.openedAt.Add(stormBackoff.Delay(r.digests)))
	}
	return at
}

func (p *planner) startJob(now time.Time, r *recipient, kind Kind) *job {
	j := &job{recipient: r, kind: kind, post: Post{Kind: kind, At: now, Owner: r.owner.Name}}
	r.limit.busy, r.servedAt = true, now
	switch kind {
	case AuditDigest:
		j.composeAudit()
	case Standing:
		for _, d := range worstFirst(r.deliveries) {
			if d.onlyIdleDeadLetters(now) {
				j.post.Incidents = append(j.post.Incidents, *d.Incident)
			}
		}
	default:
		for _, d := range r.nextBatch(kind) {
			d.sending = true
			j.items = append(j.items, newItem(d))
		}
		j.compose(now)
		if r.traits.Stateful {
			p.addHeld(j)
		}
	}
	return j
}

// nextBatch returns the deliveries that share the recipient's next post of this kind.
func (r *recipient) nextBatch(kind Kind) []*delivery {
	batch := worstFirst(r.due[kind])
	isNotice := func(d *delivery) bool { return d.Incident.Notice() }
	if !isNotice(batch[0]) { // a notice has a message of its own
		batch = slices.DeleteFunc(batch, isNotice)
	}
	switch {
	case kind == Affected, isNotice(batch[0]):
		batch = batch[:1]
	case r.traits.Threads && !startsMessage(kind):
		threads := map[*message]bool{}
		for _, d := range batch {
			threads[d.Message] = true
		}
		if len(threads) <= maxThreads {
			first := batch[0].Message
			batch = slices.DeleteFunc(batch, func(d *delivery) bool { return d.Message != first })
		}
	}
	size := len(batch)
	return batch[:min(size, cmp.Or(r.traits.MaxIncidents, size), cmp.Or(r.maxBatch, size))]
}

// startsMessage reports whether a post of this kind becomes its deliveries' message.
func startsMessage(kind Kind) bool {
	return kind == Opened || kind == Affected || kind == Escalated || kind == FirstStart
}

// worstFirst returns a sorted copy: open before closed, then by severity, then by subject.
func worstFirst(deliveries []*delivery) []*delivery {
	return slices.SortedFunc(slices.Values(deliveries), func(a, b *delivery) int {
		openFirst := cmp.Compare(min(a.current.Closed, 1), min(b.current.Closed, 1))
		if order := cmp.Or(openFirst, b.current.Severity.Rank()-a.current.Severity.Rank()); order != 0 {
			return order
		}
		return cmp.Or(a.Subject.Compare(b.Subject), cmp.Compare(a.For, b.For))
	})
}

// onlyIdleDeadLetters reports whether a posted incident consists only of dead-letter queues that get no new messages.
func (d *delivery) onlyIdleDeadLetters(now time.Time) bool {
	return d.posted() && d.Opening != Escalated && !d.current.Silenced &&
		d.current.Rules.RuleSet == model.Rules(model.DeadLetters) &&
		!anyUnresolved(d.Incident, func(f *model.TrackedFinding) bool { return f.Clearing || !idleDeadLetters(now, f) })
}

// idleDigestDue reports whether a day has passed since the last post about an idle dead-letter queue.
func (r *recipient) idleDigestDue(now time.Time) bool {
	due := func(d *delivery) bool { return d.onlyIdleDeadLetters(now) && clock.Elapsed(now, d.PostedAt, day) }
	return !r.traits.Stateful && clock.Elapsed(now, r.record.IdleDigestAt, day) && slices.ContainsFunc(r.deliveries, due)
}
