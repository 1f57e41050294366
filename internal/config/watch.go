package config

import (
	"context"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"
)

// pollPeriod is how often the files are compared with what was loaded.
const pollPeriod = 500 * time.Millisecond

// Watch loads the config again on each signal from force, and whenever a file that
// the last load read has changed. It passes the new config or the error to reloaded,
// and returns when ctx ends. A config without a file is never reloaded.
//
// It compares content instead of waiting for file events, which stop permanently when
// a file is deleted, arrive in the middle of a save, and never arrive on network volumes.
func Watch(ctx context.Context, loaded *Config, force <-chan os.Signal, reloaded func(*Config, error)) error {
	if loaded.Path == "" || isPipe(loaded.Path) {
		return nil
	}
	w := &watcher{path: loaded.Path, loaded: loaded.inputs, reloaded: reloaded}
	scheduler, err := gocron.NewScheduler()
	if err != nil {
		return err
	}
	noOverlap := gocron.WithSingletonMode(gocron.LimitModeReschedule)
	if _, err := scheduler.NewJob(gocron.DurationJob(pollPeriod), gocron.NewTask(w.poll, false), noOverlap); err != nil {
		return err
	}
	scheduler.Start()
	for {
		select {
		case <-ctx.Done():
			return scheduler.Shutdown()
		case <-force:
			w.poll(true)
		}
	}
}

type watcher struct {
	path     string
	reloaded func(*Config, error)

	mu sync.Mutex
	// loaded is what the last load read, even if it failed; polled is what the last poll read.
	loaded, polled inputs
}

// poll reloads if it is forced to, or if a change has stayed the same for one period.
// So a file that is being written, or was deleted to be created again, is not loaded.
func (w *watcher) poll(forced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.loaded.reread()
	stable := maps.Equal(current, w.polled)
	w.polled = current
	if forced || stable && !maps.Equal(current, w.loaded) {
		l := &loader{path: w.path}
		config, err := l.load()
		w.loaded = l.inputs
		w.reloaded(config, err)
	}
}
