package tracker

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// state is one letter for the tracker's only finding: none, pending, firing or clearing.
func state(t *Tracker) byte {
	switch findings := t.Findings(); {
	case len(findings) == 0:
		return '-'
	case findings[0].State == model.Pending:
		return 'p'
	case findings[0].Clearing:
		return 'c'
	}
	return 'F'
}

func restarted(t *testing.T, tracker *Tracker) *Tracker {
	text, err := json.Marshal(tracker.State())
	check(t, err)
	var saved State
	check(t, json.Unmarshal(text, &saved))
	return New(saved)
}

func TestTimersCountOnlyWatchedTime(t *testing.T) {
	// Events are five seconds apart: b is a breach, o ok, ? unknown, L a lost source,
	// R a restart, > an hour's jump or suspension, and < the clock set back an hour.
	for _, c := range []struct {
		name         string
		wait         time.Duration
		events, want string
	}{
		{"a breach fires after for, and resolves after resolve_after", 10 * time.Second, "bbbooo", "ppFcc-"},
		{"a short breach never fires", 10 * time.Second, "bbobbo", "pp-pp-"},
		{"for 0 fires at once, and still needs two oks", 0, "boo", "Fc-"},
		{"one observation is never enough", time.Nanosecond, "bboo", "pFc-"},
		{"a breach resets clearing", 10 * time.Second, "bbboobooo", "ppFccFcc-"},
		{"unknown between two breaches counts", 10 * time.Second, "bb????bb", "ppppppFF"},
		{"unknown neither advances nor resets resolve_after", 10 * time.Second, "bbboo???oo", "ppFcccccc-"},
		{"a failed poll keeps an incident open", 0, "bLLLLLLb", "FFFFFFFF"},
		{"a pending timer goes on after a restart", 10 * time.Second, "bbRbb", "ppppF"},
		{"a restart resolves nothing", 10 * time.Second, "bbbooRoo", "ppFcccc-"},
		{"a jump ahead fires nothing", 10 * time.Second, "b>bbb", "ppppF"},
		{"a jump ahead resolves nothing", 10 * time.Second, "bbbo>ooo", "ppFcccc-"},
		{"a clock set back costs one interval", 10 * time.Second, "bb<bb", "ppppF"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := breach(model.Backlog, orders, after(c.wait))
			f.ResolveAfter = c.wait
			tracker, now, got := New(State{}), monday, []byte{}
			for _, event := range c.events {
				now = now.Add(poll)
				switch event {
				case 'b':
					tracker.Observe(now, verdict(orders, f))
				case 'o':
					tracker.Observe(now, verdict(orders))
				case '?':
					tracker.Observe(now, model.Judgement{Subject: orders, Judged: model.AllRules, Unknown: model.Rules(model.Backlog)})
				case 'L':
					tracker.Observe(now, noVerdict(orders))
				case 'R':
					tracker = restarted(t, tracker)
				case '>':
					now = now.Add(time.Hour)
				case '<':
					now = now.Add(-time.Hour)
				}
				got = append(got, state(tracker))
			}
			equal(t, c.events, string(got), c.want)
		})
	}
}

func TestAJudgementSaysNothingOfRulesThatItDidNotJudge(t *testing.T) {
	tracker := New(State{})
	tracker.Observe(monday, verdict(orders, breach(model.Stalled, orders), breach(model.AutoAck, orders, audited)))
	tracker.Observe(monday.Add(poll), model.Judgement{Subject: orders, Judged: model.Rules(model.Backlog)})
	equal(t, "state", state(tracker), 'F')
	equal(t, "audit findings", len(tracker.Audit()), 1)
}

func TestAllRulesOfASubjectShareOneIncident(t *testing.T) {
	f := newFixture()
	f.set(breach(model.Backlog, orders, value(9)), breach(model.Stalled, orders, critical, ownedBy("search")))
	f.set(breach(model.Backlog, queue("audit")))
	f.run(poll)
	first := f.tracker.Incidents()[0]
	got := fmt.Sprint(first.Subject.Name, first.Owners, first.Findings[0].Rule)
	equal(t, "worst first", got, "orders[payments search] stalled")

	f.set(breach(model.Backlog, orders, value(4)))
	f.run(2 * time.Minute)
	open := f.tracker.Incidents()[1]
	equal(t, "severity once the worst has ended", open.Severity, model.Warning)
	equal(t, "the ended finding is kept", open.Findings[1].Ended.IsZero(), false)
	equal(t, "what was returned earlier", first.Findings[0].Ended.IsZero(), true)

	f.breaches[orders] = nil
	f.run(2 * time.Minute)
	closed := f.tracker.Incidents()[1]
	got = fmt.Sprint(closed.Ending, " ", closed.Severity, " ", closed.Findings[0].Peak)
	equal(t, "at the end", got, "recovered critical 9")
	f.run(KeepClosed)
	equal(t, "incidents", len(f.tracker.Incidents()), 1)
}

func TestADeletedQueueClosesAsDeleted(t *testing.T) {
	tracker := New(State{})
	tracker.Observe(monday, verdict(orders, breach(model.Backlog, orders), breach(model.AutoAck, orders, audited)))
	tracker.End(monday.Add(poll), orders, model.Deleted)
	equal(t, "ending", tracker.Incidents()[0].Ending, model.Deleted)
	left := slices.Collect(tracker.Subjects())
	equal(t, "what is left", len(left)+len(tracker.Audit())+len(tracker.State().Subjects), 0)
}

func TestAFindingMovesToItsNewOwnerWithItsHistory(t *testing.T) {
	tracker := New(State{})
	tracker.Observe(monday, verdict(orders, breach(model.Backlog, orders)))
	tracker.Observe(monday.Add(poll), verdict(orders, breach(model.Backlog, orders, ownedBy("search"))))
	incidents := tracker.Incidents()
	equal(t, "incident", fmt.Sprint(len(incidents), incidents[0].Owners, len(incidents[0].Findings)), "1 [search] 1")
	equal(t, "since", incidents[0].Since, monday)
}

func TestAuditFindingsComeAndGoAtOnceAndAreHeldWhileUnknown(t *testing.T) {
	tracker, f := New(State{}), breach(model.AutoAck, orders, audited, after(time.Hour))
	tracker.Observe(monday, verdict(orders, f))
	got := fmt.Sprint(len(tracker.Audit()), len(tracker.Incidents()), len(tracker.State().Subjects))
	equal(t, "audit, incidents, saved", got, "1 0 0")
	before := tracker.Audit()
	tracker.TakeChanged()
	tracker.Observe(monday, verdict(orders, f))
	tracker.Observe(monday, model.Judgement{Subject: orders, Judged: model.AuditRules, Unknown: model.AuditRules})
	equal(t, "unchanged", !tracker.TakeChanged() && &before[0] == &tracker.Audit()[0], true)
	tracker.Observe(monday, verdict(orders))
	equal(t, "audit findings", len(tracker.Audit()), 0)
}

func TestAFindingThatBecomesAnAuditFindingHasNotRecovered(t *testing.T) {
	f := newFixture()
	f.set(breach(model.Unroutable, orders, audited))
	f.run(poll)
	f.set(breach(model.Unroutable, orders))
	f.run(poll)
	equal(t, "audit findings, incidents", fmt.Sprint(len(f.tracker.Audit()), len(f.tracker.Incidents())), "0 1")
	f.set(breach(model.Unroutable, orders, audited))
	f.run(2 * time.Minute)
	equal(t, "ending", f.tracker.Incidents()[0].Ending, model.Unwatched)
}

func TestRunningTimersAreAChangeOnlyEveryFewSeconds(t *testing.T) {
	tracker, changes := New(State{}), 0
	for i := range 41 {
		now := monday.Add(time.Duration(i) * time.Second / 4)
		tracker.Observe(now, verdict(orders, breach(model.Backlog, orders, after(time.Minute))))
		if tracker.TakeChanged() {
			changes++
		}
	}
	equal(t, "changes in ten seconds", changes, 4)
	equal(t, "saved time", tracker.State().Subjects[0].Timers[0].Watched, 10*time.Second)
}

func TestAHealthySubjectAllocatesNothing(t *testing.T) {
	tracker := New(State{})
	other := queue("other")
	tracker.Observe(monday, verdict(other, breach(model.Backlog, other), breach(model.AutoAck, other, audited)))
	tracker.TakeChanged()
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		tracker.Observe(monday, verdict(orders))
		tracker.Fold()
		tracker.TakeChanged()
		tracker.Incidents()
	}), 0)
}

func TestAnInfiniteValueCanStillBeSaved(t *testing.T) {
	tracker := New(State{})
	tracker.Observe(monday, verdict(orders, breach(model.Wait, orders, value(math.Inf(1)))))
	equal(t, "state", state(restarted(t, tracker)), 'F')
}

// BenchmarkHealthySweep judges 10,000 healthy subjects, each with two audit findings that it leaves alone.
func BenchmarkHealthySweep(b *testing.B) {
	tracker := New(State{})
	var sweep []model.Judgement
	for i := range 10_000 {
		subject := queue(fmt.Sprint("q", i))
		autoAck, unowned := breach(model.AutoAck, subject, audited), breach(model.Unowned, subject, audited)
		tracker.Observe(monday, verdict(subject, autoAck, unowned))
		sweep = append(sweep, model.Judgement{Subject: subject, Judged: model.AllRules &^ model.AuditRules})
	}
	b.ReportAllocs()
	for b.Loop() {
		for _, j := range sweep {
			tracker.Observe(monday, j)
		}
		tracker.Fold()
		tracker.TakeChanged()
	}
}

func TestOnlyFoldFiresAPendingCause(t *testing.T) {
	tracker := New(State{})
	tracker.Observe(monday, verdict(node("n1"), breach(model.NodeDown, node("n1"), after(time.Hour))))
	tracker.Observe(monday, verdict(orders, breach(model.QueueDown, orders, hostedOn("n1"))))
	equal(t, "incidents before Fold", len(tracker.Incidents()), 1)
	tracker.Fold()
	equal(t, "incidents after Fold", len(tracker.Incidents()), 2)
}

func TestRestoreAddsTheFormerLeadersFindingsAndKeepsOurOwn(t *testing.T) {
	slow := breach(model.Backlog, orders, after(time.Minute))
	leader, follower := newFixture(), newFixture()
	leader.set(slow, breach(model.Stalled, orders))
	leader.run(2 * time.Minute)
	follower.now = leader.now
	follower.set(slow, breach(model.Wait, orders))
	follower.run(poll)
	follower.tracker.Restore(leader.tracker.State())
	incident := follower.tracker.Incidents()[0]
	equal(t, "firing findings", len(incident.Findings), 3)
	equal(t, "since", incident.Since, monday)
}
