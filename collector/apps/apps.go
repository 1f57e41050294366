// Package apps reads the metrics of applications, and turns the counters of
// all their replicas into what they did since the last look.
package apps

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/thumper/thumper/model"
)

// The stated limits.
const (
	maxReplicas = 500
	// maxBody bounds a reply, and maxKept the lines of it that Thumper has a use for.
	maxBody = 32 << 20
	maxKept = 4 << 20
	// maxSubjects bounds the queues and exchanges of one app.
	maxSubjects = 10_000
)

// A source finds an app's replicas and reads each. It may call found from several goroutines.
type source interface {
	read(ctx context.Context, found func(reading))
	close()
}

// reading is one look at one replica: its samples, or why there are none.
type reading struct {
	// replica is its address, and is shown in problems.
	replica string
	samples []sample
	// taken is Prometheus's time of the scrape, in seconds; 0 where it is now or unknown.
	taken   float64
	problem *model.Problem
	// absent marks a problem that only says that no replica exists.
	absent bool
}

// Scraper watches one app.
type Scraper struct {
	app    model.App
	source source

	mu      sync.Mutex // one round at a time
	history history
}

// New prepares a scraper. It makes no request.
func New(app model.App) (*Scraper, error) {
	s := &Scraper{app: app, history: history{}}
	var err error
	if app.Prometheus != nil {
		s.source, err = newPrometheus(app)
	} else {
		s.source, err = newDirect(app)
	}
	if err != nil {
		return nil, fmt.Errorf("app %s: %w", app.Name, err)
	}
	return s, nil
}

// Run emits an observation at once, then one every interval, until ctx ends. Rounds never overlap.
func (s *Scraper) Run(ctx context.Context, emit func(model.Observation)) {
	defer s.source.close()
	ticker := time.NewTicker(max(s.app.Interval, time.Millisecond))
	defer ticker.Stop()
	for {
		if seen := s.Once(ctx); ctx.Err() == nil {
			emit(seen)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Once reads every replica, and reports what they did since the last call.
func (s *Scraper) Once(ctx context.Context) model.Observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := round{began: time.Now(), app: &s.app, history: s.history, tally: newTally(s.app.Vhost)}
	s.source.read(ctx, r.add)
	s.history.forget(r.began)

	seen := model.Observation{Source: model.AppSource, App: s.app.Name, At: time.Now()}
	seen.Took = seen.At.Sub(r.began)
	seen.Period = max(s.app.Interval, seen.Took)
	seen.Activity, seen.Problem = r.result()
	return seen
}
