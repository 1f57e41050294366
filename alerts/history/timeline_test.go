package history_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

func describeFindings(t *history.Timeline) (lines []string) {
	for _, f := range t.Findings {
		lines = append(lines, fmt.Sprint(f.Rule, " ", f.Severity, " ", f.Summary, " fired ", after(f.Fired), " ", f.Ending))
	}
	return lines
}

func TestATimelineHasEachRuleActionAndCountThroughACrash(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		const name = "payments.orders"
		backlog := finding(model.Backlog, name, 10)
		backlog.For = 30 * time.Second
		e.queue(name).Stats.Ready = model.Some[int64](10)
		e.set(backlog)
		e.run(time.Minute)
		id := e.only().ID
		sent := history.Event{At: e.now, Kind: history.Notified, Owner: "payments", Receiver: model.SlackChannel}
		e.AddAttempt(e.now, "payments", model.SlackChannel, true, []history.IncidentEvent{{ID: id, Event: sent}})

		e.queue(name).Stats.Ready, e.queue(name).DeadLetters = model.Some[int64](900), 7
		e.set(finding(model.Backlog, name, 900), critical(finding(model.Stalled, name, 60)))
		e.run(time.Minute)
		rig.Check(t, e.silences.Acknowledge(e.now, queue(name).Key(), []string{"payments"}, "on-call", ""))
		e.run(sweep)
		e.start()

		s := rig.Must(e.silences.Add(e.now, model.Silence{
			Selector: model.Selector{Rules: []model.Rule{model.Stalled}}, By: "ops", Reason: "deploy", Ends: e.now.Add(day),
		}))(t)
		e.queue(name).Stats.Ready, e.queue(name).DeadLetters = model.Some[int64](20), 2
		e.set(finding(model.Backlog, name, 20), critical(finding(model.Stalled, name, 60)))
		e.run(time.Minute)
		rig.Check(t, e.silences.End(e.now, s.ID))
		e.lose(name, 20)
		e.recover(name)
		e.run(time.Minute)

		got := e.only()
		rig.Want(t, "incident", fmt.Sprint(got.ID == id, got.Severity, got.Owners, got.Ending),
			"truecritical[payments]recovered")
		times := fmt.Sprint(after(got.FirstEvidence), after(got.Opened), after(got.LastEvidence), after(got.Closed))
		rig.Want(t, "times", times, "5s 35s 3m5s 3m20s")
		rig.Want(t, "messages", fmt.Sprint(got.DeadLettered, got.Lost), "9 20")
		rig.Want(t, "findings", fmt.Sprintf("%q", describeFindings(got)),
			`["backlog warning 900 messages fired 35s recovered" "stalled critical 60 messages fired 1m5s recovered"]`)
		var events []string
		for _, event := range got.Events {
			events = append(events, fmt.Sprint(after(event.At), " ", event.Kind, " ", event.By, event.Reason))
		}
		rig.Want(t, "events", fmt.Sprintf("%q", events),
			`["1m0s notified " "2m0s acknowledged on-call" "2m5s silenced opsdeploy"]`)
		rig.Want(t, "end of the silence", after(got.Events[2].Until), 3*time.Minute+sweep)
		highest := slices.MaxFunc(got.Chart.Points, func(a, b history.Point) int { return int(a.Ready - b.Ready) })
		rig.Want(t, "peak of the chart", highest.Ready, 900)
	})
}

func TestALongIncidentStaysSmallAndKeepsItsPeak(t *testing.T) {
	e := newEnv(t, stores["bbolt"](t))
	const name = "payments.orders"
	e.set(finding(model.Backlog, name, 10))
	e.run(time.Minute)
	id := e.only().ID
	e.queue(name).Stats.Ready = model.Some[int64](5000)
	e.run(sweep)
	e.queue(name).Stats.Ready = model.Some[int64](10)
	for i := range 600 {
		e.step(time.Minute / 2)
		reminder := history.Event{At: e.now, Kind: history.Notified, Post: fmt.Sprint(i)}
		e.AddAttempt(e.now, "payments", model.SlackChannel, true, []history.IncidentEvent{{ID: id, Event: reminder}})
	}
	e.run(sweep)
	got := e.only()
	rig.Want(t, "events", fmt.Sprint(len(got.Events), got.Omitted, got.Events[0].Post, got.Events[499].Post),
		"500 1000599")
	peaks := slices.ContainsFunc(got.Chart.Points, func(p history.Point) bool { return p.Ready == 5000 })
	if n := len(got.Chart.Points); n > 100 || n < 40 || !peaks {
		t.Errorf("the chart has %d points; it has the peak: %v", n, peaks)
	}
}

func TestARuleThatFiresTwiceInOneIncidentIsListedTwice(t *testing.T) {
	e := newEnv(t, stores["bbolt"](t))
	const name = "payments.orders"
	for range 2 {
		e.set(finding(model.Backlog, name, 10), finding(model.Unacked, name, 3))
		e.run(time.Minute)
		e.set(finding(model.Backlog, name, 10))
		e.run(time.Minute)
	}
	rig.Want(t, "findings", fmt.Sprintf("%q", describeFindings(e.only())), `["backlog warning 10 messages fired 5s " `+
		`"unacked warning 3 messages fired 5s recovered" "unacked warning 3 messages fired 2m5s recovered"]`)
}

func TestASymptomNamesItsCause(t *testing.T) {
	e := newEnv(t, stores["bbolt"](t))
	node := model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: "rabbit@a"}
	symptom := finding(model.QueueDown, "payments.orders", 1)
	symptom.Host = node.Name
	e.set(model.Finding{Rule: model.NodeDown, Subject: node, Node: node.Name, Owner: "platform", Severity: model.Critical})
	e.set(symptom)
	e.run(time.Minute)
	cause := e.list(history.Query{Rule: "node-down"})[0]
	got := *e.list(history.Query{Owner: "payments"})[0].CausedBy
	rig.Want(t, "cause", got, history.Cause{ID: cause.ID, Subject: node, Since: monday.Add(sweep)})
}

func TestIncidentsAreFilteredAndPaged(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		for _, f := range []model.Finding{
			finding(model.Backlog, "pay.Orders", 2), critical(finding(model.Stalled, "payments.refunds", 2)),
			finding(model.Backlog, "search.pay\x00\x01\xff", 2), finding(model.Stalled, "search.prod", 2),
		} {
			e.episode(f, 45*time.Second)
		}
		word := func(parts ...string) [][]string { return [][]string{slices.Concat([]string{""}, parts, []string{""})} }
		for want, q := range map[string]history.Query{
			"pay.Orders":                   {Owner: "pay"},
			"search.prod payments.refunds": {Rule: "stalled"},
			"payments.refunds":             {Severity: "critical", Cluster: "prod"},
			"":                             {Cluster: "pro"},
			"search.prod":                  {Words: word("prod")},
			"payments.refunds pay.Orders":  {Words: word("pay", "r", "s")},
			"search.pay\x00\x01\ufffd":     {Since: monday.Add(2 * time.Minute), Until: monday.Add(3 * time.Minute)},
		} {
			rig.Want(t, fmt.Sprintf("%+v", q), names(e.list(q)), want)
		}
		first := rig.Must(e.Incidents(t.Context(), history.Query{Limit: 3}))(t)
		second := rig.Must(e.Incidents(t.Context(), history.Query{Limit: 1, Before: first.Next}))(t)
		rig.Want(t, "pages", fmt.Sprint(len(first.Incidents), names(second.Incidents), second.Next), "3pay.Orders")
		for _, id := range []string{"", "../state", "20260302-090000-000000000000"} {
			if _, err := e.Incident(t.Context(), id); !errors.Is(err, history.ErrNotFound) {
				t.Errorf("incident %q: %v", id, err)
			}
		}
	})
}

func TestAnIncidentWhoseEndWasNeverSeenIsClosed(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.set(finding(model.Backlog, "payments.gone", 2))
		e.set(finding(model.Backlog, "payments.open", 2))
		e.run(time.Minute)
		delete(e.breaches, queue("payments.gone"))
		kept := e.tracker.State().Subjects[1:]
		e.tracker = tracker.New(tracker.State{Subjects: kept})
		e.start()
		e.run(time.Minute)
		rig.Check(t, e.Tidy(t.Context(), e.now))
		for _, got := range e.list(history.Query{}) {
			gone := got.Subject.Name == "payments.gone"
			rig.Want(t, got.Subject.Name+" is closed as unwatched", got.Ending == model.Unwatched, gone)
		}
		r := e.report("payments", monday)
		rig.Want(t, "open and resolved", fmt.Sprint(r.Incidents, r.StillOpen, r.TimeToResolve.Count), "2 1 0")
	})
}

func TestNotificationsOfAQuietOwnerSurviveOthersAndARestart(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.notify("pay/ments", true)
		for range 300 {
			e.step(time.Second)
			e.notify("pay", false)
		}
		e.run(sweep)
		e.start()
		e.notify("pay/ments", false) // it is not written yet
		sent := rig.Must(e.Notifications(t.Context(), "pay/ments", 10))(t)
		rig.Want(t, "the quiet owner's", fmt.Sprint(len(sent), sent[0].Mention, sent[1].Mention), "2 false true")
		all := rig.Must(e.Notifications(t.Context(), "", 290))(t)
		rig.Want(t, "the oldest of the newest", fmt.Sprint(len(all), after(all[289].At)), "290 12s")
		receivers := []model.ReceiverStatus{{Owner: "pay/ments", Kind: model.SlackChannel}}
		totals := rig.Must(e.WithTotals(t.Context(), receivers))(t)[0]
		rig.Want(t, "totals", fmt.Sprint(totals.Sent, totals.LastSent.Equal(e.now)), "2 true")
	})
}

func TestAReplicaThatTakesOverRepeatsNoFindingAndNoCount(t *testing.T) {
	leader := newEnv(t, &historytest.Store{})
	follower := newEnv(t, leader.store)
	follower.now = follower.now.Add(time.Second)
	follower.SetRole(follower.now, history.Following)
	const name = "payments.orders"
	for _, e := range []*env{leader, follower} {
		e.queue(name).DeadLetters = 10
		e.set(finding(model.DeadLetters, name, 10), finding(model.Backlog, name, 5))
		e.run(time.Minute)
		e.set(finding(model.DeadLetters, name, 10))
		e.run(time.Minute)
	}
	follower.SetRole(follower.now, history.Leading)
	ids := map[string]string{follower.tracker.Incidents()[0].ID: leader.only().ID}
	follower.TakeOver(follower.now, history.Takeover{FormerIDs: ids})
	follower.queue(name).DeadLetters = 11
	follower.run(time.Minute)
	got := follower.only()
	rig.Want(t, "findings and dead letters", fmt.Sprint(len(got.Findings), got.DeadLettered, after(got.Opened)), "2 11 5s")
}

func TestEachOwnerKeepsItsOwnTimeAndSeverity(t *testing.T) {
	e := newEnv(t, &historytest.Store{})
	f := critical(finding(model.Backlog, "payments.orders", 5))
	e.set(f)
	e.run(time.Minute)
	f.Owner, f.Severity = "search", model.Warning
	e.set(f)
	e.run(time.Minute)
	rig.Check(t, e.silences.Acknowledge(e.now, f.Subject.Key(), []string{"search"}, "on-call", ""))
	e.run(sweep)
	before, now := e.report("payments", monday), e.report("search", monday)
	rig.Want(t, "the former owner", fmt.Sprint(before.Critical, before.StillOpen, before.TimeToResolve.Count), "1 0 0")
	rig.Want(t, "the new owner", fmt.Sprint(now.Warning, now.StillOpen, now.TimeToAcknowledge.Median), "1 1 55")
}

func TestASecondLossCountsOnlyItsOwnMessages(t *testing.T) {
	e := newEnv(t, &historytest.Store{})
	for _, total := range []int64{7, 19} { // the rule adds up a series of losses
		e.lose("payments.orders", total)
		e.episode(finding(model.MessagesLost, "payments.orders", float64(total)), time.Minute)
	}
	all := e.list(history.Query{})
	rig.Want(t, "lost", fmt.Sprint(all[1].Lost, all[0].Lost), "7 12")
}
