package notify

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

var allOrders = model.Selector{Queues: model.Globs{"order*"}}

func (e *env) silence(which model.Selector, length time.Duration) model.Silence {
	e.t.Helper()
	request := model.Silence{Selector: which, Reason: "migration", By: "ana", Ends: e.now.Add(length)}
	s, err := e.planner.addSilence(e.now, request)
	check(e.t, err)
	return s
}

func (e *env) acknowledge(subject model.Subject, by string) error {
	return e.planner.acknowledge(e.now, subject.Key(), "", by, "")
}

func escalating() model.Owner {
	o := reminded("payments")
	o.EscalateAfter, o.EscalateTo = 45*time.Minute, "search"
	return o
}

func TestAnUnacknowledgedCriticalIncidentRemindsAndThenEscalates(t *testing.T) {
	e := newEnv(t, escalating())
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	e.set(breach(model.Stalled, queue("refunds")))
	e.run(40 * time.Minute)
	e.restart()
	e.run(10 * time.Minute)
	posts := e.expect("payments opened! orders", "payments opened refunds", "payments reminder! orders",
		"search escalated! orders")
	contains(t, posts[3].Note, "payments has not acknowledged this in 45m")
	e.recover(orders)
	e.run(time.Hour)
	e.expect("payments resolved orders", "search resolved orders")
}

func TestAnAcknowledgementStopsRemindersUntilTheIncidentEnds(t *testing.T) {
	e := newEnv(t, escalating())
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	check(t, e.acknowledge(orders, "ana"))
	check(t, e.acknowledge(orders, "bo"))
	e.run(time.Hour)
	e.restart()
	e.run(time.Hour)
	post := e.expect("payments opened! orders", "payments acknowledged orders")[1]
	equal(t, "by", post.Incidents[0].Acknowledged.By, "ana")

	e.recover()
	e.run(2 * time.Minute)
	equal(t, "acknowledging what is over", errors.Is(e.acknowledge(orders, "ana"), silence.ErrNotFound), true)
	e.set(breach(model.Stalled, orders, critical))
	e.run(35 * time.Minute)
	e.expect("payments resolved orders", "payments reopened! orders", "payments reminder! orders")
}

func TestABreachThatOutlivesItsSilenceNotifies(t *testing.T) {
	e := newEnv(t)
	e.silence(allOrders, 10*time.Minute)
	e.set(breach(model.Stalled, orders, critical))
	e.set(breach(model.Stalled, queue("orders.brief")))
	e.set(breach(model.Stalled, queue("refunds")))
	e.run(5 * time.Minute)
	e.restart()
	e.run(290 * time.Second)
	e.expect("payments opened refunds")
	e.recover(queue("orders.brief"))
	e.run(10 * time.Minute)
	e.expect("payments opened! orders")
}

func TestAShortBreachJustAfterASilenceIsNotCoveredByIt(t *testing.T) {
	e := newEnv(t)
	e.silence(allOrders, time.Minute)
	e.run(time.Minute)
	e.fail("", SendError{Reason: "HTTP 503"})
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.recover()
	e.run(5 * time.Minute)
	e.answer = nil
	e.run(time.Minute)
	e.expect("payments missed orders")
}

func TestSilencingAPostedIncidentDelaysItsUpdatesUntilTheSilenceEnds(t *testing.T) {
	e := newEnv(t, escalating())
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	s := e.silence(model.Selector{Subject: orders.Key()}, day)
	e.run(2 * time.Hour)
	e.expect("payments opened! orders", "payments silenced orders")
	check(t, e.planner.silences.End(e.now, s.ID))
	equal(t, "ending it twice", errors.Is(e.planner.silences.End(e.now, s.ID), silence.ErrNotFound), true)
	e.run(10 * time.Minute)
	contains(t, e.expect("payments reminder! orders")[0].Note, "silence has ended")
}

func TestASilenceOfOneRuleLetsTheOthersThrough(t *testing.T) {
	e := newEnv(t)
	e.silence(model.Selector{Rules: []model.Rule{model.Stalled}}, 10*time.Minute)
	e.set(breach(model.Stalled, orders, critical), breach(model.Backlog, orders))
	e.run(15 * time.Minute)
	equal(t, "findings", len(e.expect("payments opened orders", "payments worsened! orders")[0].Incidents[0].Findings), 1)
}

func TestASilenceThatCannotWorkIsRefusedWithTheReason(t *testing.T) {
	e, hour := newEnv(t), monday.Add(time.Hour)
	for want, s := range map[string]model.Silence{
		"say what to silence":       {Reason: "r", Ends: hour},
		`no owner is named "paymn"`: {Selector: model.Selector{Owners: []string{"paymn"}}, Reason: "r", Ends: hour},
		"needs a reason":            {Selector: allOrders, Reason: " ", Ends: hour},
		"in the future":             {Selector: allOrders, Reason: "r", Ends: monday},
		"within a year":             {Selector: allOrders, Reason: "r", Ends: monday.AddDate(2, 0, 0)},
		"larger than":               {Selector: model.Selector{Subject: strings.Repeat("s", 1<<15)}, Reason: "r", Ends: hour},
		"reason is longer":          {Selector: allOrders, Reason: strings.Repeat("r", 501), Ends: hour},
		"is empty":                  {Selector: model.Selector{Vhost: model.Globs{""}}, Reason: "r", Ends: hour},
	} {
		_, err := e.planner.addSilence(monday, s)
		equal(t, want, errors.Is(err, silence.ErrInvalid), true)
		contains(t, err.Error(), want)
	}
	for range 1000 {
		e.silence(allOrders, time.Hour)
	}
	_, err := e.planner.addSilence(monday, model.Silence{Selector: allOrders, Reason: "r", Ends: hour})
	equal(t, "one too many", errors.Is(err, silence.ErrInvalid), true)
}

func TestAMaintenanceWindowSilencesWhileItIsOpen(t *testing.T) {
	e := newEnv(t)
	e.routing.Maintenance = []model.Maintenance{{
		Name: "batch", Selector: allOrders, Days: []time.Weekday{time.Sunday},
		Start: 23 * time.Hour, Duration: 11 * time.Hour,
	}}
	e.reload()
	e.set(breach(model.Backlog, orders))
	e.run(time.Hour)
	e.expect()
	e.run(poll)
	e.expect("payments opened orders")
}

func TestASignOutIsKeptAcrossRestartsUntilItsSessionHasExpired(t *testing.T) {
	e := newEnv(t)
	session := func(owner string, n int) model.Session {
		return model.Session{ID: strconv.Itoa(n), Owner: owner, Expires: monday.Add(time.Duration(n) * time.Second)}
	}
	signedOut := func(owner string, n int) bool {
		e.planner.silences.Refresh(e.now, nil)
		return e.planner.silences.Snapshot().SignedOut(session(owner, n))
	}
	e.planner.silences.SignOut(session("", 100))
	for n := range 1001 {
		e.planner.silences.SignOut(session("payments", 100+n))
	}
	e.run(poll)
	e.restart()
	equal(t, "signed out", signedOut("", 100), true)
	equal(t, "another session", signedOut("", 99), false)
	equal(t, "an older one of an owner past the limit", signedOut("payments", 99), true)
	equal(t, "its latest", signedOut("payments", 1100), true)
	equal(t, "a newer one", signedOut("payments", 1101), false)
	equal(t, "few records", len(e.memory().records) < 20, true)
	e.run(2 * time.Hour)
	e.restart()
	equal(t, "still stored", signedOut("", 100) || signedOut("payments", 1100), false)
}
