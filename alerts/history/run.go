package history

import (
	"cmp"
	"context"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/retry"
)

const (
	// The pause between two writes lets a storm of incidents share one.
	writePause = 200 * time.Millisecond
	retryPause = 2 * time.Second
	// idleWritePeriod is how often the passing of time alone is written.
	idleWritePeriod = 10 * time.Second
	writeTimeout    = 30 * time.Second
	// lastWriteTimeout limits the wait for the store at shutdown.
	lastWriteTimeout = 3 * time.Second
	tidyPeriod       = time.Minute
)

// Run writes the history until ctx ends, and then once more. The caller then closes the store.
func (r *Recorder) Run(ctx context.Context) {
	var tidiedAt time.Time
	for ctx.Err() == nil {
		err := r.Flush(ctx, time.Now())
		if now := time.Now(); err == nil && clock.Elapsed(now, tidiedAt, tidyPeriod) {
			tidiedAt, err = now, r.Tidy(ctx, now)
		}
		if ctx.Err() != nil {
			break
		}
		r.report(err)
		if err != nil {
			_ = retry.Sleep(ctx, retryPause) // the loop ends with ctx
			continue
		}
		_ = retry.Sleep(ctx, writePause)
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(idleWritePeriod):
		}
	}
	r.record(func() { r.flushOpen(time.Now()) })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
	defer cancel()
	r.report(r.Flush(ctx, time.Now()))
}

// Flush writes all that has been recorded. Only one goroutine may call it, and Tidy.
func (r *Recorder) Flush(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	r.mu.Lock()
	failed := r.writing
	r.mu.Unlock()
	if failed != nil {
		if err := r.write(ctx, now, failed); err != nil {
			return err
		}
	}
	r.mu.Lock()
	b := r.pending
	if r.role == Disconnected || !b.urgent && len(b.spans)+len(b.receivers)+len(b.recovered) == 0 {
		r.mu.Unlock()
		return nil
	}
	r.writing = b
	r.nextBatch()
	r.mu.Unlock()
	return r.write(ctx, now, b)
}

func (r *Recorder) write(ctx context.Context, now time.Time, b *batch) error {
	oldest := now.Add(-r.limits().Retention)
	err := update(ctx, r.store, func(tx *transaction) error {
		r.mu.Lock()
		tx.state.Since = cmp.Or(tx.state.Since, r.began)
		r.mu.Unlock()
		return b.write(tx, oldest)
	})
	if err != nil {
		return err
	}
	if b.dropped > 0 {
		r.log.Error("the history lacks some entries, because it could not be saved for too long", "entries", b.dropped)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing = nil
	return nil
}

// report logs when the store starts or stops failing.
func (r *Recorder) report(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	r.mu.Lock()
	before := r.problem
	r.problem = problem
	r.mu.Unlock()
	switch {
	case problem != "" && before == "":
		r.log.Error("the history cannot be saved; alerts continue, and it is kept in memory for now", "error", err)
	case problem == "" && before != "":
		r.log.Info("the history is saved again")
	}
}
