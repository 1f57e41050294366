package truth

import (
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// property is one of the promises that every scenario checks.
type property string

const (
	faultIsReported  property = "1. a queue with work and no progress is reported in time, or blind is"
	healthyIsQuiet   property = "2. a queue that keeps its contract opens nothing"
	noFalseRecovery  property = "3. nothing ends as recovered while the fault lasts"
	noOKWithoutData  property = "4. no state is ok on data older than three normal periods"
	noFalseLoss      property = "5. no count of lost messages is above the truth"
	lossIsExact      property = "6. no cause or dead letter is counted falsely, and the loss is exact after a rest"
	noFalseLeftover  property = "7. no finding is a leftover once its queue has had a new message"
	beginIsTrue      property = "8. an incident about a lack of progress begins when progress stopped"
	noFalseArrival   property = "9. no count of dead letters is above the truth"
	arrivalsAreExact property = "10. after a rest, the dead letters are exact and no source has too many"
)

var properties = [...]property{
	faultIsReported, healthyIsQuiet, noFalseRecovery, noOKWithoutData, noFalseLoss, lossIsExact,
	noFalseLeftover, beginIsTrue, noFalseArrival, arrivalsAreExact,
}

// progressRules are the diagnoses of a queue that completes nothing.
var progressRules = model.Rules(model.Stalled, model.NoConsumers, model.RedeliveryLoop)

// violation is one way in which a property failed.
type violation struct {
	property property
	kind     string
}

// result is the outcome of a scenario.
type result struct {
	// violations has the first violation of each property. Later ones often only follow from it.
	violations []violation
	// checked are the properties whose condition arose, so that they could have failed.
	checked  []property
	timeline []string
	// firing are the rules that fired at the latest check, for each subject with an open incident.
	firing map[model.Subject]model.RuleSet
}

// expect records a violation unless the property holds.
func (s *scenario) expect(p property, holds bool, kind func() string) {
	r := &s.result
	if !slices.Contains(r.checked, p) {
		r.checked = append(r.checked, p)
	}
	if !holds && !slices.ContainsFunc(r.violations, func(v violation) bool { return v.property == p }) {
		r.violations = append(r.violations, violation{p, kind()})
		s.log("FAILED %s: %s", p, kind())
		s.logState()
	}
}

// check compares Thumper's incidents with the facts.
func (s *scenario) check(incidents []model.Incident) {
	s.checkLosses()
	if s.restAt == 0 {
		s.updateLimited()
		s.checkChanges(incidents)
		for _, q := range s.subjects {
			s.checkReported(q)
		}
		s.checkFresh()
	}
	if s.verbose {
		s.logState()
	}
}

// checkChanges checks the incidents that have opened or closed since the last check.
func (s *scenario) checkChanges(incidents []model.Incident) {
	r := &s.result
	if r.firing == nil {
		r.firing = map[model.Subject]model.RuleSet{}
	}
	for i := range incidents {
		incident := &incidents[i]
		s.checkLeftovers(incident)
		before, now := r.firing[incident.Subject], firingRules(incident)
		switch {
		case incident.Open() && now != before:
			r.firing[incident.Subject] = now
			s.log("Thumper: %s has %v: %s", incident.Subject.Name, now.Names(), incident.Findings[0].Summary)
			if before == 0 {
				s.checkOpened(incident)
				s.checkBegin(incident)
			}
		case !incident.Open() && before != 0 && !hasOpen(incidents, incident.Subject):
			delete(r.firing, incident.Subject)
			s.log("Thumper: %s ends as %s", incident.Subject.Name, latestClosed(incidents, incident).Ending)
			s.checkClosed(latestClosed(incidents, incident))
		}
	}
}

func firingRules(incident *model.Incident) (rules model.RuleSet) {
	for i := range incident.Findings {
		if f := &incident.Findings[i]; f.Ended.IsZero() {
			rules |= model.Rules(f.Rule)
		}
	}
	return rules
}

func hasOpen(incidents []model.Incident, subject model.Subject) bool {
	return slices.ContainsFunc(incidents, func(i model.Incident) bool { return i.Subject == subject && i.Open() })
}

// latestClosed returns the incident of the same subject that closed last.
func latestClosed(incidents []model.Incident, latest *model.Incident) *model.Incident {
	for i := range incidents {
		if other := &incidents[i]; other.Subject == latest.Subject && other.Closed.After(latest.Closed) {
			latest = other
		}
	}
	return latest
}

// subjectOf returns the incident's queue, or nil.
func (s *scenario) subjectOf(incident *model.Incident) *subject {
	for _, q := range s.subjects {
		if incident.Subject.Kind == model.QueueSubject && incident.Subject.Name == q.name {
			return q
		}
	}
	return nil
}

// firing returns the rules that fire for the queue, and whether blind fires.
func (s *scenario) firing(q *subject) (rules model.RuleSet, blind bool) {
	for subject, set := range s.result.firing {
		if subject.Name == q.name {
			rules = set
		}
		blind = blind || set.Has(model.Blind)
	}
	return rules, blind
}

// checkReported checks property 1.
func (s *scenario) checkReported(q *subject) {
	due := s.alertDue(q)
	if s.now <= due {
		q.seen.overdue = 0
	} else if s.watch.lastSweep == s.now {
		q.seen.overdue++
	}
	stuck := s.now-q.facts.stuckSince > s.tier.maxProcessing+s.tier.holdFor
	unseen := s.now-s.watch.lastSweep > blindAfter+extraSweeps*sweepPeriod
	mustBeReported := q.seen.overdue >= extraSweeps || stuck && unseen
	if !mustBeReported {
		return
	}
	rules, blind := s.firing(q)
	s.expect(faultIsReported, blind || rules&progressRules != 0, func() string {
		if rules != 0 {
			return "only another rule fires: " + s.describe(q)
		}
		return "nothing fires: " + s.describe(q)
	})
}

// alertDue is when the queue's lack of progress must be reported. It is never, or later, if there is none.
func (s *scenario) alertDue(q *subject) seconds {
	seen, f := &q.seen, &q.facts
	due := never
	if seen.stuck >= f.stuckSince {
		due = s.provenSince(q) + s.tier.maxProcessing + s.timeToConfirm() + s.waitForVisit(q) + s.timeToCompare(q)
	}
	// The limit for a queue with no consumer is 0, unless the consumer may come back by itself.
	if seen.absent >= f.absentSince {
		limit := s.tier.maxWait
		if f.absences == 1 && !q.mayBePeriodic() {
			limit = 0
		}
		due = min(due, max(seen.absent, s.provenSince(q), s.watch.since)+limit+s.timeToConfirm()+s.timeToCompare(q))
	}
	due = max(due, s.dataTrustedAt())
	if s.onlyBlindIsPossible(q) {
		due += blindAfter
	}
	return due
}

// updateLimited notes whether `blind` has a reason now.
func (s *scenario) updateLimited() {
	limited := s.ratesOff || s.active != 0
	for _, q := range s.subjects {
		// The age of a message is unknown if it arrived while Thumper could not see.
		arrived := s.now - max(q.fresh.age(s.now), q.requeued.age(s.now), q.unacked.age(s.now))
		ageUnknown := q.depth() > 0 && arrived <= s.dataTrustedAt()
		// Rejects look like the acks that the management API can miss when a channel closes.
		limited = limited || q.rejected > 0 && q.channel.id > 0
		limited = limited || ageUnknown || q.uncountedConsumer || q.uncountedPublisher
	}
	if limited {
		s.watch.lastLimited = s.now
	}
}

// checkOpened checks property 2.
func (s *scenario) checkOpened(incident *model.Incident) {
	rule, q := incident.Findings[0].Rule, s.subjectOf(incident)
	switch {
	case rule == model.MessagesLost: // property 5 checks the count
		s.expect(healthyIsQuiet, len(q.lost) > 0, func() string { return "messages-lost fires: " + s.describe(q) })
		return
	case rule == model.Restarted:
		s.expect(healthyIsQuiet, s.brokerStarted > 0, func() string { return "restarted fires without a restart" })
		return
	case q == nil || rule == model.Blind:
		justified := rule == model.Blind && s.now-s.watch.lastLimited <= blindAfter
		s.expect(healthyIsQuiet, justified, func() string { return rule.String() + " fires for a healthy cluster" })
		return
	}
	inBreach := s.now-q.facts.lastBreach <= s.reportingDelay()+lookBack(rule)
	justified := inBreach || s.looksStuck(q) || s.looksAbandoned(q)
	s.expect(healthyIsQuiet, justified, func() string { return rule.String() + " fires: " + s.describe(q) })
}

// checkClosed checks property 3.
func (s *scenario) checkClosed(incident *model.Incident) {
	if incident.Ending != model.Recovered || incident.Findings[0].Rule == model.Restarted {
		return
	}
	q := s.subjectOf(incident)
	if q == nil {
		noCounters := s.ratesOff && s.now-s.watch.since > blindAfter+s.reportingDelay()
		stillBlind := noCounters || s.now-s.watch.lastSweep > staleAfter
		s.expect(noFalseRecovery, !stillBlind, func() string { return "blind ends while Thumper cannot see" })
		return
	}
	opened := seconds(incident.Opened.Sub(epoch) / time.Second)
	// A new fault that began after some progress is a breach only once it has lasted for the limit.
	sameFault := q.seen.stuck <= opened || s.now-q.seen.stuck > s.tier.maxProcessing+s.reportingDelay()
	stuck := q.current.faulty && q.seen.stuck >= q.facts.stuckSince && sameFault
	s.expect(noFalseRecovery, !stuck, func() string { return "nothing was completed: " + s.describe(q) })

	aboutWait := slices.ContainsFunc(incident.Findings, func(f model.TrackedFinding) bool { return f.Rule == model.Wait })
	late := aboutWait && q.facts.lateSince <= opened && q.fresh.age(s.now) > s.tier.maxWait+s.reportingDelay()
	s.expect(noFalseRecovery, !late, func() string { return "messages still wait too long: " + s.describe(q) })
}

// checkFresh checks property 4.
func (s *scenario) checkFresh() {
	if s.now-s.watch.lastSweep > staleAfter {
		fresh := s.thumper.loop.Report().Fresh(s.now.time())
		s.expect(noOKWithoutData, !fresh, func() string { return "the report is fresh without a sweep" })
	}
	if s.watch.lastSweep != s.now || s.watch.since == never {
		return
	}
	for _, q := range s.subjects {
		depths := &q.statistics.depths.shown
		switch {
		case !depths.known:
			s.expectNotOK(q, "a queue without numbers is ok")
		case s.ratesOff && depths.consumers > 0 && s.now-q.seen.noFall > staleAfter+s.statisticsLag():
			s.expectNotOK(q, "a queue with work and no counters is ok")
		}
	}
}

func (s *scenario) expectNotOK(q *subject, kind string) {
	report := s.thumper.loop.Report()
	state := report.Queue(q.id())
	ok := state != nil && (state.Unknown|report.Breaching(q.id()))&progressRules == 0
	s.expect(noOKWithoutData, !ok, func() string { return kind })
}

// checkLeftovers checks property 7.
func (s *scenario) checkLeftovers(incident *model.Incident) {
	q := s.subjectOf(incident)
	if q == nil || s.watch.lastSweep != s.now || !q.seen.grew {
		return
	}
	old := func(f model.TrackedFinding) bool { return f.Leftover && f.Ended.IsZero() && !f.Clearing && !f.Unknown }
	s.expect(noFalseLeftover, !slices.ContainsFunc(incident.Findings, old), func() string { return s.describe(q) })
}

// checkBegin checks property 8, for a queue that has counters and that Thumper has watched since before the fault.
func (s *scenario) checkBegin(incident *model.Incident) {
	q, f := s.subjectOf(incident), &incident.Findings[0]
	if q == nil || !progressRules.Has(f.Rule) || s.ratesOff || q.uncountedConsumer || q.uncountedPublisher {
		return
	}
	stopped := q.facts.stuckSince
	if stopped >= s.now-s.reportingDelay() || stopped <= max(s.dataTrustedAt(), q.seen.reset) {
		return
	}
	late := seconds(incident.FirstEvidence().Sub(stopped.time()) / time.Second)
	if f.Rule == model.RedeliveryLoop && f.Unit == model.Messages { // such a loop can begin while some work is done
		late = max(late, 0)
	}
	s.expect(beginIsTrue, max(late, -late) <= s.statsInterval+sweepPeriod, func() string {
		return fmt.Sprintf("%s begins %+d s from the truth", f.Rule, late)
	})
}
