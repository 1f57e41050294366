package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// applyConfig runs a test once with a reload, and once with a restart.
func applyConfig(t *testing.T, test func(t *testing.T, apply func(*env))) {
	t.Run("on a reload", func(t *testing.T) { test(t, (*env).reload) })
	t.Run("while we were down", func(t *testing.T) { test(t, (*env).restart) })
}

// paged returns an env in which payments has an open message and an open page about orders.
func paged(t *testing.T) (e *env, message, page sentPost) {
	e = newEnv(t, owner("payments", model.SlackChannel, model.PagerDuty))
	e.set(breach(model.Stalled, orders, critical))
	e.run(time.Minute)
	posts := e.expect("payments opened! orders", "payments/pagerduty opened orders")
	return e, posts[0], posts[1]
}

func TestARenamedOwnerKeepsItsMessageItsPageAndItsAcknowledgement(t *testing.T) {
	applyConfig(t, func(t *testing.T, apply func(*env)) {
		e, message, page := paged(t)
		check(t, e.acknowledge(orders, "ana"))
		e.run(poll)
		e.expect("payments/pagerduty refreshed orders", "payments acknowledged orders")
		e.routing.Owners[0].Name, e.routing.Owners[0].RemindAfter = "billing", time.Minute
		apply(e)
		e.run(poll) // the finding has the former name until it is judged again
		e.set(breach(model.Stalled, orders, critical, ownedBy("billing")))
		e.run(time.Hour)
		e.expect()

		e.recover()
		e.run(2 * time.Minute)
		posts := e.expect("billing resolved orders", "billing/pagerduty resolved orders")
		equal(t, "thread", posts[0].Message, message.ref)
		equal(t, "alert", fmt.Sprint(posts[1].Alerts[0].Owner, posts[1].Alerts[0].For), page.Alerts[0].Owner)
		equal(t, "ending", posts[1].Incidents[0].Ending, model.Recovered)
	})
}

func TestANewChannelGetsTheIncidentAndTheOldOneItsEnd(t *testing.T) {
	applyConfig(t, func(t *testing.T, apply func(*env)) {
		e, message, _ := paged(t)
		apply(e)
		e.run(time.Minute)
		e.expect()
		e.routing.Owners[0].Receivers = owner("payments", model.SlackChannel, model.PagerDuty).Receivers
		e.routing.Owners[0].Receivers[0].Channel = "elsewhere"
		apply(e)
		e.run(time.Minute)
		posts := e.expect("payments opened orders", "payments resolved orders")
		equal(t, "new channel", posts[0].address, "elsewhere")
		equal(t, "old thread", posts[1].Message, message.ref)
		equal(t, "ending", posts[1].Incidents[0].Ending, model.Unwatched)
	})
}

func TestAPageIsResolvedWithItsOwnRoutingKey(t *testing.T) {
	for name, change := range map[string]func(*model.Owner){
		"another key":  func(o *model.Owner) { o.Receivers = []model.Receiver{receiverAt(model.PagerDuty, "new")} },
		"no receiver":  func(o *model.Owner) { o.Receivers = o.Receivers[:1] },
		"not notified": func(o *model.Owner) { o.Notify = false },
	} {
		t.Run(name, func(t *testing.T) {
			e, _, page := paged(t)
			change(&e.routing.Owners[0])
			e.reload()
			e.run(time.Minute)
			resolved := 0
			for _, post := range e.posts[e.read:] {
				if post.address == page.address && post.Kind == Resolved {
					resolved++
				}
			}
			equal(t, "resolutions at the old key", resolved, 1)
		})
	}
}

func TestTheDefaultOwnerIsToldOfAPageWhoseKeyIsGone(t *testing.T) {
	e, _, _ := paged(t)
	e.routing.Owners[0].Receivers = e.routing.Owners[0].Receivers[:1]
	e.restart()
	e.run(time.Hour)
	contains(t, e.expect("platform left-open orders")[0].Note, "former pagerduty receiver of payments")
	e.restart()
	e.run(time.Hour)
	e.expect()
}

func TestAContractWithNotifyOffSendsNothingAndClosesWhatWasOpen(t *testing.T) {
	quiet := func(f *model.Finding) { f.NotifyOff = true }
	e, _, _ := paged(t)
	e.set(breach(model.Stalled, orders, critical, quiet))
	refunds := queue("refunds")
	e.set(breach(model.Stalled, refunds, critical, quiet), breach(model.AutoAck, refunds, audited, quiet))
	e.run(time.Hour)
	contains(t, e.expect("payments resolved orders", "payments/pagerduty resolved orders")[0].Note, "notify: false")
	e.recover()
	e.run(time.Hour)
	e.expect()
}

func TestARenamedOwnerKeepsItsSilence(t *testing.T) {
	e := newEnv(t)
	e.silence(model.Selector{Owners: []string{"payments"}}, time.Hour)
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	e.routing.Owners[0].Name = "billing"
	e.reload()
	e.run(time.Minute)
	e.set(breach(model.Stalled, orders, critical, ownedBy("billing")))
	e.run(time.Minute)
	e.expect()
	equal(t, "owners", fmt.Sprint(e.planner.silences.Snapshot().NotEnded(e.now)[0].Owners), "[billing]")
}

func TestAnotherTeamOnTheSameChannelDoesNotInheritASilence(t *testing.T) {
	applyConfig(t, func(t *testing.T, apply func(*env)) {
		payments := owner("payments", model.SlackChannel)
		payments.Covers = []string{"orders"}
		e := newEnv(t, payments)
		e.silence(model.Selector{Owners: []string{"payments"}}, time.Hour)
		e.run(poll)
		e.routing.Owners[0].Name, e.routing.Owners[0].Covers = "shipping", []string{"parcels"}
		apply(e)
		e.set(breach(model.Stalled, queue("parcels"), critical, ownedBy("shipping")))
		e.run(time.Minute)
		e.expect("shipping opened! parcels")
	})
}

func TestANewAddressGetsOnlyWhatTheNewConfigSendsThere(t *testing.T) {
	for want, change := range map[string]option{
		"search opened! orders": ownedBy("search"), "": func(f *model.Finding) { f.NotifyOff = true },
	} {
		applyConfig(t, func(t *testing.T, apply func(*env)) {
			e := newEnv(t, owner("payments", model.SlackChannel))
			e.set(breach(model.Stalled, orders, critical))
			e.run(time.Minute)
			e.expect("payments opened! orders")
			e.routing.Owners[0].Receivers = []model.Receiver{
				receiverAt(model.SlackChannel, "elsewhere"), receiverAt(model.PagerDuty, "new"),
			}
			apply(e)
			e.blind = true
			e.run(3 * poll)
			e.expect("payments resolved orders")
			e.blind = false
			e.set(breach(model.Stalled, orders, critical, change))
			e.run(time.Hour)
			equal(t, "later posts", fmt.Sprint(e.posts[e.read:]), "["+want+"]")
		})
	}
}

func TestLeftoversAreListedAtANewAddressAndEndAtAWebhook(t *testing.T) {
	e := newEnv(t, owner("platform", model.JSONWebhook))
	e.set(breach(model.Backlog, orders, uncovered))
	e.run(time.Minute)
	e.expect("platform/webhook first-start orders")
	e.routing.Owners[0].Receivers = []model.Receiver{receiverAt(model.JSONWebhook, "elsewhere")}
	e.reload()
	e.run(time.Minute)
	posts := e.expect("platform/webhook resolved orders", "platform/webhook first-start orders")
	e.recover()
	e.run(2 * time.Minute)
	equal(t, "address of the end", e.expect("platform/webhook resolved orders")[0].address, posts[1].address)
}
