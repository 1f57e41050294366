package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestQueuesThatBreachTogetherAreADigestForEachOwner(t *testing.T) {
	w := newWorld(t)
	w.many(150, model.Backlog, critical)
	w.many(50, model.Backlog, ownedBy("search"))
	w.run(time.Minute)
	w.expect("payments digest! ×150", "search digest ×50")
}

func TestTheFirstGoesAtOnceAndAStormThatBuildsTakesFewMessages(t *testing.T) {
	w := newWorld(t)
	for range 100 {
		w.many(1, model.Backlog)
		w.step(100 * time.Millisecond)
	}
	w.run(poll)
	w.expect("payments opened q00000", "payments digest ×9", "payments digest ×20", "payments digest ×40", "payments digest ×30")
	equal(t, "the first", w.posts[0].At, monday)
}

func TestADigestsResolutionsComeInFewReplies(t *testing.T) {
	w := newWorld(t)
	subjects := w.many(100, model.Backlog)
	w.run(poll)
	for _, subject := range subjects {
		w.heal(subject)
		w.run(poll)
	}
	w.run(2 * time.Minute)
	posts := w.expect("payments digest ×100", "payments resolved ×12", "payments resolved ×60", "payments resolved ×27", "payments resolved q00099")
	equal(t, "thread", posts[3].Message, posts[0].ref)
	equal(t, "incidents in the last edit", len(w.edits[len(w.edits)-1].Incidents), 100)
}

func TestManyThreadsThatResolveTogetherShareOnePost(t *testing.T) {
	w := newWorld(t)
	for range 20 {
		w.many(1, model.Backlog)
		w.run(poll)
	}
	w.read = len(w.posts)
	w.heal()
	w.run(5 * time.Minute)
	contains(t, w.expect("payments digest ×20")[0].Note, "have ended")
	closed := 0
	for _, edit := range w.edits {
		if !edit.Incidents[0].Open() {
			closed++
		}
	}
	equal(t, "messages edited to closed", closed, 20)
}

func TestAShortBreachDuringA429IsOneLateMessage(t *testing.T) {
	w := newWorld(t, owner("payments", model.SlackChannel, model.PagerDuty))
	var tries []time.Time
	w.answer = func(j *job) (bool, error) {
		if j.route.traits.Threads {
			tries = append(tries, w.now)
		}
		return false, &SendError{RetryAfter: 47 * time.Second, Reason: "rate limited"}
	}
	w.set(breach(model.Backlog, orders, critical))
	w.run(30 * time.Second)
	w.heal()
	w.run(10 * time.Minute)
	equal(t, "the wait after Retry-After", tries[1].Sub(tries[0]), 47*time.Second)
	w.answer = nil
	w.run(time.Hour)
	w.expect("payments missed orders", "payments/pagerduty resolved orders")
}

func TestAfterAnHoursOutageComeThePresentStateAndASummary(t *testing.T) {
	w := newWorld(t)
	w.fail("", SendError{Reason: "HTTP 503"})
	for range 10 {
		w.many(1, model.Backlog)
		w.set(breach(model.Stalled, queue("flapping")))
		w.run(3 * time.Minute)
		w.heal()
		w.run(3 * time.Minute)
	}
	w.set(breach(model.Stalled, orders, critical))
	w.run(time.Minute)
	w.restart()
	w.answer = nil
	w.run(20 * time.Minute)
	digest := w.expect("payments digest! ×12")[0]
	equal(t, "first in the digest", digest.Incidents[0].Subject, orders)
	contains(t, digest.Note, "20 incidents came and went")
}

func TestAnArchivedChannelFallsBackAndIsStillRetried(t *testing.T) {
	w := newWorld(t)
	w.fail("payments", SendError{Failure: Unreachable, Reason: "channel #payments is archived"})
	w.set(breach(model.Backlog, orders, critical))
	w.set(breach(model.Backlog, queue("index"), ownedBy("search")))
	w.run(10 * time.Minute)
	contains(t, w.expect("search opened index", "platform opened! orders")[1].Note, "payments cannot be reached on slack: channel #payments is archived")
	equal(t, "notifications flow", w.planner.stuck(w.now, w.planner.routesOf["payments"][0]), false)
	w.answer = nil
	w.run(3 * time.Minute)
	w.heal(orders)
	w.run(3 * time.Minute)
	w.expect("payments opened! orders", "platform resolved orders", "payments resolved orders")
}

func TestAFallbackIsNotRepeatedWhileTheChannelStaysArchived(t *testing.T) {
	w := newWorld(t)
	w.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	w.heal()
	w.run(time.Hour)
	w.restart()
	w.run(8 * day)
	w.expect("platform opened orders", "platform resolved orders")

	w.answer = nil
	w.set(breach(model.Backlog, queue("refunds")))
	w.run(5 * time.Minute)
	contains(t, w.expect("payments opened refunds")[0].Note, "1 earlier incident came and went")
}

func TestAChannelThatWasMendedLongAgoGetsNoFallback(t *testing.T) {
	w := newWorld(t)
	w.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.silence(allOrders, day)
	w.run(time.Hour)
	w.answer = nil
	w.set(breach(model.Backlog, queue("refunds")))
	w.run(time.Minute)
	w.expect("platform opened orders", "platform silenced orders", "payments opened refunds")
}

func TestAnUnknownOwnerFallsBack(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders, ownedBy("nobody")))
	w.run(time.Minute)
	contains(t, w.expect("platform opened orders")[0].Note, `no owner is named "nobody"`)
}

func TestOneRefusedIncidentHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	poison := w.many(8, model.Backlog)[2]
	w.answer = func(j *job) (bool, error) {
		for _, incident := range j.post.Incidents {
			if incident.Subject == poison && j.post.Owner == "payments" {
				return false, &SendError{Failure: Refused, Reason: "invalid_blocks"}
			}
		}
		return true, nil
	}
	w.run(time.Minute)
	w.expect("payments digest q00000 q00001", "platform opened q00002", "payments digest ×5")
}

func TestADeletedMessageIsPostedAnew(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	deleted := w.expect("payments opened orders")[0].ref
	w.answer = func(j *job) (bool, error) {
		if j.post.Message == deleted {
			return false, &SendError{Failure: MessageGone, Reason: "message_not_found"}
		}
		return true, nil
	}
	w.set(breach(model.Backlog, orders, critical))
	w.run(time.Minute)
	w.heal()
	w.run(2 * time.Minute)
	posts := w.expect("payments opened! orders", "payments resolved orders")
	equal(t, "thread", posts[1].Message, posts[0].ref)
}

func TestOwnersOfOneChannelShareItsPace(t *testing.T) {
	search := owner("search", model.SlackChannel)
	search.Receivers[0].Channel = "payments"
	w := newWorld(t, search)
	w.many(1, model.Backlog)
	w.many(1, model.Backlog, ownedBy("search"))
	w.run(poll)
	equal(t, "posts", fmt.Sprint(len(w.posts), w.posts[1].At.Sub(w.posts[0].At)), "2 1s")
}

func TestHeartbeatStopsIfTheDefaultOwnerWouldNotHearWhatFallsBack(t *testing.T) {
	w := newWorld(t)
	w.planner.routesOf["platform"][0].receiver.MinSeverity = model.Critical
	w.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	w.set(breach(model.Backlog, orders))
	w.run(10 * time.Minute)
	equal(t, "notifications are stuck", w.planner.stuck(w.now, w.planner.routesOf["payments"][0]), true)
}
