package jobs

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/display"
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
	// space is nil unless the job is a discard.
	space *dlq.Space
	stop  context.CancelFunc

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
	notice := func(text string) { j.send(Event{Notice: text}) }
	return dlq.Options{
		Owner: j.caller.Owner, Notice: notice, Rescue: dlq.RescueToFile(j.dir, notice), StateDir: j.dir, Space: j.space,
		Groups: func(groups []*dlq.Group) { j.send(Event{Groups: groups}) },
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
	if err != nil {
		return Result{}, err
	}
	if !mayUse(j.caller, q.Inventory, q.Profile) {
		return Result{}, notFound(j.caller, j.action.Queue)
	}
	if server := cmp.Or(j.request.Server, cluster.Tools.Server); server != "" {
		q.ConnectionFlags = "--server " + display.ShellQuote(server)
	}
	result, err := j.execute(ctx, q)
	j.action.Messages = result.messages
	return result, err
}

// execute gives the request the server's files.
func (j *job) execute(ctx context.Context, q *dlq.Queue) (result Result, err error) {
	r := &j.request
	var files Files
	if r.Lines || j.verb == Export {
		files.Lines = &lineEvents{job: j}
	}
	switch {
	case r.From != "":
		err = withUpload(j.dir, r.File, func(file io.ReadSeeker) (err error) {
			files.From = file
			result, err = r.Execute(ctx, j.verb, q, j.options(), files)
			return err
		})
		return result, err
	case j.verb == Discard && r.Yes:
		file, err := createSaved(j.dir, j.caller, j.action.ID)
		if err != nil {
			return Result{}, err
		}
		defer file.close()
		file.also, files.Saved = files.Lines, file
	}
	result, err = r.Execute(ctx, j.verb, q, j.options(), files)
	if files.Saved != nil && result.messages > 0 {
		result.Discarded.Saved = j.action.ID
	}
	return result, err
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
