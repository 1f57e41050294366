package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestOneBadDeployIsOneMention(t *testing.T) {
	e := newEnv(t)
	var findings []model.Finding
	for _, rule := range []model.Rule{model.ConsumerErrors, model.DeadLetters, model.RetryStorm, model.Wait} {
		findings = append(findings, breach(rule, orders, critical, arrivedAt(e.now)))
		e.set(findings...)
		e.run(30 * time.Second)
	}
	findings[1].Value = 500
	e.run(2 * time.Minute)
	e.expect("payments opened! orders", "payments rule-added orders", "payments rule-added orders",
		"payments rule-added orders", "payments worsened orders")
}

func TestAConsumerThatDiesDuringAnotherIncidentIsMentioned(t *testing.T) {
	e := newEnv(t)
	dead := breach(model.DeadLetters, orders, critical, arrivedAt(e.now))
	e.set(dead)
	e.run(time.Minute)
	e.set(dead, breach(model.NoConsumers, orders, critical))
	e.run(time.Minute)
	e.set(dead, breach(model.Stalled, orders, critical)) // another diagnosis of the same failure
	e.run(time.Minute)
	e.expect("payments opened! orders", "payments rule-added! orders", "payments rule-added orders")
}

func TestAFailureThatBeganBeforeTheIncidentOpenedIsNoSecondMention(t *testing.T) {
	for _, rules := range [][2]model.Rule{
		{model.QueueFull, model.MessagesLost}, {model.MessagesLost, model.Stalled}, {model.Wait, model.RedeliveryLoop},
	} {
		for _, acknowledged := range []bool{false, true} {
			e := newEnv(t)
			e.set(breach(rules[0], orders, critical, after(poll)), breach(rules[1], orders, critical, after(time.Minute)))
			e.run(30 * time.Second)
			want := []string{"payments opened! orders", "payments rule-added orders"}
			if acknowledged {
				check(t, e.acknowledge(orders, "on-call"))
				want = []string{"payments opened! orders", "payments acknowledged orders", "payments rule-added! orders"}
			}
			e.run(time.Minute)
			e.expect(want...)
		}
	}
}

func TestALossIsMentionedAgainOnlyIfItBecomesFaster(t *testing.T) {
	for jump, want := range map[float64]string{0: "payments worsened orders", 50_000: "payments worsened! orders"} {
		e := newEnv(t)
		for began := e.now; e.now.Sub(began) < 15*time.Minute; {
			lost := 5 + e.now.Sub(began).Seconds()
			if e.now.Sub(began) > 10*time.Minute {
				lost += jump
			}
			e.set(purged(lost, critical))
			e.run(poll)
		}
		e.expect("payments opened! orders", "payments worsened orders", want)
	}
}

func TestAShovelThatStopsIsOneMention(t *testing.T) {
	e, idle := newEnv(t), breach(model.NoConsumers, orders, critical)
	e.set(idle)
	e.run(time.Minute)
	e.set(idle, breach(model.LinkDown, orders, critical))
	e.run(time.Minute)
	e.expect("payments opened! orders", "payments rule-added orders")
}

func TestAPostThatMayHaveArrivedIsRepeatedWithoutItsMention(t *testing.T) {
	for failure, want := range map[Failure]string{Uncertain: "payments opened orders", Retry: "payments opened! orders"} {
		e := newEnv(t)
		e.fail("", SendError{Failure: failure, Reason: "failed"})
		e.set(breach(model.Stalled, orders, critical))
		e.run(4 * time.Minute)
		e.answer = nil
		e.run(time.Minute)
		e.expect(want)
	}
}

func TestASlowReceiverGetsOnePost(t *testing.T) {
	e := newEnv(t)
	e.delay = func(*job) time.Duration { return 20 * time.Second }
	e.set(breach(model.Stalled, orders, critical))
	e.run(4 * time.Minute)
	e.expect("payments opened! orders")
}

func TestAnIncidentThatReturnsSoonIsMentionedOnceThatIsAllowed(t *testing.T) {
	e := newEnv(t)
	for range 3 {
		e.recover()
		e.run(2 * time.Minute)
		e.set(breach(model.Stalled, orders, critical))
		e.run(poll)
	}
	e.run(time.Hour)
	posts := e.expect("payments opened! orders", "payments resolved orders", "payments reopened orders",
		"payments resolved orders", "payments reopened orders", "payments reminder! orders")
	equal(t, "time between the mentions", posts[5].At.Sub(posts[0].At).Truncate(time.Minute), mentionPeriod)
}
