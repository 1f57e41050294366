package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestQueuesThatBreachTogetherAreADigestForEachOwner(t *testing.T) {
	e := newEnv(t)
	e.addQueues(150, model.Backlog, critical)
	e.addQueues(50, model.Backlog, ownedBy("search"))
	e.run(time.Minute)
	e.expect("payments digest! ×150", "search digest ×50")
}

func TestTheFirstGoesAtOnceAndAStormThatBuildsTakesFewMessages(t *testing.T) {
	e := newEnv(t)
	for range 100 {
		e.addQueues(1, model.Backlog)
		e.step(100 * time.Millisecond)
	}
	e.run(poll)
	e.expect("payments opened q00000", "payments digest ×10", "payments digest ×30", "payments digest ×30",
		"payments digest ×29")
	equal(t, "the first", e.posts[0].At, monday)
}

func TestADigestsResolutionsComeInFewReplies(t *testing.T) {
	e := newEnv(t)
	subjects := e.addQueues(100, model.Backlog)
	e.run(poll)
	for _, subject := range subjects {
		e.recover(subject)
		e.run(poll)
	}
	e.run(2 * time.Minute)
	posts := e.expect("payments digest ×100", "payments resolved ×13", "payments resolved ×60", "payments resolved ×27")
	equal(t, "thread", posts[3].Message, posts[0].ref)
	equal(t, "incidents in the last edit", len(e.edits[len(e.edits)-1].Incidents), 100)
}

func TestManyThreadsThatResolveTogetherShareOnePost(t *testing.T) {
	e := newEnv(t)
	for range 20 {
		e.addQueues(1, model.Backlog)
		e.run(poll)
	}
	e.read = len(e.posts)
	e.recover()
	e.run(5 * time.Minute)
	contains(t, e.expect("payments digest ×20")[0].Note, "have ended")
	closed := 0
	for _, edit := range e.edits {
		if !edit.Incidents[0].Open() {
			closed++
		}
	}
	equal(t, "messages edited to closed", closed, 20)
}

func TestAShortBreachDuringA429IsOneLateMessage(t *testing.T) {
	e := newEnv(t, owner("payments", model.SlackChannel, model.PagerDuty))
	var tries []time.Time
	e.answer = func(j *job) (bool, error) {
		if j.recipient.traits.Threads {
			tries = append(tries, e.now)
		}
		return false, &SendError{RetryAfter: 47 * time.Second, Reason: "rate limited"}
	}
	e.set(breach(model.Backlog, orders, critical))
	e.run(30 * time.Second)
	e.recover()
	e.run(10 * time.Minute)
	equal(t, "the wait after Retry-After", tries[1].Sub(tries[0]), 47*time.Second)
	e.answer = nil
	e.run(time.Hour)
	e.expect("payments missed orders", "payments/pagerduty resolved orders")
}

func TestAnHoursOutageEndsWithTheCurrentStateAndASummary(t *testing.T) {
	e := newEnv(t)
	e.fail("", SendError{Reason: "HTTP 503"})
	for range 10 {
		e.addQueues(1, model.Backlog)
		e.set(breach(model.Stalled, queue("flapping")))
		e.run(3 * time.Minute)
		e.recover()
		e.run(3 * time.Minute)
	}
	e.set(breach(model.Stalled, orders, critical))
	e.run(time.Minute)
	e.restart()
	e.answer = nil
	e.run(20 * time.Minute)
	digest := e.expect("payments digest! ×12")[0]
	equal(t, "first in the digest", digest.Incidents[0].Subject, orders)
	contains(t, digest.Note, "20 incidents opened and closed")
}

func TestAnArchivedChannelFallsBackAndIsStillRetried(t *testing.T) {
	e := newEnv(t)
	e.fail("payments", SendError{Failure: Unreachable, Reason: "channel #payments is archived"})
	e.set(breach(model.Backlog, orders, critical))
	e.set(breach(model.Backlog, queue("index"), ownedBy("search")))
	e.run(10 * time.Minute)
	post := e.expect("search opened index", "platform opened! orders")[1]
	contains(t, post.Note, "payments cannot be reached on slack: channel #payments is archived")
	equal(t, "notifications flow", e.planner.stuck(e.now, e.planner.recipientsOf["payments"][0]), false)
	e.answer = nil
	e.run(3 * time.Minute)
	e.recover(orders)
	e.run(3 * time.Minute)
	e.expect("payments opened! orders", "platform resolved orders", "payments resolved orders")
}

func TestAFallbackIsNotRepeatedWhileTheChannelStaysArchived(t *testing.T) {
	e := newEnv(t)
	e.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	e.recover()
	e.run(time.Hour)
	e.restart()
	e.run(8 * day)
	e.expect("platform opened orders", "platform resolved orders")

	e.answer = nil
	e.set(breach(model.Backlog, queue("refunds")))
	e.run(5 * time.Minute)
	contains(t, e.expect("payments opened refunds")[0].Note, "1 earlier incident opened and closed")
}

func TestAChannelThatWasFixedLongAgoGetsNoFallback(t *testing.T) {
	e := newEnv(t)
	e.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.silence(allOrders, day)
	e.run(time.Hour)
	e.answer = nil
	e.set(breach(model.Backlog, queue("refunds")))
	e.run(time.Minute)
	e.expect("platform opened orders", "platform silenced orders", "payments opened refunds")
}

func TestAnUnknownOwnerFallsBack(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders, ownedBy("nobody")))
	e.run(time.Minute)
	contains(t, e.expect("platform opened orders")[0].Note, `no owner is named "nobody"`)
}

func TestOneRefusedIncidentDelaysNoOther(t *testing.T) {
	e := newEnv(t)
	refused := e.addQueues(8, model.Backlog)[2]
	e.answer = func(j *job) (bool, error) {
		for _, incident := range j.post.Incidents {
			if incident.Subject == refused && j.post.Owner == "payments" {
				return false, &SendError{Failure: Refused, Reason: "invalid_blocks"}
			}
		}
		return true, nil
	}
	e.run(time.Minute)
	e.expect("payments digest q00000 q00001", "platform opened q00002", "payments digest ×5")
}

func TestTheReplyToADeletedMessageBecomesTheMessage(t *testing.T) {
	for _, refused := range []bool{false, true} {
		e := newEnv(t)
		e.set(breach(model.Backlog, orders))
		e.run(poll)
		e.deleted = map[MessageRef]bool{e.expect("payments opened orders")[0].ref: true}
		e.answer = func(j *job) (bool, error) {
			if e.deleted[j.post.Message] && (refused || j.edited != nil) {
				return false, &SendError{Failure: MessageGone, Reason: "message_not_found"}
			}
			return true, nil
		}
		e.set(breach(model.Backlog, orders, critical))
		e.run(time.Minute)
		e.recover()
		e.run(2 * time.Minute)
		posts := e.expect("payments worsened! orders", "payments resolved orders")
		equal(t, "thread", posts[1].Message, posts[0].ref)
		equal(t, "edited message", e.edits[0].Message, posts[0].ref)
		equal(t, "the edit shows the open incident", e.edits[0].Incidents[0].Open(), true)
	}
}

func TestOwnersOfOneChannelShareItsPace(t *testing.T) {
	search := owner("search", model.SlackChannel)
	search.Receivers[0].Channel = "payments"
	e := newEnv(t, search)
	e.addQueues(1, model.Backlog)
	e.addQueues(1, model.Backlog, ownedBy("search"))
	e.run(poll)
	equal(t, "posts", fmt.Sprint(len(e.posts), e.posts[1].At.Sub(e.posts[0].At)), "2 1s")
}

func TestHeartbeatStopsIfTheDefaultOwnerWouldNotGetTheFallback(t *testing.T) {
	e := newEnv(t)
	e.planner.recipientsOf["platform"][0].receiver.MinSeverity = model.Critical
	e.fail("payments", SendError{Failure: Unreachable, Reason: "archived"})
	e.set(breach(model.Backlog, orders))
	e.run(10 * time.Minute)
	equal(t, "notifications are stuck", e.planner.stuck(e.now, e.planner.recipientsOf["payments"][0]), true)
}
