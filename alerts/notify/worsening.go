package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// After idleAfter without a dead letter, a dead-letter queue is idle, and the next arrival is posted.
	idleAfter = time.Hour
	// burstLength is how long after a post new dead letters count as part of the same burst.
	burstLength = time.Minute
	// saveArrivalPeriod is how often the time of the latest dead letter is saved.
	saveArrivalPeriod = time.Minute
	// growthFactor is how much a depth must grow to be posted again.
	growthFactor = 10
)

// idleDeadLetters reports whether f is about a dead-letter queue that holds messages and gets no new ones.
func idleDeadLetters(now time.Time, f *model.TrackedFinding) bool {
	return f.Rule == model.DeadLetters && (f.LastArrival.IsZero() || now.Sub(f.LastArrival) >= idleAfter)
}

// active reports whether any finding is neither clearing nor about an idle dead-letter queue.
func active(now time.Time, incident *model.Incident) bool {
	return anyUnresolved(incident, func(f *model.TrackedFinding) bool { return !f.Clearing && !idleDeadLetters(now, f) })
}

// needsAttention reports whether the owner was notified of an urgent incident, and nobody has acknowledged it.
func (d *delivery) needsAttention(now time.Time) bool {
	return d.notifiedOpen() && d.Notified.Severity == model.Critical && !d.Notified.Silenced &&
		d.current.Acknowledged == 0 && d.Incident.FoldedInto == nil && d.urgent() && active(now, d.Incident)
}

// depth is the count whose growth is posted: dead letters, and for an old problem any messages.
func (d *delivery) depth() (depth float64) {
	for f := range unresolved(d.Incident) {
		if f.Rule == model.DeadLetters || d.Opening == FirstStart && f.Unit == model.Messages {
			depth += f.Value
		}
	}
	return depth
}

func lastArrival(incident *model.Incident) (last time.Time) {
	for f := range unresolved(incident) {
		last = clock.Later(last, f.LastArrival)
	}
	return last
}

// detectWorsening records what has got worse in an open incident, so that an old problem never hides a new one.
func (p *planner) detectWorsening(now time.Time, d *delivery, previous *model.Incident, silenced model.RuleSet) {
	arrivingAgain := p.detectGrowth(now, d)
	p.detectFurtherLoss(now, d, previous)
	if d.Opening == FirstStart {
		// The wait rule does not count: messages that nobody consumes always breach it in the end.
		if d.Worse != "" || d.severityRose() || !previous.Open() || d.addedRules()&^model.Rules(model.Wait) != 0 {
			p.promote(now, d)
		}
		return
	}
	if !d.posted() {
		return
	}
	before := summarize(previous)
	justRose := d.severityRose() && before.Severity != d.current.Severity
	activeAgain := d.addedRules()&^before.Rules.RuleSet != 0 && !active(now, previous)
	if arrivingAgain || justRose || activeAgain {
		d.AlertedAt = now
		p.expireAcknowledgement(d.Subject)
	}
	notified := d.Notified
	d.Notified.Rules.RuleSet &^= silenced
	d.forgetImproved(now)
	if !active(now, d.Incident) {
		// A nightly maintenance window should not cause two replies a night about an idle dead-letter queue.
		d.Notified.Silenced = d.current.Silenced
	}
	if notified != d.Notified {
		p.markChanged(d)
	}
}

// forgetImproved forgets rules and severities that have been gone for reopenWindow, so they are posted if they return.
func (d *delivery) forgetImproved(now time.Time) {
	was, is := &d.Notified, d.current
	switch {
	case was.Rules.RuleSet&^is.Rules.RuleSet == 0 && was.Severity.Rank() <= is.Severity.Rank():
		d.improvedSince = time.Time{}
	case d.improvedSince.IsZero():
		d.improvedSince = now
	case clock.Elapsed(now, d.improvedSince, reopenWindow):
		was.Rules.RuleSet &= is.Rules.RuleSet
		if !d.severityRose() {
			was.Severity = is.Severity
		}
	}
}

// detectGrowth records a large growth in depth, and returns whether an idle dead-letter queue got new messages.
func (p *planner) detectGrowth(now time.Time, d *delivery) (arrivingAgain bool) {
	depth, arrival := d.depth(), lastArrival(d.Incident)
	if depth == 0 {
		return false
	}
	if arrival.After(d.LastArrival) {
		arrivingAgain = arrival.Sub(d.LastArrival) >= idleAfter
		if d.LastArrival.IsZero() {
			// It is unknown how long the queue was idle, so any arrival after the first burst counts.
			arrivingAgain = arrival.Sub(time.UnixMilli(d.Episode)) >= burstLength
		}
		if arrivingAgain || !arrival.Truncate(saveArrivalPeriod).Equal(d.LastArrival.Truncate(saveArrivalPeriod)) {
			p.markChanged(d)
		}
		d.LastArrival = arrival
	}
	switch {
	case d.Opening != FirstStart && !d.Notified.Rules.Has(model.DeadLetters):
		return false
	case arrivingAgain:
		d.Worse = "Dead letters are arriving again."
	case d.Worse == "" && depth >= growthFactor*max(d.NotifiedDepth, 1) && clock.Elapsed(now, d.worsenedAt, burstLength):
		d.Worse = fmt.Sprintf("Up from %s at the last notification.", display.Value(model.Messages, d.NotifiedDepth))
		p.markChanged(d)
	case depth < d.NotifiedDepth && now.Sub(d.LastArrival) >= idleAfter:
		// Someone has removed messages, so growth counts from the smaller depth.
		d.NotifiedDepth = depth
		p.markChanged(d)
	}
	return arrivingAgain
}
