package notify

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/thumper/thumper/alerts/silence"

	"github.com/thumper/thumper/model"
)

var allOrders = model.Selector{Queues: model.Globs{"order*"}}

func (w *world) silence(which model.Selector, length time.Duration) model.Silence {
	w.t.Helper()
	s, err := w.planner.silence(w.now, model.Silence{Selector: which, Reason: "migration", By: "ana", Ends: w.now.Add(length)})
	check(w.t, err)
	return s
}

func escalating() model.Owner {
	o := reminded("payments")
	o.EscalateAfter, o.EscalateTo = 45*time.Minute, "search"
	return o
}

func TestAnUnacknowledgedCriticalIncidentRemindsAndThenEscalates(t *testing.T) {
	w := newWorld(t, escalating())
	w.set(breach(model.Stalled, orders, critical))
	w.run(poll)
	w.set(breach(model.Stalled, queue("refunds")))
	w.run(40 * time.Minute)
	w.restart()
	w.run(10 * time.Minute)
	posts := w.expect("payments opened! orders", "payments opened refunds", "payments reminder! orders", "search escalated! orders")
	contains(t, posts[3].Note, "payments has not acknowledged this in 45m")
	w.heal(orders)
	w.run(time.Hour)
	w.expect("payments resolved orders", "search resolved orders")
}

func TestAnAcknowledgementStopsRemindersUntilTheIncidentEnds(t *testing.T) {
	w := newWorld(t, escalating())
	w.set(breach(model.Stalled, orders, critical))
	w.run(poll)
	check(t, w.planner.acknowledge(w.now, orders.Key(), "ana"))
	check(t, w.planner.acknowledge(w.now, orders.Key(), "bo"))
	w.run(time.Hour)
	w.restart()
	w.run(time.Hour)
	equal(t, "by", w.expect("payments opened! orders", "payments acknowledged orders")[1].Incidents[0].Acknowledged.By, "ana")

	w.heal()
	w.run(2 * time.Minute)
	equal(t, "acknowledging what is over", errors.Is(w.planner.acknowledge(w.now, orders.Key(), "ana"), silence.ErrNotFound), true)
	w.set(breach(model.Stalled, orders, critical))
	w.run(35 * time.Minute)
	w.expect("payments resolved orders", "payments reopened! orders", "payments reminder! orders")
}

func TestABreachThatOutlivesItsSilenceNotifies(t *testing.T) {
	w := newWorld(t)
	w.silence(allOrders, 10*time.Minute)
	w.set(breach(model.Stalled, orders, critical))
	w.set(breach(model.Stalled, queue("orders.brief")))
	w.set(breach(model.Stalled, queue("refunds")))
	w.run(5 * time.Minute)
	w.restart()
	w.run(290 * time.Second)
	w.expect("payments opened refunds")
	w.heal(queue("orders.brief"))
	w.run(10 * time.Minute)
	w.expect("payments opened! orders")
}

func TestAShortBreachJustAfterASilenceIsNotCoveredByIt(t *testing.T) {
	w := newWorld(t)
	w.silence(allOrders, time.Minute)
	w.run(time.Minute)
	w.fail("", SendError{Reason: "HTTP 503"})
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.heal()
	w.run(5 * time.Minute)
	w.answer = nil
	w.run(time.Minute)
	w.expect("payments missed orders")
}

func TestSilencingAToldIncidentHoldsItsNewsUntilTheSilenceEnds(t *testing.T) {
	w := newWorld(t, escalating())
	w.set(breach(model.Stalled, orders, critical))
	w.run(poll)
	s := w.silence(model.Selector{Subject: orders.Key()}, day)
	w.run(2 * time.Hour)
	w.expect("payments opened! orders", "payments silenced orders")
	check(t, w.planner.unsilence(w.now, s.ID))
	equal(t, "ending it twice", errors.Is(w.planner.unsilence(w.now, s.ID), silence.ErrNotFound), true)
	w.run(10 * time.Minute)
	contains(t, w.expect("payments reminder! orders")[0].Note, "silence has ended")
}

func TestASilenceOfOneRuleLetsTheOthersThrough(t *testing.T) {
	w := newWorld(t)
	w.silence(model.Selector{Rules: []model.Rule{model.Stalled}}, 10*time.Minute)
	w.set(breach(model.Stalled, orders, critical), breach(model.Backlog, orders))
	w.run(15 * time.Minute)
	equal(t, "findings", len(w.expect("payments opened orders", "payments worsened! orders")[0].Incidents[0].Findings), 1)
}

func TestASilenceThatCannotWorkIsRefusedWithTheReason(t *testing.T) {
	w, hour := newWorld(t), monday.Add(time.Hour)
	for want, s := range map[string]model.Silence{
		"name a cluster":            {Reason: "r", Ends: hour},
		`no owner is named "paymn"`: {Selector: model.Selector{Owners: []string{"paymn"}}, Reason: "r", Ends: hour},
		"give a reason":             {Selector: allOrders, Reason: " ", Ends: hour},
		"in the future":             {Selector: allOrders, Reason: "r", Ends: monday},
		"within a year":             {Selector: allOrders, Reason: "r", Ends: monday.AddDate(2, 0, 0)},
		"larger than":               {Selector: allOrders, Reason: strings.Repeat("r", 1<<15), Ends: hour},
	} {
		_, err := w.planner.silence(monday, s)
		equal(t, want, errors.Is(err, silence.ErrInvalid), true)
		contains(t, err.Error(), want)
	}
	for range mostSilences {
		w.silence(allOrders, time.Hour)
	}
	_, err := w.planner.silence(monday, model.Silence{Selector: allOrders, Reason: "r", Ends: hour})
	equal(t, "one too many", errors.Is(err, silence.ErrInvalid), true)
}

func TestAMaintenanceWindowSilencesWhileItIsOpen(t *testing.T) {
	w := newWorld(t)
	w.routing.Maintenance = []model.Maintenance{{Name: "batch", Selector: allOrders, Days: []time.Weekday{time.Sunday}, Start: 23 * time.Hour, Duration: 11 * time.Hour}}
	w.reload()
	w.set(breach(model.Backlog, orders))
	w.run(time.Hour)
	w.expect()
	w.run(poll)
	w.expect("payments opened orders")
}

func TestMaintenanceWindowsFollowTheWallClockThroughSummerTime(t *testing.T) {
	for _, c := range []struct {
		zone  string
		start time.Duration
		want  string
	}{
		{"Europe/Berlin", 4 * time.Hour, "2026-03-28T03:00:00Z"},
		{"Europe/Berlin", 4 * time.Hour, "2026-03-29T02:00:00Z"},
		{"Europe/Berlin", 4 * time.Hour, "2026-10-25T03:00:00Z"},
		// 02:30 is skipped on these nights, so the window opens at 03:30.
		{"Europe/Berlin", 150 * time.Minute, "2026-03-29T01:30:00Z"},
		{"America/New_York", 150 * time.Minute, "2026-03-08T07:30:00Z"},
		{"Pacific/Auckland", time.Hour, "2026-03-01T12:00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		check(t, err)
		opens, err := time.Parse(time.RFC3339, c.want)
		check(t, err)
		m := &model.Maintenance{Start: c.start, Duration: time.Hour, Zone: zone}
		for offset, want := range map[time.Duration]int{-time.Second: 0, 0: 1, time.Hour - time.Second: 1, time.Hour: 0} {
			equal(t, c.zone+" "+c.want+" "+offset.String(), len(windows(m, opens.Add(offset), opens.Add(offset))), want)
		}
	}
}
