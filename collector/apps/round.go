package apps

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// round gathers one reading of every replica.
type round struct {
	began time.Time
	app   *model.App

	mu                  sync.Mutex
	history             history
	tally               *tally
	replicas, unreached int
	// failed is the first failure by address, so that the reason holds still between rounds.
	failed reading
}

var uninstrumented = &model.Problem{
	Reason: "it exports no RabbitMQ client metrics",
	Fix:    "Check that this is the app's metrics address, and that the app uses Thumper's hooks, Spring AMQP, the Java client's Micrometer collector or OpenTelemetry.",
}

func (r *round) add(one reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if one.absent && r.app.Contract.OnDemand {
		return
	}
	r.replicas++
	if one.problem != nil {
		r.history.keep(one.replica, r.began)
	} else {
		// Even a replica with nothing to show sets a baseline, so that its first series count in full.
		r.history.advance(one, r.began)
		r.tally.add(one.samples)
		if !slices.ContainsFunc(one.samples, sample.instrumented) {
			one.problem = uninstrumented
		}
	}
	if one.problem != nil {
		r.unreached++
		if r.unreached == 1 || one.replica < r.failed.replica {
			r.failed = one
		}
	}
}

func (r *round) result() (*model.Activity, *model.Problem) {
	if r.tally.overflowed {
		return nil, &model.Problem{
			Reason: fmt.Sprintf("its series name more than %s and exchanges", display.Plural(maxSubjects, "queue")),
			Fix:    "Keep generated queue names out of the app's labels.",
		}
	}
	var problem *model.Problem
	if r.unreached > 0 {
		problem = &model.Problem{Reason: r.failed.replica + ": " + r.failed.problem.Reason, Fix: r.failed.problem.Fix}
		if r.unreached == r.replicas {
			return nil, problem
		}
	}
	activity := r.tally.activity()
	activity.Replicas, activity.Unreached, activity.Problem = r.replicas, r.unreached, problem
	return activity, nil
}
