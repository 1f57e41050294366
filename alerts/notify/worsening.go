package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// quietHour without a dead letter makes a depth a standing one, and the next arrival news.
	quietHour = time.Hour
	// sameBurst is how long dead letters count as the burst that was just told.
	sameBurst = time.Minute
	// saveArrivalPeriod is how often the time of the latest dead letter is saved.
	saveArrivalPeriod = time.Minute
	tenfold           = 10
)

// standing reports whether f is a dead-letter queue that holds messages and gets no more.
func standing(now time.Time, f *model.TrackedFinding) bool {
	return f.Rule == model.DeadLetters && (f.LastArrival.IsZero() || now.Sub(f.LastArrival) >= quietHour)
}

// active reports whether something is going wrong now, rather than standing or clearing.
func active(now time.Time, incident *model.Incident) bool {
	return anyUnresolved(incident, func(f *model.TrackedFinding) bool { return !f.Clearing && !standing(now, f) })
}

// pressing reports whether the owner has been told of a critical incident, and nobody has taken it on.
func (d *delivery) pressing(now time.Time) bool {
	return d.told() && d.Told.Closed == 0 && d.Told.Severity == model.Critical && d.now.Severity == model.Critical &&
		d.now.Acknowledged == 0 && !d.now.Silenced && !d.Told.Silenced &&
		d.Incident.FoldedInto == nil && !d.Subject.Drill() && active(now, d.Incident)
}

// level is the count whose tenfold rise is news: dead letters, and for an old problem any messages.
func (d *delivery) level() (level float64) {
	for f := range unresolved(d.Incident) {
		if f.Rule == model.DeadLetters || d.Opening == FirstStart && f.Unit == model.Messages {
			level += f.Value
		}
	}
	return level
}

func lastArrival(incident *model.Incident) (last time.Time) {
	for f := range unresolved(incident) {
		last = clock.Later(last, f.LastArrival)
	}
	return last
}

// weigh decides what is news about an open incident, so that an old problem never hides a new one.
func (p *planner) weigh(now time.Time, d *delivery, was *model.Incident, muted model.RuleSet) {
	renewed := p.weighDeadLetters(now, d)
	before := stageOf(was)
	added := d.now.Rules.RuleSet &^ d.Told.Rules.RuleSet
	risen := d.now.Severity.Rank() > d.Told.Severity.Rank()
	if d.Opening == FirstStart {
		// Messages that nobody takes have waited too long sooner or later.
		if d.Worse != "" || risen || !was.Open() || added&^model.Rules(model.Wait) != 0 {
			p.promote(now, d)
		}
		return
	}
	if !d.told() {
		return
	}
	if renewed || risen && before.Severity != d.now.Severity || added&^before.Rules.RuleSet != 0 && !active(now, was) {
		d.Alerted = now
		p.voidAcknowledgement(d.Subject)
	}
	told := d.Told
	d.Told.Rules.RuleSet &^= muted
	// What has been over for as long as a relapse may take is news when it comes back.
	switch {
	case d.Told.Rules.RuleSet&^d.now.Rules.RuleSet == 0 && d.Told.Severity.Rank() <= d.now.Severity.Rank():
		d.calmSince = time.Time{}
	case d.calmSince.IsZero():
		d.calmSince = now
	case clock.Elapsed(now, d.calmSince, relapseWindow):
		d.Told.Rules.RuleSet &= d.now.Rules.RuleSet
		if !risen {
			d.Told.Severity = d.now.Severity
		}
	}
	if !active(now, d.Incident) {
		// A nightly window over a standing depth is not worth two replies a night.
		d.Told.Silenced = d.now.Silenced
	}
	if told != d.Told {
		p.touch(d)
	}
}

// weighDeadLetters notes a tenfold rise, and reports whether dead letters arrived after a quiet hour.
func (p *planner) weighDeadLetters(now time.Time, d *delivery) (renewed bool) {
	level, arrival := d.level(), lastArrival(d.Incident)
	if level == 0 {
		return false
	}
	heard := d.Opening == FirstStart || d.Told.Rules.Has(model.DeadLetters)
	if arrival.After(d.Arrival) {
		renewed = arrival.Sub(d.Arrival) >= quietHour
		if d.Arrival.IsZero() {
			// Nobody knows how long it had been quiet, so any but the opening burst counts.
			renewed = arrival.Sub(time.UnixMilli(d.Episode)) >= sameBurst
		}
		if renewed || !arrival.Truncate(saveArrivalPeriod).Equal(d.Arrival.Truncate(saveArrivalPeriod)) {
			p.touch(d)
		}
		d.Arrival = arrival
	}
	switch {
	case !heard:
		return false
	case renewed:
		d.Worse = "Dead letters are arriving again."
	case d.Worse == "" && level >= tenfold*max(d.Level, 1) && clock.Elapsed(now, d.worsenedAt, sameBurst):
		d.Worse = fmt.Sprintf("Up from %s when last told.", display.Value(model.Messages, d.Level))
		p.touch(d)
	case level < d.Level && now.Sub(d.Arrival) >= quietHour:
		// Someone has taken messages out, so a smaller rise is tenfold now.
		d.Level = level
		p.touch(d)
	}
	return renewed
}
