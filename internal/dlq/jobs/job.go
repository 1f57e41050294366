package jobs

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

const progressPeriod = 100 * time.Millisecond

// job is one run of the engine.
type job struct {
	caller  Caller
	verb    Verb
	request Request
	// action is not changed during the run, except for Messages.
	action history.Action
	dir    string
	stop   context.CancelFunc

	// mu is needed because a notice can come from another goroutine.
	mu         sync.Mutex
	emit       func(Event) error
	emitErr    error
	progressAt time.Time
}

// send stops the job once its caller is gone.
func (j *job) send(e Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.emitErr == nil {
		j.emitErr = j.emit(e)
	}
	if j.emitErr != nil {
		j.stop()
	}
}

func (j *job) options() dlq.Options {
	r, notice := &j.request, func(text string) { j.send(Event{Notice: text}) }
	return dlq.Options{
		Filter: r.Filter, Limit: r.Limit, RiskLastDelivery: r.RiskLastDelivery, Owner: j.caller.Owner,
		MakePreview: r.Preview, Confirms: r.Confirms, Notice: notice, Rescue: dlq.RescueToFile(j.dir, notice),
		IgnoreAge: r.IgnoreAge, Groups: func(groups []*dlq.Group) { j.send(Event{Groups: groups}) },
		Progress: func(done, total int) {
			if time.Since(j.progressAt) >= progressPeriod {
				j.progressAt = time.Now()
				j.send(Event{Progress: &Progress{done, total}})
			}
		},
	}
}

// run reads the broker again, because a safe reading depends on the queue's settings of this moment.
func (j *job) run(ctx context.Context, cluster model.Cluster, contracts model.Contracts) (Result, error) {
	cluster.Vhosts = model.Globs{model.Literal(j.action.Vhost)}
	view, err := broker.Read(ctx, cluster, contracts)
	if err != nil {
		return Result{}, err
	}
	q, err := dlq.FindQueue(ctx, view, j.action.Vhost, j.action.Queue)
	switch {
	case err != nil:
		return Result{}, err
	case !mayUse(j.caller, q.Inventory, q.Profile):
		return Result{}, notFound(j.caller, j.action.Queue)
	case j.verb == Inspect:
		return j.inspect(ctx, q)
	case j.verb == Export:
		return j.export(ctx, q)
	case j.verb == Replay:
		return j.replay(ctx, q)
	}
	return j.discard(ctx, q)
}

func (j *job) inspect(ctx context.Context, q *dlq.Queue) (Result, error) {
	inspection, err := q.Inspect(ctx, j.options(), j.request.Bodies)
	if j.action.Messages = inspection.Matched; err != nil {
		return Result{}, err
	}
	return Result{Inspection: &inspection, Text: inspection.Text(), Partial: inspection.Failed()}, nil
}

func (j *job) export(ctx context.Context, q *dlq.Queue) (Result, error) {
	exported, err := q.Export(ctx, j.options(), &lineEvents{job: j})
	if j.action.Messages = exported.Exported; err != nil {
		return Result{}, err
	}
	return Result{Exported: &exported, Text: exported.Text(), Partial: exported.Failed()}, nil
}

func (j *job) replay(ctx context.Context, q *dlq.Queue) (_ Result, err error) {
	r := &j.request
	options := dlq.ReplayOptions{
		Options: j.options(), Move: r.Yes, To: r.To, Rate: r.Rate, MaxReplays: r.MaxReplays,
		ResetHeaders: r.ResetHeaders, KeepGoing: r.KeepGoing, RiskDrop: r.RiskDrop,
	}
	if r.Lines {
		options.Record = &lineEvents{job: j}
	}
	var replayed dlq.Replayed
	if r.From == "" {
		replayed, err = q.Replay(ctx, options)
	} else {
		err = withUpload(j.dir, r.File, func(file io.ReadSeeker) (err error) {
			replayed, err = q.ReplayFrom(ctx, options, file, r.From)
			return err
		})
	}
	if j.action.Messages = replayed.Replayed; err != nil && (replayed.DryRun || replayed.Replayed == 0) {
		return Result{}, err
	}
	return Result{Replayed: &replayed, Text: replayed.Text(), Partial: replayed.Failed()}, err
}

func (j *job) discard(ctx context.Context, q *dlq.Queue) (Result, error) {
	var saved dlq.DurableWriter
	var file *savedFile
	if j.request.Yes {
		var err error
		if file, err = createSaved(j.dir, j.caller, j.action.ID); err != nil {
			return Result{}, err
		}
		defer file.close()
		if saved = file; j.request.Lines {
			file.also = &lineEvents{job: j}
		}
	}
	discarded, err := q.Discard(ctx, j.options(), saved)
	if j.action.Messages = discarded.Discarded; err != nil && (discarded.DryRun || discarded.Discarded == 0) {
		return Result{}, err
	}
	text := discarded.Text()
	if file != nil && discarded.Discarded > 0 {
		discarded.Saved = j.action.ID
	}
	return Result{Discarded: &discarded, Text: text, Partial: discarded.Failed()}, err
}

// lineEvents sends each whole line that is written to it.
type lineEvents struct {
	job     *job
	partial []byte
}

func (w *lineEvents) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		w.partial = append(w.partial, line...)
		if whole, ok := bytes.CutSuffix(w.partial, []byte("\n")); ok {
			w.job.send(Event{Line: whole})
			w.partial = w.partial[:0]
		}
	}
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	return len(p), w.job.emitErr
}
