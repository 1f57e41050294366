package config

import (
	"context"
	"maps"
	"os"
	"time"
)

// pollPeriod is how often the files are compared with what was loaded.
const pollPeriod = 500 * time.Millisecond

// Watch loads the config again on each signal from force, and whenever anything
// that the last load read has changed. It gives reloaded the new config or the
// error, and returns when ctx ends. Without a file it does nothing but wait.
//
// It compares content rather than wait for file events, which end for good when
// a file is deleted, fire halfway through a save, and never come on network volumes.
func Watch(ctx context.Context, path string, loaded *Config, force <-chan os.Signal, reloaded func(*Config, error)) {
	if path == "" || isPipe(path) {
		<-ctx.Done()
		return
	}
	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()
	w := watcher{path: path, loaded: loaded.inputs, reloaded: reloaded}
	for {
		select {
		case <-ctx.Done():
			return
		case <-force:
			w.reload()
		case <-ticker.C:
			w.poll()
		}
	}
}

type watcher struct {
	path     string
	reloaded func(*Config, error)
	// loaded is what the last load read, whether or not it succeeded; polled is what the last poll saw.
	loaded, polled inputs
}

// poll waits for a change to stand still for one period, so that a file that is
// being written, or has been deleted to be created again, is not loaded.
func (w *watcher) poll() {
	now := w.loaded.again()
	settled := maps.Equal(now, w.polled)
	w.polled = now
	if settled && !maps.Equal(now, w.loaded) {
		w.reload()
	}
}

func (w *watcher) reload() {
	l := newLoader()
	config, err := l.load(w.path)
	w.loaded = l.inputs
	w.reloaded(config, err)
}
