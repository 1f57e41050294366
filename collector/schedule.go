package collector

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/thumper/thumper/model"
)

// schedule starts the lanes' fetches. A lane's pace changes with every answer,
// so each run books the next as a job of its own: runs cannot overlap or pile
// up, and a clock that is set back stalls nothing.
type schedule struct {
	ctx  context.Context
	log  *slog.Logger
	cron gocron.Scheduler
	// running is held for reading by each run, so that stop can wait for them all.
	running sync.RWMutex
}

func newSchedule(ctx context.Context, log *slog.Logger) (*schedule, error) {
	cron, err := gocron.NewScheduler()
	if err != nil {
		return nil, fmt.Errorf("starting the scheduler: %w", err)
	}
	cron.Start()
	return &schedule{ctx: ctx, log: log, cron: cron}, nil
}

// repeat calls run after wait, and then again after whatever it returns.
func (s *schedule) repeat(wait time.Duration, run func() time.Duration) {
	options := []gocron.JobOption{gocron.WithLimitedRuns(1)}
	if wait < time.Millisecond {
		wait = time.Hour
		options = append(options, gocron.WithStartAt(gocron.WithStartImmediately()))
	}
	// Should gocron ever start a job twice, the lane must not fork.
	task := sync.OnceFunc(func() {
		s.running.RLock()
		defer s.running.RUnlock()
		if s.ctx.Err() == nil {
			s.repeat(run(), run)
		}
	})
	if s.ctx.Err() != nil {
		return
	}
	if _, err := s.cron.NewJob(gocron.DurationJob(wait), gocron.NewTask(task), options...); err != nil && s.ctx.Err() == nil {
		s.log.Error("a lane could not be scheduled, and will go stale", "error", err)
	}
}

// stop waits for the runs in progress. The context must have ended.
func (s *schedule) stop() {
	s.running.Lock()
	s.running.Unlock() //nolint:staticcheck // Taking the lock is the wait.
	if err := s.cron.Shutdown(); err != nil {
		s.log.Warn("the scheduler did not stop cleanly", "error", err)
	}
}

// rest is what remains of an observation's period, which runs from start to start.
func rest(seen model.Observation) time.Duration {
	return seen.Period - seen.Took - time.Since(seen.At)
}
