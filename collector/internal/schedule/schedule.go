// Package schedule runs the periodic work of the sources as recurring gocron jobs.
package schedule

import (
	"context"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/thumper/thumper/model"
)

// stopTimeout is long enough that gocron always waits for the runs in progress.
const stopTimeout = 24 * time.Hour

// Job does one run, and returns how long to wait before the next.
type Job func() time.Duration

// Run starts each job at once, and repeats it until ctx ends. The runs of one
// job never overlap or queue up. No job is running when Run returns.
func Run(ctx context.Context, jobs ...Job) {
	scheduler := must(gocron.NewScheduler(gocron.WithStopTimeout(stopTimeout)))
	for _, job := range jobs {
		next := new(nextRun)
		task := gocron.NewTask(func() {
			if ctx.Err() == nil {
				wait := job()
				next.at = time.Now().Add(wait)
			}
		})
		must(scheduler.NewJob(gocron.CronJob("", false), task, gocron.WithCronImplementation(next),
			gocron.WithIntervalFromCompletion(), gocron.WithStartAt(gocron.WithStartImmediately())))
	}
	scheduler.Start()
	<-ctx.Done()
	_ = scheduler.Shutdown() // It fails only after stopTimeout.
}

// Remaining is what is left of an observation's period, which is measured from start to start.
func Remaining(seen model.Observation) time.Duration {
	return seen.Period - seen.Took - time.Since(seen.At)
}

// nextRun is a gocron.Cron that lets a job change its period with every run. gocron asks it only
// after a run has ended. Updating a job instead would cancel the run and restart the timer.
type nextRun struct{ at time.Time }

// IsValid accepts any crontab, because none is used.
func (*nextRun) IsValid(string, *time.Location, time.Time) error { return nil }

// Next does not add the wait to after, because gocron applies Next twice to a wait that ends in the
// same second. The result must be later than after, or gocron removes the job.
func (n *nextRun) Next(after time.Time) time.Time {
	if n.at.After(after) {
		return n.at
	}
	return after.Add(time.Millisecond)
}

// must is for gocron's constructors, which fail only if their options are invalid. Ours are fixed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
