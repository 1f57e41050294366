package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/model"
)

const (
	// mostThreads is how many threads get one kind of reply one by one; more share a digest.
	mostThreads = 5
	// While digests follow each other, the wait for the next doubles from a second to longestGather.
	longestGather = 4 * time.Second
	stormOver     = 30 * time.Second
	day           = 24 * time.Hour
)

// urgency lists the kinds of post in the order that a lane sends them.
var urgency = []Kind{
	Opened, Worsened, Reopened, Escalated, Affected, RuleAdded, Resolved, Refreshed,
	Reminder, Acknowledged, Silenced, FirstStart, Standing, AuditDigest,
}

// job is one request, and what it settles if it is accepted.
type job struct {
	route *route
	lane  *lane
	// kind is what was owed. The post's own may be Digest or Missed.
	kind  Kind
	post  Post
	items []item
	// edited is the message that an edit is for.
	edited  *message
	audit   *auditNews
	dropped int
}

// item is a delivery as a post told of it, which it may have outgrown by the time the post is accepted.
type item struct {
	*delivery
	sent        stage
	sentLevel   float64
	sentNumbers uint64
}

// next returns a job for each lane that is free and has one. It must follow a
// reconcile. wake is when a post that is waiting may go; zero if none is.
func (p *planner) next(now time.Time) (jobs []*job, wake time.Time) {
	type candidate struct {
		route *route
		rank  int
	}
	var candidates []candidate
	wake = p.awaitUntil
	for _, r := range p.routes {
		if r.lane.busy {
			continue
		}
		for rank, kind := range urgency {
			if kind != Opened && r.lane.reserved == p.lists || !p.owes(now, r, kind) {
				continue
			}
			at := r.readyAt(kind)
			if !at.After(now) {
				candidates = append(candidates, candidate{r, rank})
				break
			}
			if wake.IsZero() || at.Before(wake) {
				wake = at
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, a.route.servedAt.Compare(b.route.servedAt))
	})
	for _, c := range candidates {
		if !c.route.lane.busy {
			jobs = append(jobs, p.plan(now, c.route, urgency[c.rank]))
		}
	}
	if edit := p.nextEdit(now); edit != nil {
		jobs = append(jobs, edit)
	}
	return jobs, wake
}

func (p *planner) owes(now time.Time, r *route, kind Kind) bool {
	switch kind {
	case Standing:
		return p.role != following && r.owesStanding(now)
	case AuditDigest:
		return p.role != following && r.owesAudit(now)
	}
	r.owed[kind] = slices.DeleteFunc(r.owed[kind], func(d *delivery) bool { return d.gone })
	return len(r.owed[kind]) > 0
}

func (r *route) readyAt(kind Kind) time.Time {
	at := clock.Later(r.lane.freeAt, r.retryAt)
	if kind == Opened && r.digests > 0 && r.traits.Pace > 0 {
		at = clock.Later(at, r.openedAt.Add(min(time.Second<<min(r.digests, 8), longestGather)))
	}
	return at
}

func (p *planner) plan(now time.Time, r *route, kind Kind) *job {
	j := &job{route: r, lane: r.lane, kind: kind, post: Post{Kind: kind, At: now, Owner: r.owner.Name}}
	r.lane.busy, r.servedAt = true, now
	switch kind {
	case AuditDigest:
		j.composeAudit()
		return j
	case Standing:
		for _, d := range worstFirst(r.standing(now)) {
			j.post.Incidents = append(j.post.Incidents, *d.Incident)
		}
		return j
	}
	for _, d := range r.choose(kind) {
		d.busy = true
		j.items = append(j.items, item{delivery: d, sent: d.now, sentLevel: d.level(), sentNumbers: d.evidence()})
	}
	j.compose(now)
	if r.traits.Stateful {
		p.hold(j)
	}
	return j
}

// choose picks the deliveries that share the route's next post of this kind.
func (r *route) choose(kind Kind) []*delivery {
	chosen := worstFirst(r.owed[kind])
	switch {
	case kind == Affected:
		chosen = chosen[:1]
	case r.traits.Threads && !starts(kind):
		threads := map[*message]bool{}
		for _, d := range chosen {
			threads[d.Message] = true
		}
		if first := chosen[0].Message; len(threads) <= mostThreads {
			chosen = slices.DeleteFunc(chosen, func(d *delivery) bool { return d.Message != first })
		}
	}
	for _, most := range []int{r.traits.MaxIncidents, r.most} {
		if most > 0 {
			chosen = chosen[:min(most, len(chosen))]
		}
	}
	return chosen
}

// starts reports whether a post of this kind becomes its deliveries' message.
func starts(kind Kind) bool {
	return kind == Opened || kind == Affected || kind == Escalated || kind == FirstStart
}

// worstFirst sorts in place: open before closed, then by severity, then by subject.
func worstFirst(deliveries []*delivery) []*delivery {
	slices.SortFunc(deliveries, func(a, b *delivery) int {
		if order := cmp.Or(cmp.Compare(min(a.now.Closed, 1), min(b.now.Closed, 1)), b.now.Severity.Rank()-a.now.Severity.Rank()); order != 0 {
			return order
		}
		return cmp.Or(a.Subject.Compare(b.Subject), cmp.Compare(a.For, b.For))
	})
	return deliveries
}

// standing returns the told incidents that are only a depth that stands.
func (r *route) standing(now time.Time) (deliveries []*delivery) {
	for _, d := range r.held {
		if d.stands(now) {
			deliveries = append(deliveries, d)
		}
	}
	return deliveries
}

func (d *delivery) stands(now time.Time) bool {
	return d.told() && !d.gone && d.Opening != Escalated && d.now.Rules.RuleSet == model.Rules(model.DeadLetters) && !d.now.Silenced &&
		!anyUnresolved(d.Incident, func(f *model.TrackedFinding) bool { return f.Clearing || !standing(now, f) })
}

// owesStanding reports whether a day has passed since the owner last heard of a standing depth.
func (r *route) owesStanding(now time.Time) bool {
	return !r.traits.Stateful && clock.Elapsed(now, r.memory.StandingAt, day) &&
		slices.ContainsFunc(r.held, func(d *delivery) bool { return d.stands(now) && clock.Elapsed(now, d.Posted, day) })
}
