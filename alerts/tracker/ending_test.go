package tracker

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// fixedScope gives the same answer about the messages of every backlog.
type fixedScope struct {
	noScope
	outcome model.Outcome
	unknown bool
}

func (s *fixedScope) MessageOutcome(f *model.TrackedFinding, _ model.BreachRecord, _ time.Time) (model.Outcome, bool) {
	if f.Rule != model.Backlog {
		return model.Outcome{}, true
	}
	return s.outcome, !s.unknown
}

func lostBy(cause model.LossCause, n int64) model.Outcome {
	return model.Outcome{Ending: model.Lost, MessageCount: n, LossCauses: map[model.LossCause]int64{cause: n}}
}

func loss(cause model.LossCause, n float64) model.Finding {
	return breach(model.MessagesLost, orders, value(n), func(f *model.Finding) { f.Part = string(cause) })
}

func (f *fixture) outcome() string { return fmt.Sprint(f.tracker.Incidents()[0].Outcome) }

func (f *fixture) clear(d time.Duration) {
	f.breaches[orders] = nil
	f.run(d)
}

func TestAFindingDoesNotEndUntilItsOutcomeIsKnown(t *testing.T) {
	f, scope := newFixture(), &fixedScope{unknown: true}
	f.tracker.UseScope(scope)
	f.set(breach(model.Backlog, orders))
	f.run(poll)
	f.clear(2 * time.Minute)
	equal(t, "open", f.tracker.Incidents()[0].Open(), true)
	scope.outcome, scope.unknown = lostBy(model.LostByPurge, 7), false
	f.run(poll)
	equal(t, "outcome", f.outcome(), "{lost 7 map[purged:7]}")
}

func TestTheOutcomeOfAClearingFindingIsSavedAndANewBreachResetsIt(t *testing.T) {
	for again, want := range map[bool]string{false: "{lost 7 map[purged:7]}", true: "{recovered 0 map[]}"} {
		f := newFixture()
		f.tracker.UseScope(&fixedScope{outcome: lostBy(model.LostByPurge, 7)})
		f.set(breach(model.Backlog, orders))
		f.run(poll)
		f.clear(2 * poll)
		text, err := json.Marshal(f.tracker.State())
		check(t, err)
		var saved State
		check(t, json.Unmarshal(text, &saved))
		f.tracker = New(saved)
		if again {
			f.set(breach(model.Backlog, orders))
			f.run(poll)
		}
		f.clear(2 * time.Minute)
		equal(t, "outcome", f.outcome(), want)
	}
}

func TestTwoRulesCountTheSameLossOnceAndCausesAddUp(t *testing.T) {
	f := newFixture()
	f.tracker.UseScope(&fixedScope{outcome: lostBy(model.LostByPurge, 490)})
	f.set(breach(model.Backlog, orders), loss(model.LostByPurge, 492), loss(model.LostByExpiry, 8))
	f.run(poll)
	f.clear(2 * time.Minute)
	equal(t, "outcome", f.outcome(), "{lost 500 map[expired:8 purged:492]}")
}

func TestLossesWithinOneIncidentAddUpUnlessTheRuleHasAddedThem(t *testing.T) {
	for limit, want := range map[float64]string{0: "{lost 250 map[purged:250]}", 10: "{lost 150 map[purged:150]}"} {
		f, stalled := newFixture(), breach(model.Stalled, orders)
		for _, n := range []float64{100, 150} {
			lost := loss(model.LostByPurge, n)
			lost.Limit = model.Some(limit)
			f.set(stalled, lost)
			f.run(time.Minute)
			f.set(stalled)
			f.run(10 * time.Minute)
		}
		f.tracker.End(f.now, orders, model.Deleted)
		equal(t, "outcome", f.outcome(), want)
	}
}

func TestManyLaterFindingsDoNotDisplaceALoss(t *testing.T) {
	f, stalled := newFixture(), breach(model.Stalled, orders)
	f.set(stalled, loss(model.LostByPurge, 3))
	f.run(poll)
	for i := range maxEnded + 5 {
		f.set(stalled, breach(model.LinkDown, orders, func(f *model.Finding) { f.Part = fmt.Sprint(i) }))
		f.run(2 * time.Minute)
	}
	f.clear(2 * time.Minute)
	equal(t, "outcome", f.outcome(), "{lost 3 map[purged:3]}")
	equal(t, "findings", len(f.tracker.Incidents()[0].Findings), maxEnded)
}

func TestALossIsNeverFolded(t *testing.T) {
	for _, rule := range []model.Rule{model.NodeDown, model.Partition} {
		f, symptom := newFixture(), breach(model.NoConsumers, orders, hostedOn("a"))
		folded := func() bool { return f.tracker.subjects[orders].FoldedInto != nil }
		f.set(breach(rule, node("a"), critical))
		f.set(symptom)
		f.run(poll)
		equal(t, "folded without a loss", folded(), true)
		lost := loss(model.LostByRestart, 200)
		lost.Host = "a"
		f.set(symptom, lost)
		f.run(poll)
		equal(t, "folded with a loss", folded(), false)
		f.set(symptom)
		f.run(2 * time.Minute)
		equal(t, "folded after the loss has ended", folded(), false)
	}
}
