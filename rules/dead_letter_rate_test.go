package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
	"github.com/thumper/thumper/topology"
)

// rejectEvery dead-letters one message of q in each period.
func rejectEvery(s *sim.Cluster, q *sim.Queue, period time.Duration) func() {
	return func() {
		if s.Seconds%int(period/time.Second) == 0 {
			rejectNew(s, q, 1)
		}
	}
}

func rejectNew(s *sim.Cluster, q *sim.Queue, n int64) {
	q.Publish(n)
	q.RejectInto(s.DLQ, n)
}

func completeNew(q *sim.Queue, n int64) func() {
	return func() {
		q.Publish(n)
		q.Work(n)
	}
}

func TestRateCountsArrivalsWhateverHappensToThem(t *testing.T) {
	uses := map[string]func(*sim.Queue, int64){
		"kept": nil, "acked": (*sim.Queue).Work, "auto-acked": (*sim.Queue).AutoAck,
	}
	for name, take := range uses {
		for _, lags := range [][2]int{{0, 0}, {9, 0}, {0, 9}} {
			t.Run(fmt.Sprint(name, lags), func(t *testing.T) {
				s := sim.New(t, "max_dead_letters: 10/h")
				s.DLQ.DepthLag, s.DLQ.CountersLag = lags[0], lags[1]
				consume := func() {}
				if take != nil {
					s.DLQ.Consumers = 1
					consume = func() {
						if s.Seconds%20 == 0 {
							take(s.DLQ, 100)
						}
					}
				}
				s.RunFor(2*time.Hour, rejectEvery(s, s.Orders, 7*time.Minute), consume, completeNew(s.Orders, 1))
				s.ExpectQuiet(model.DeadLetters)

				rejectNew(s, s.Orders, 3)
				s.RunFor(time.Minute, consume)
				f := s.ExpectFiring(model.DeadLetters, "12 dead letters reached orders.dlq in the last 1h; the limit is 10/h")
				if f.Unit != model.Messages || f.Value != 12 || !f.Limit.Is(10) || f.LastArrival.IsZero() {
					t.Errorf("got %+v", f)
				}
				s.RunFor(20*time.Minute, consume, completeNew(s.Orders, 1))
				s.ExpectNoFinding(model.DeadLetters)
				rig.Want(t, "recovered", s.Endings[model.Recovered], true)
			})
		}
	}
}

func TestRateIgnoresOldDeadLettersAndTheirReplay(t *testing.T) {
	for _, lags := range [][2]int{{9, 0}, {0, 9}} {
		s := sim.New(t, "max_dead_letters: 10/h")
		s.DLQ.Ready, s.DLQ.DepthLag, s.DLQ.CountersLag = 5000, lags[0], lags[1]
		s.RunFor(10 * time.Minute)
		s.DLQCommand(func() { s.DLQ.Work(5000) })
		s.RunFor(10 * time.Minute)
		s.ExpectQuiet(model.DeadLetters)
	}
}

func TestRateEndsOnceItsDeadLettersAreReplayedOrPurged(t *testing.T) {
	for want, empty := range map[model.Ending]func(*sim.Cluster){
		model.Discarded: func(s *sim.Cluster) { s.DLQ.Ready = 0 },
		model.Replayed: func(s *sim.Cluster) {
			s.DLQCommand(func() { s.DLQ.Work(50) })
			s.DLQ.Read.Markers = append(s.DLQ.Read.Markers,
				topology.ReplayMarker("orders.dlq", fmt.Sprint(s.Now.Unix()), "orders", 50))
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			s := sim.New(t, "max_dead_letters: 10/h").WithNodeStats()
			s.RunFor(time.Minute)
			rejectNew(s, s.Orders, 50)
			s.RunFor(2 * time.Minute)
			s.ExpectFiring(model.DeadLetters, "50 dead letters")
			empty(s)
			s.RunFor(3 * time.Minute)
			s.ExpectNoFinding(model.DeadLetters)
			rig.Want(t, "ending", s.LastEnding(), want)

			rejectNew(s, s.Orders, 11)
			s.RunFor(20 * time.Second)
			s.ExpectFiring(model.DeadLetters, "11 dead letters")
		})
	}
}

func TestRestartDoesNotResolveARate(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 10/h")
	s.RunFor(time.Minute)
	rejectNew(s, s.Orders, 50)
	s.RunFor(time.Minute)
	s.Restart()
	s.RunFor(50 * time.Minute)
	s.ExpectFiringUnknown(model.DeadLetters)
	s.ExpectNoFinding(model.Blind)
	s.RunFor(15 * time.Minute)
	s.ExpectNoFinding(model.DeadLetters)
}

func TestArrivalsDuringALongGapAreNoBurst(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 10/10m")
	trickle := rejectEvery(s, s.Orders, 2*time.Minute)
	s.RunFor(time.Minute, trickle)
	s.SweepProblem = sim.Refused
	s.RunFor(time.Hour, trickle)
	s.SweepProblem = nil
	s.RunFor(15*time.Minute, trickle, func() { s.ExpectNoFinding(model.DeadLetters) })
}

func TestShareFollowsTheTraffic(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 1%")
	s.Orders.CountersLag = 9
	s.RunFor(20*time.Minute, completeNew(s.Orders, 200), rejectEvery(s, s.Orders, time.Second))
	s.ExpectQuiet(model.DeadLetters)

	s.RunFor(10*time.Minute, completeNew(s.Orders, 19), rejectEvery(s, s.Orders, time.Second))
	f := s.ExpectFiring(model.DeadLetters, "which is 5% of", "the limit is 1%")
	rig.Want(t, "unit", f.Unit, model.Messages)

	s.RunFor(12*time.Minute, completeNew(s.Orders, 19))
	s.ExpectNoFinding(model.DeadLetters)
}

func TestShareAllowsOneDeadLetterOnAQuietQueueButNoOutage(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 1%")
	s.RunFor(time.Minute)
	rejectNew(s, s.Orders, 1)
	s.RunFor(70 * time.Minute)
	s.ExpectQuiet(model.DeadLetters)
	s.RunFor(3*time.Minute, rejectEvery(s, s.Orders, 30*time.Second))
	s.ExpectFiring(model.DeadLetters, "which is 100% of")
}

func TestShareAllowsABurstWhoseCompletionsAreCountedLate(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 1%")
	s.Orders.CountersLag = 9
	s.RunFor(time.Minute)
	completeNew(s.Orders, 10000)()
	rejectNew(s, s.Orders, 50)
	s.RunFor(65 * time.Minute)
	s.ExpectQuiet(model.DeadLetters)
}

func TestRateOfAFullDLQIsBlind(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 10/h")
	s.DLQ.Arguments.MaxLength, s.DLQ.Ready = model.Some[int64](100), 100
	s.RunFor(7 * time.Minute)
	s.ExpectUnknown(model.DeadLetters)
	found := s.Findings(model.Blind)
	if len(found) != 2 || found[0].Part != "dead-letter arrivals" {
		t.Errorf("want one for the owner and one for the default owner, got %+v", found)
	}
}

func TestEachSourceOfASharedDLQHasItsOwnRate(t *testing.T) {
	for _, tap := range []bool{false, true} {
		t.Run(fmt.Sprint("tap ", tap), func(t *testing.T) {
			s := sim.NewWith(t, fmt.Sprintf(`contracts:
- {queues: orders, owner: payments, max_dead_letters: 100/h, tap: %v}
- {queues: emails, owner: payments, max_dead_letters: 5/h}`, tap)).WithNodeStats()
			emails := s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
			emails.Consumers = 1
			reject := func(q *sim.Queue, n int64) {
				rejectNew(s, q, n)
				if tap {
					s.Tap(model.Deaths{Source: q.ID.Name, Reason: "rejected", Count: n})
				}
				s.RunFor(2 * time.Minute)
			}
			if tap {
				s.RunFor(10 * time.Second)
				s.Tap()
			}
			s.RunFor(2 * time.Minute)
			reject(s.Orders, 50)
			reject(emails, 4)
			s.ExpectNoFinding(model.DeadLetters)
			reject(emails, 2)
			f := s.ExpectFiring(model.DeadLetters, "6 dead letters", "5/h")
			rig.Want(t, "subject", f.Subject.Name, "emails")
		})
	}
}

func TestChangingACountToARateIsNoRecovery(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	rejectNew(s, s.Orders, 3)
	s.RunFor(time.Minute)
	s.Reload(`contracts: [{queues: "orders*", owner: payments, max_dead_letters: 10/h}]`)
	s.RunFor(3 * time.Minute)
	s.ExpectNoFinding(model.DeadLetters)
	rig.Want(t, "ending", s.LastEnding(), model.Unwatched)
}
