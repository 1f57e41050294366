package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// maxJobs bounds the memory and the load on the broker. Each job needs up to 100 MB.
const maxJobs = 4

const prunePeriod = time.Hour

// Monitor provides what is known about the clusters.
type Monitor interface {
	Config() *config.Config
	Reports() []*model.Report
	Incidents() []model.Incident
}

// Options configure a Runner.
type Options struct {
	Monitor Monitor
	History *history.Recorder
	Log     *slog.Logger
	// Dir keeps what is discarded or rescued.
	Dir string
	// Busy, if set, is told when the first job starts, and when the last one ends.
	Busy func(bool)
}

// Runner runs jobs. Any goroutine may use it.
type Runner struct {
	options Options

	mu sync.Mutex
	// running is by job ID.
	running map[string]*job
	closed  bool
	ended   sync.WaitGroup
	// lastSearch is weak, so that it does not keep old Reports in memory.
	lastSearch weak.Pointer[searchResult]
	// savedBytes is the size of the files of all discards. It is current while a discard runs.
	savedBytes atomic.Int64
}

// New returns a Runner.
func New(options Options) *Runner {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Runner{options: options, running: map[string]*job{}}
}

// Serve deletes old files until ctx ends. It then stops every job after its current batch, and waits for that.
func (r *Runner) Serve(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.pruneSaved(time.Now()); err != nil {
			r.options.Log.Warn("cannot delete old discarded messages", "error", err)
		}
		_ = retry.Sleep(ctx, prunePeriod) // the loop ends with ctx
	}
	r.mu.Lock()
	r.closed = true
	for _, j := range r.running {
		j.stop()
	}
	r.mu.Unlock()
	r.ended.Wait()
}

// Stop stops a job of this replica after its current batch. An owner may stop only its own.
func (r *Runner) Stop(c Caller, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := r.running[id]
	if j == nil || c.Owner != "" && c.Owner != j.caller.Owner {
		return fmt.Errorf("%w: this replica runs no such job; it may have ended", ErrNotFound)
	}
	j.stop()
	return nil
}

// Run runs a job until it ends, or ctx does. emit gets its events, from one goroutine at a time; if it fails, the job
// stops. An error means that the job did not start, and that emit was not called.
func (r *Runner) Run(ctx context.Context, c Caller, verb Verb, request Request, emit func(Event) error) error {
	if err := request.Validate(verb); err != nil {
		return err
	}
	cfg := r.options.Monitor.Config()
	cluster, id, err := r.find(cfg, c, &request)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	j := &job{caller: c, verb: verb, request: request, dir: r.options.Dir, stop: stop, emit: emit}
	j.action = history.Action{
		ID: broker.NewRunID(), At: time.Now().UTC(), By: c.By, Owner: c.Owner, Via: c.Via, Verb: string(verb),
		DryRun: (verb == Replay || verb == Discard) && !request.Yes, Cluster: cluster.Name, Vhost: id.Vhost, Queue: id.Name,
		Result: history.Started,
	}
	if verb == Discard {
		j.space = &dlq.Space{Limit: cfg.History.MaxBytes, Used: &r.savedBytes, Fix: spaceFix}
	}
	if err := r.add(j); err != nil {
		return err
	}
	defer r.ended.Done()
	incidents := r.incidentsOf(j)
	r.options.History.AddAction(j.action, incidents)
	j.send(Event{Job: j.action.ID})

	result, err := j.run(ctx, cluster, cfg.Contracts)
	r.remove(j)
	if err != nil {
		result.Err, result.Error, result.Stopped = err, err.Error(), ctx.Err() != nil
	}
	a := j.action
	a.Result = resultOf(result, err)
	r.options.History.AddAction(a, incidents)
	// An error can quote a header, so only the caller gets it.
	r.options.Log.Info("action on dead letters", "verb", a.Verb, "dry_run", a.DryRun, "by", a.By, "owner", a.Owner,
		"via", a.Via, "cluster", a.Cluster, "vhost", a.Vhost, "queue", a.Queue, "result", a.Result, "messages", a.Messages)
	j.send(Event{Result: &result})
	return nil
}

func resultOf(result Result, err error) history.ActionResult {
	_, refused := errors.AsType[*dlq.Refusal](err)
	switch {
	case result.Stopped:
		return history.Stopped
	case refused, errors.Is(err, dlq.ErrConfirmed), errors.Is(err, dlq.ErrExpired), errors.Is(err, ErrNotFound):
		return history.Refused
	case err != nil:
		return history.Failed
	case result.Partial:
		return history.Partial
	}
	return history.Done
}

// find chooses the queue from what serve already knows, so that a request that is refused costs the broker nothing.
func (r *Runner) find(cfg *config.Config, c Caller, request *Request) (model.Cluster, model.QueueID, error) {
	var ids []model.QueueID
	cluster, err := toolsCluster(cfg, request.Cluster)
	if err != nil {
		return cluster, model.QueueID{}, err
	}
	reports := r.options.Monitor.Reports()
	i := slices.IndexFunc(reports, func(r *model.Report) bool { return r.Cluster == cluster.Name && r.Inventory != nil })
	if i < 0 {
		return cluster, model.QueueID{}, fmt.Errorf("%w: Thumper has not read cluster %s yet", ErrUnseen, cluster.Name)
	}
	for _, p := range reports[i].Inventory.Profiles {
		if p.ID.Name == request.Queue && (request.Vhost == "" || p.ID.Vhost == request.Vhost) &&
			mayUse(c, reports[i].Inventory, p) {
			ids = append(ids, p.ID)
		}
	}
	switch len(ids) {
	case 0:
		return cluster, model.QueueID{}, notFound(c, request.Queue)
	case 1:
		return cluster, ids[0], nil
	}
	return cluster, model.QueueID{}, invalid("queue %q is in several vhosts; choose one with --vhost", request.Queue)
}

func toolsCluster(cfg *config.Config, name string) (model.Cluster, error) {
	cluster, err := cfg.Cluster(name)
	switch {
	case err != nil:
		return cluster, invalid("%v", err)
	case cluster.Tools.Username == "":
		return cluster, fmt.Errorf("%w: cluster %s has no tools login in Thumper's config", ErrOff, cluster.Name)
	}
	return cluster, nil
}

// mayUse keeps the server's login from reading any queue but a dead-letter queue.
func mayUse(c Caller, inventory *model.Inventory, p *model.Profile) bool {
	return dlq.HoldsDeadLetters(p) && (c.Owner == "" || slices.Contains(dlq.Owners(inventory, p), c.Owner))
}

func notFound(c Caller, queue string) error {
	if c.Owner == "" {
		return fmt.Errorf("%w: Thumper watches no dead-letter queue %q", ErrNotFound, queue)
	}
	return fmt.Errorf("%w: %s has no dead-letter queue %q", ErrNotFound, c.Owner, queue)
}

func (r *Runner) add(j *job) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.running {
		// A reading ends soon, so the new job waits for the queue's lock.
		a, b := &other.action, &j.action
		if other.request.Yes && a.Cluster == b.Cluster && a.Vhost == b.Vhost && a.Queue == b.Queue {
			return fmt.Errorf("%w: %s is running %s on this queue; wait for that to end", ErrBusy, a.By, a.Verb)
		}
	}
	if r.closed || len(r.running) == maxJobs {
		return fmt.Errorf("%w: Thumper is stopping, or already runs %d jobs; try again soon", ErrBusy, maxJobs)
	}
	isDiscard := func(other *job) bool { return other.space != nil }
	if isDiscard(j) && !slices.ContainsFunc(slices.Collect(maps.Values(r.running)), isDiscard) {
		r.savedBytes.Store(r.measureSaved())
	}
	if r.running[j.action.ID] = j; len(r.running) == 1 && r.options.Busy != nil {
		r.options.Busy(true)
	}
	r.ended.Add(1)
	return nil
}

func (r *Runner) remove(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, j.action.ID)
	if len(r.running) == 0 && r.options.Busy != nil {
		r.options.Busy(false)
	}
}

// incidentsOf returns the IDs of the caller's open incidents that are about the job's queue.
func (r *Runner) incidentsOf(j *job) (ids []string) {
	id := model.QueueID{Vhost: j.action.Vhost, Name: j.action.Queue}
	about := func(f model.TrackedFinding) bool {
		return f.QueueID() == id && (j.caller.Owner == "" || f.Owner == j.caller.Owner)
	}
	for _, incident := range r.options.Monitor.Incidents() {
		inCluster := incident.Subject.Cluster == j.action.Cluster
		if incident.ID != "" && inCluster && slices.ContainsFunc(incident.Findings, about) {
			ids = append(ids, incident.ID)
		}
	}
	return ids
}
