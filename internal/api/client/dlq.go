package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/outbound"
	"github.com/thumper/thumper/retry"
)

const (
	// idleTimeout is four times the period of the server's keep-alive events.
	idleTimeout = time.Minute
	// A load balancer can send the request to stop a job to another replica, so it is tried several times.
	stopAttempts = 10
	stopPause    = 200 * time.Millisecond
)

var (
	errIdle        = errors.New("the server has sent nothing for a minute")
	errInterrupted = errors.New("interrupted")
)

// DLQs lists the dead-letter queues; with an owner's token, only that owner's. cluster and vhost are "" for all.
func (c *Client) DLQs(ctx context.Context, cluster, vhost string) (dlq.Listing, error) {
	listing := dlq.Listing{Queues: []dlq.Listed{}}
	query := url.Values{"cluster": {cluster}, "vhost": {vhost}}
	err := eachPage(ctx, c, dlqList, query, func(reply page) error {
		if json.Unmarshal(reply["unseen"], &listing.Unseen) != nil {
			return errNotThumper
		}
		return appendItems(&listing.Queues, reply["queues"])
	})
	return listing, err
}

// DiscardedURL is where the server serves what a job has discarded.
func (c *Client) DiscardedURL(jobID string) string {
	return c.Address() + wire.Root + "dlq/discarded/" + url.PathEscape(jobID)
}

// JobOutput gets the events of a job.
type JobOutput struct {
	Progress func(done, total int)
	Notice   func(string)
	// Lines gets whole lines. It may be nil if the request has none.
	Lines io.Writer
}

// LostOutputError means that a job has started, and that not all of its output has reached the JobOutput.
type LostOutputError struct {
	JobID string
	cause error
}

func (e *LostOutputError) Error() string { return e.cause.Error() }
func (e *LostOutputError) Unwrap() error { return e.cause }

// remoteJob is one call of RunJob.
type remoteJob struct {
	*Client
	out JobOutput
	id  atomic.Pointer[string]
	// stop asks the server to stop after the current batch. disconnect stops the job too, but gets no result.
	stop       context.CancelFunc
	disconnect context.CancelCauseFunc
	idle       *time.Timer
	writeErr   error
}

// RunJob runs a dead-letter command in the server. When ctx ends, it stops the job and still waits for the result.
// With an error, the result says what had been moved by then, if that is known.
func (c *Client) RunJob(ctx context.Context, verb jobs.Verb, request jobs.Request, out JobOutput) (jobs.Result, error) {
	connection, disconnect := context.WithCancelCause(context.WithoutCancel(ctx))
	defer disconnect(nil)
	running, stop := context.WithCancel(ctx)
	j := &remoteJob{Client: c, out: out, stop: stop, disconnect: disconnect}
	j.idle = time.AfterFunc(idleTimeout, func() { disconnect(errIdle) })
	defer j.idle.Stop()
	defer stop()
	defer context.AfterFunc(running, func() { j.requestStop(connection) })()

	result, err := j.run(connection, verb, &request, &upload{ctx: ctx, file: request.File, idle: j.idle})
	id := j.id.Load()
	switch {
	case err != nil && id == nil:
		return result, cmp.Or(context.Cause(connection), err)
	case err != nil:
		err = noResult(&request, cmp.Or(context.Cause(connection), err))
		return result, &LostOutputError{*id, errors.Join(j.writeErr, err)}
	case j.writeErr != nil:
		return result, &LostOutputError{*id, j.writeErr}
	case result.Stopped && ctx.Err() == nil:
		return result, errors.New(result.Error + "\nThe server is shutting down, or someone else has stopped this job")
	case result.Error != "":
		return result, errors.New(result.Error)
	case !hasContent(verb, &result):
		return jobs.Result{}, errNotThumper
	}
	return result, nil
}

func hasContent(verb jobs.Verb, r *jobs.Result) bool {
	return verb == jobs.Inspect && r.Inspection != nil || verb == jobs.Export && r.Exported != nil ||
		verb == jobs.Replay && r.Replayed != nil || verb == jobs.Discard && r.Discarded != nil
}

func noResult(request *jobs.Request, cause error) error {
	next := "The messages are still in the queue; run the command again"
	switch {
	case request.Yes && request.From != "":
		next = "Some messages may have been published; run the command again, without --again, to continue"
	case request.Yes:
		next = "Some messages may have moved. The others are still in the queue; run the command again to continue"
	}
	return fmt.Errorf("the connection to Thumper ended before the result (%w), which stops the job.\n%s", cause, next)
}

func (j *remoteJob) run(ctx context.Context, verb jobs.Verb, request *jobs.Request, file *upload) (jobs.Result, error) {
	line, err := json.Marshal(request)
	if err != nil {
		return jobs.Result{}, err
	}
	var body io.Reader = bytes.NewReader(append(line, '\n'))
	if request.From != "" {
		body = io.MultiReader(body, file)
	}
	response, err := j.send(ctx, http.MethodPost, "dlq/"+string(verb), body, 0)
	if err != nil {
		return jobs.Result{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reply, _ := io.ReadAll(outbound.Limit(response.Body, maxReplyBytes)) // the status is enough for an error
		return jobs.Result{}, replyError(response, reply)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-ndjson") {
		return jobs.Result{}, errNotThumper
	}
	return j.readEvents(json.NewDecoder(idleReader{response.Body, j.idle}))
}

func (j *remoteJob) readEvents(events *json.Decoder) (jobs.Result, error) {
	for {
		var e jobs.Event
		switch err := events.Decode(&e); {
		case err != nil:
			return jobs.Result{}, err
		case e.Job != "":
			j.id.Store(&e.Job)
		case j.id.Load() == nil:
			return jobs.Result{}, errNotThumper
		case e.Result != nil:
			return *e.Result, nil
		case e.Progress != nil:
			j.out.Progress(e.Progress.Done, e.Progress.Total)
		case e.Notice != "":
			j.out.Notice(e.Notice)
		case e.Line != nil && j.out.Lines != nil && j.writeErr == nil:
			if _, j.writeErr = j.out.Lines.Write(append(e.Line, '\n')); j.writeErr != nil {
				j.stop()
			}
		}
	}
}

func (j *remoteJob) requestStop(ctx context.Context) {
	for range stopAttempts {
		id := j.id.Load()
		if id != nil && j.do(ctx, http.MethodDelete, "dlq/jobs/"+url.PathEscape(*id), nil, nil) == nil {
			return
		}
		if retry.Sleep(ctx, stopPause) != nil {
			return
		}
	}
	j.disconnect(errInterrupted)
}

// idleReader restarts the timer for each read, so that a long line or a slow output does not count as silence.
type idleReader struct {
	io.Reader
	idle *time.Timer
}

func (r idleReader) Read(p []byte) (int, error) {
	r.idle.Reset(idleTimeout)
	defer r.idle.Stop()
	return r.Reader.Read(p)
}

// upload is the file of a replay. It fails once ctx has ended, and the server replays no file that is cut short.
type upload struct {
	ctx  context.Context
	file io.Reader
	idle *time.Timer
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ctx.Err() != nil {
		return 0, errInterrupted
	}
	u.idle.Reset(idleTimeout)
	return u.file.Read(p)
}
