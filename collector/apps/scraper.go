// Package apps reads the metrics of applications, and turns the counters of
// all their replicas into what they did since the last scrape.
package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/internal/schedule"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// The limits that docs/apps.md states.
const (
	maxReplicas = 500
	// maxBodyBytes bounds a reply, and maxKeptBytes the lines of it that Thumper uses.
	maxBodyBytes = 32 << 20
	maxKeptBytes = 4 << 20
	// maxSubjects bounds the queues and exchanges of one app.
	maxSubjects = 10_000
)

var errNotInstrumented = problem.New("Check that this is the app's metrics address, and that the app uses "+
	"Thumper's hooks, Spring AMQP, the Java client's Micrometer collector, OpenTelemetry or celery-exporter.",
	"it exports no RabbitMQ client metrics")

// A replicaReader finds an app's replicas and reads each. It may call found from several goroutines.
type replicaReader interface {
	read(ctx context.Context, found func(reading))
	close()
}

// reading is the result of reading one replica: its samples, or why there are none.
type reading struct {
	// replica is its address, and is shown in problems.
	replica string
	samples []sample
	// scrapedAt is Prometheus's time of the scrape, in seconds. It is 0 for a direct scrape, or if it is unknown.
	scrapedAt float64
	problem   *model.Problem
	// noReplica marks a problem that only says that no replica exists.
	noReplica bool
}

// Scraper watches one app. Only one call of Run or Once may be in progress at a time.
type Scraper struct {
	app       model.App
	reader    replicaReader
	baselines baselines
	// exporters holds, for each queue, the replica of Celery's exporter whose counts are used.
	exporters map[model.QueueID]string
}

// New prepares a scraper. It makes no request.
func New(app model.App) (*Scraper, error) {
	newReader := newDirect
	if app.Prometheus != nil {
		newReader = newPrometheus
	}
	reader, err := newReader(app)
	if err != nil {
		return nil, fmt.Errorf("app %s: %w", app.Name, err)
	}
	return &Scraper{app: app, reader: reader, baselines: baselines{}}, nil
}

// Run emits an observation at once, then one every interval, until ctx ends.
func (s *Scraper) Run(ctx context.Context, emit func(model.Observation)) {
	defer s.reader.close()
	schedule.Run(ctx, func() time.Duration {
		seen := s.Once(ctx)
		if ctx.Err() == nil {
			emit(seen)
		}
		return schedule.Remaining(seen)
	})
}

// Once reads every replica, and reports what they did since the last call.
func (s *Scraper) Once(ctx context.Context) model.Observation {
	r := round{Scraper: s, start: time.Now(), totals: newTotals(s.app.Vhost)}
	s.reader.read(ctx, r.add)
	s.baselines.expire(r.start)

	took := time.Since(r.start)
	seen := model.Observation{Source: model.AppSource, App: s.app.Name, At: r.start.Add(took), Took: took}
	seen.Period = max(s.app.Interval, took)
	seen.Activity, seen.Problem = r.result()
	// A round counts as one request. Single replicas that fail are reported in the activity.
	seen.Requests = 1
	if seen.Problem != nil {
		seen.Failed = 1
	}
	return seen
}

// round collects one reading of every replica.
type round struct {
	*Scraper
	start time.Time

	mu       sync.Mutex
	totals   *totals
	replicas int
	// failures have the replica's address at the start of their reason.
	failures []*model.Problem
}

func (r *round) add(one reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if one.noReplica && r.app.Contract.OnDemand {
		return
	}
	r.replicas++
	if one.problem != nil {
		r.baselines.keep(one.replica, r.start)
	} else {
		// A replica without series also sets a baseline, so that its first series count in full.
		r.baselines.advance(one, r.start)
		one.problem = setCeleryQueues(one.samples)
		r.totals.add(one.replica, one.samples)
		if !slices.ContainsFunc(one.samples, sample.instrumented) {
			one.problem = errNotInstrumented
		}
	}
	if one.problem != nil {
		r.failures = append(r.failures, problem.New(one.problem.Fix, "%s: %s", one.replica, one.problem.Reason))
	}
}

func (r *round) result() (*model.Activity, *model.Problem) {
	if r.totals.overflowed {
		return nil, problem.New("Keep generated queue names out of the app's labels.",
			"its series name more than %s and exchanges", display.Plural(maxSubjects, "queue"))
	}
	r.exporters = r.totals.keepOneExporter(r.exporters)
	activity := r.totals.activity()
	activity.Replicas, activity.Unreached = r.replicas, len(r.failures)
	if len(r.failures) > 0 {
		// The first by address is reported, so that the reason does not change between rounds.
		byReason := func(a, b *model.Problem) int { return cmp.Compare(a.Reason, b.Reason) }
		activity.Problem = slices.MinFunc(r.failures, byReason)
		if len(r.failures) == r.replicas {
			return nil, activity.Problem
		}
	}
	return activity, nil
}
