package window_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

// forEachType runs forEachSetup with classic queues, and with quorum queues.
func forEachType(t *testing.T, test func(s readSim)) {
	for _, queueType := range []model.QueueType{model.Classic, model.Quorum} {
		t.Run(string(queueType), func(t *testing.T) {
			forEachSetup(t, func(s readSim) {
				s.Orders.Type, s.DLQ.Type = queueType, queueType
				s.pass(2 * time.Minute)
				test(s)
			})
		})
	}
}

// fail makes the work queue's consumer reject n new messages.
func (s readSim) fail(n int64) {
	s.Orders.Publish(n)
	s.Orders.RejectInto(&sim.Queue{}, n)
	s.arrive(n)
}

// take delivers up to n dead letters. The broker counts them as redelivered if they come from a quorum queue.
func (s readSim) take(n int64, again bool) int64 {
	n = s.DLQ.Deliver(n)
	if again || s.DLQ.Type == model.Quorum {
		s.DLQ.Redelivered += n
	}
	return n
}

func TestDeadLettersThatAListenerRejectsAreCountedWhileTheyFlow(t *testing.T) {
	forEachType(t, func(s readSim) {
		s.DLQ.Consumers = 1
		flow := func() {
			s.fail(3)
			s.DLQ.Unacked = 0
			s.take(3, false)
			s.DLQ.Unacked = int64(s.Seconds % 2) // a sweep sometimes sees one that is unacknowledged
		}
		s.pass(274*time.Second, flow)
		if f := s.ExpectFiring(model.DeadLetters, "reached"); f.Value < 650 || f.Value > 822 {
			s.Errorf("822 failures show as %q", f.Summary)
		}
		s.pass(15*time.Minute, flow, func() { s.ExpectFiring(model.DeadLetters) })
		if f := s.ExpectFiring(model.DeadLetters); s.Now.Sub(f.LastArrival) > s.Period {
			s.Errorf("the last arrival is %s old", s.Now.Sub(f.LastArrival))
		}
		s.ExpectNoRecovery()
		s.DLQ.Unacked = 0
		s.pass(8 * time.Minute)
		s.ExpectNoFinding(model.DeadLetters)
	})
}

func TestDeliveriesThatComeBackAreNotArrivals(t *testing.T) {
	for name, look := range map[string]func(s readSim, again bool){
		"a peek in the management UI": func(s readSim, again bool) {
			s.DLQ.Gets += s.take(5, again)
			requeue(s.DLQ)
		},
		"a listener that crashes": func(s readSim, again bool) {
			s.DLQ.Consumers = 1
			s.take(5, again)
			s.pass(10 * time.Second)
			s.DLQ.Consumers = 0
			requeue(s.DLQ)
		},
		"a listener that requeues": func(s readSim, again bool) {
			for i := range 500 {
				s.take(5, again || i > 0)
				requeue(s.DLQ)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachType(t, func(s readSim) {
				s.fail(5)
				s.pass(time.Minute)
				want := s.ExpectFiring(model.DeadLetters, "5 dead letters in")
				for i := range 4 {
					look(s, i > 0)
					s.pass(15 * time.Second)
					got := s.ExpectFiring(model.DeadLetters, want.Summary)
					if !got.LastArrival.Equal(want.LastArrival) {
						s.Fatal("the last arrival moved")
					}
				}
				s.pass(45 * time.Second)
				s.DLQ.Ready = 0
				s.pass(150 * time.Second)
				s.ExpectNoFinding(model.DeadLetters)
			})
		})
	}
}

func TestAListenerThatRejectsOldDeadLettersCausesNoArrival(t *testing.T) {
	forEachType(t, func(s readSim) {
		s.fail(300)
		s.pass(20 * time.Minute)
		s.DLQ.Consumers = 1
		s.pass(time.Minute, func() {
			s.take(5, false)
			s.DLQ.Unacked = 0
		})
		s.pass(150 * time.Second)
		s.ExpectNoFinding(model.DeadLetters)
	})
}
