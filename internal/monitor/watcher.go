package monitor

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/model"
)

const (
	tickPeriod = 250 * time.Millisecond
	// progressPeriod is how much of a long timer a kill -9 can lose.
	progressPeriod = 5 * time.Second
)

// watcher runs one cluster's Loop in real time.
type watcher struct {
	name   string
	m      *Monitor
	log    *slog.Logger
	loop   *Loop
	events chan Event
	task   *task

	collector atomic.Pointer[collector.Collector]
	report    atomic.Pointer[model.Report]

	// planned is the estate and the collector that the last probe plan was for.
	planned struct {
		estate    *model.Inventory
		collector *collector.Collector
	}
	// unsent means that the notifier has not heard the latest, and quietUntil is when it may.
	unsent     bool
	quietUntil time.Time
	remembered time.Time
	swept      bool
}

// send hands the loop an event, unless ctx ends first.
func (w *watcher) send(ctx context.Context, event Event) {
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}

func (w *watcher) run(ctx context.Context) {
	ticker := time.NewTicker(tickPeriod)
	defer ticker.Stop()
	for {
		var event Event
		select {
		case <-ctx.Done():
			w.notify(time.Now(), true)
			return
		case event = <-w.events:
		case <-ticker.C:
			if len(w.events) > 0 {
				continue // what waits in line is not stale
			}
		}
		now := time.Now()
		w.loop.Step(now, event)
		w.settle(now, event.Observation == nil)
	}
}

// settle tells the notifier first, and only then renders anything.
func (w *watcher) settle(now time.Time, unhurried bool) {
	remember := w.loop.relist && now.Sub(w.remembered) >= progressPeriod
	w.unsent = w.loop.tracker.TakeChanged() || w.unsent || remember || !w.swept && w.loop.relist
	told := w.unsent && (w.loop.relist || !now.Before(w.quietUntil))
	if told {
		w.notify(now, remember)
	}
	if c := w.collector.Load(); w.loop.estate != nil && (w.planned.estate != w.loop.estate || w.planned.collector != c) {
		w.planned.estate, w.planned.collector = w.loop.estate, c
		c.SetPlan(w.loop.Plan())
	}
	if told || unhurried || w.loop.relist {
		report := w.loop.Report()
		w.logChanges(w.report.Swap(report), report)
		w.m.options.Reported(report)
	}
}

// notify takes at most a tenth of the loop's time, however many incidents a flood of probes keeps changing.
func (w *watcher) notify(now time.Time, withProgress bool) {
	began := time.Now()
	update := w.loop.Update()
	w.quietUntil = time.Now().Add(9 * time.Since(began))
	if withProgress {
		update.Progress, w.remembered = w.loop.Progress(), now
	}
	w.m.options.Notifier.Publish(w.name, update)
	w.unsent, w.swept = false, update.Swept
}

// logChanges logs a source when it starts or stops working, not at each attempt.
func (w *watcher) logChanges(before, after *model.Report) {
	for _, source := range after.Sources {
		var was model.SourceStatus
		for _, old := range before.Sources {
			if old.Source == source.Source && old.App == source.App {
				was = old
			}
		}
		switch {
		case source.Problem != nil && (was.Problem == nil || was.Problem.Fix != source.Problem.Fix):
			w.log.Warn("cannot see", "source", source.Name(), "reason", source.Problem.Reason, "fix", source.Problem.Fix)
		case source.Up && was.Problem != nil:
			w.log.Info("can see again", "source", source.Name())
		}
	}
	if !slices.Equal(before.Unseen, after.Unseen) {
		for _, problem := range after.Unseen {
			if !slices.Contains(before.Unseen, problem) {
				w.log.Warn("cannot see", "reason", problem.Reason, "fix", problem.Fix)
			}
		}
	}
	if before.Sweeps == 0 && after.Sweeps > 0 {
		w.log.Info("watching", "queues", len(after.Queues), "rabbitmq", after.Broker.Version)
	}
}
