package monitor

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

const (
	// tickPeriod is how often the loop checks for stale sources. It uses a ticker and not
	// gocron, which follows the wall clock: the check must continue if that clock is set back.
	tickPeriod = 250 * time.Millisecond
	// progressPeriod is how much of a long timer a kill -9 can lose. A long list is saved less often anyway.
	progressPeriod    = 5 * time.Second
	progressPerQueue  = 10 * time.Millisecond
	maxProgressPeriod = 30 * time.Second
	// After an update, the next one waits pauseFactor times as long as that one took, unless it comes from a sweep.
	// Updates then take at most a tenth of the loop's time, however many incidents the probes keep changing.
	pauseFactor     = 9
	maxQueuedEvents = 64
)

// watcher runs one cluster's Loop in real time.
type watcher struct {
	name    string
	options Options
	loop    *Loop
	events  chan Event
	task    *task

	collector atomic.Pointer[collector.Collector]
	report    atomic.Pointer[model.Report]

	// planned is the inventory of the last probe plan. A reload makes a new one, so a new collector gets a plan too.
	planned *model.Inventory
	// pending means that the notifier does not have the latest state, and sweptSent that it knows of the first sweep.
	pending, sweptSent       bool
	nextUpdate, nextProgress time.Time
}

func startWatcher(cfg *config.Config, name string, c *collector.Collector, options Options) *watcher {
	options.Log = options.Log.With("cluster", name)
	w := &watcher{name: name, options: options, events: make(chan Event, maxQueuedEvents)}
	w.loop = NewLoop(time.Now(), cfg, name, options.Notifier.Saved(name))
	w.collector.Store(c)
	w.report.Store(w.loop.Report())
	w.task = start(w.run)
	return w
}

// send passes an event to the loop, unless ctx ends first.
func (w *watcher) send(ctx context.Context, event Event) {
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}

func (w *watcher) run(ctx context.Context) {
	ticks := time.Tick(tickPeriod)
	for {
		select {
		case <-ctx.Done():
			w.loop.Stop()
			w.notify(true)
			return
		case event := <-w.events:
			w.step(event)
		case <-ticks:
			if len(w.events) == 0 { // a source whose observation is still queued is not stale
				w.step(Event{})
			}
		}
	}
}

// step updates the notifier first, because an alert is more urgent than a Report.
func (w *watcher) step(event Event) {
	now := time.Now()
	queuesChanged := w.loop.Step(now, event)
	progressDue := queuesChanged && !now.Before(w.nextProgress)
	w.pending = w.loop.tracker.TakeChanged() || w.pending || progressDue || queuesChanged && !w.sweptSent
	updateDue := w.pending && (queuesChanged || !now.Before(w.nextUpdate))
	if updateDue {
		w.notify(progressDue)
	}
	if w.planned != w.loop.window.Inventory {
		w.planned = w.loop.window.Inventory
		w.collector.Load().SetPlan(w.loop.window.Plan)
	}
	if updateDue || queuesChanged || event.Observation == nil {
		report := w.loop.Report()
		logChanges(w.options.Log, w.report.Swap(report), report)
		w.options.Reported(report)
	}
}

func (w *watcher) notify(withProgress bool) {
	began := time.Now()
	update := w.loop.Update()
	w.nextUpdate = time.Now().Add(pauseFactor * time.Since(began))
	if withProgress {
		update.Progress, update.ProgressAt = w.loop.Progress(), w.loop.window.Now
		period := min(max(time.Duration(len(update.Progress))*progressPerQueue, progressPeriod), maxProgressPeriod)
		w.nextProgress = began.Add(period)
	}
	w.options.Notifier.Publish(w.name, update)
	w.pending, w.sweptSent = false, update.Swept
}

// logChanges logs a source when it starts or stops working, not at each attempt.
func logChanges(log *slog.Logger, before, after *model.Report) {
	for _, source := range after.Sources {
		var was *model.Problem
		for _, old := range before.Sources {
			if old.Source == source.Source && old.App == source.App {
				was = old.Problem
			}
		}
		switch {
		case source.Problem != nil && (was == nil || was.Fix != source.Problem.Fix):
			log.Warn("cannot see", "source", source.Name(), "reason", source.Problem.Reason, "fix", source.Problem.Fix)
		case source.Up && was != nil:
			log.Info("can see again", "source", source.Name())
		}
	}
	if !slices.Equal(before.Unseen, after.Unseen) {
		for _, problem := range after.Unseen {
			if !slices.Contains(before.Unseen, problem) {
				log.Warn("cannot see", "reason", problem.Reason, "fix", problem.Fix)
			}
		}
	}
	if before.Sweeps == 0 && after.Sweeps > 0 {
		log.Info("watching", "queues", len(after.Queues), "rabbitmq", after.Broker.Version)
	}
}
