package amqp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// probePeriod is how often each queue is probed, as far as minProbeGap allows.
	probePeriod = 250 * time.Millisecond
	// minProbeGap limits probes to 200 a second.
	minProbeGap = time.Second / 200
	// maxBatchDelay is how long an unchanged result waits, so that it is emitted together with others.
	maxBatchDelay = 50 * time.Millisecond
	// A queue whose probe hung waits at least this many times as long, so that the other queues get the channels.
	hungProbeFactor = 4
)

var reconnectBackoff = retry.Backoff{Min: 250 * time.Millisecond, Max: 5 * time.Second}

// failureBackoff is the wait after a probe or a tap fails. Each failure costs a channel and a line in the broker's log.
var failureBackoff = retry.Backoff{Min: time.Second, Max: 30 * time.Second}

// prober is the probe source. One goroutine owns it. Each probe runs in its
// own goroutine, so that a queue that does not answer delays no other queue.
type prober struct {
	*Watcher
	emit func(model.Observation)

	queues      []model.QueueID
	next        int
	period      time.Duration
	states      map[model.QueueID]*probeState
	connections *connections

	results chan probeResult
	batch   []model.Probe
	// nextProblem is the earliest time to emit a problem.
	nextProblem time.Time
	running     sync.WaitGroup
}

// probeState is the state of one queue's probes.
type probeState struct {
	channels  *probeChannels
	last      model.Maybe[model.Probe]
	busy      bool
	failures  int
	notBefore time.Time
	// problem is set while there is no connection, or the user may not probe the queue.
	problem *model.Problem
}

type probeResult struct {
	model.Probe
	err  error
	took time.Duration
	// version is that of the node that answered.
	version model.Version
}

// runProbes uses tickers and not scheduled jobs, because it must also react at once to results and to new plans.
func (w *Watcher) runProbes(ctx context.Context, emit func(model.Observation)) {
	p := &prober{Watcher: w, emit: emit, results: make(chan probeResult)}
	p.connections = &connections{dialer: w.dialer, log: w.log, purpose: "probes", backoff: reconnectBackoff}
	defer p.connections.closing.Wait()
	defer p.running.Wait()
	var probes, batches <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.probesPlanned:
			if queues := w.Plan().Probes; !slices.Equal(queues, p.queues) {
				probes, batches = p.setQueues(ctx, queues)
			}
		case <-probes:
			p.probeNext(ctx)
		case result := <-p.results:
			p.record(result)
		case <-batches:
			p.flush()
			p.emitProblem()
		}
	}
}

// setQueues replaces the list of queues, and returns the ticks for it. They are nil for an empty list.
func (p *prober) setQueues(ctx context.Context, queues []model.QueueID) (probes, batches <-chan time.Time) {
	p.connections.keepFor(ctx, queues)
	states, channels := map[model.QueueID]*probeState{}, map[string]*probeChannels{}
	for id, state := range p.states {
		channels[id.Vhost] = state.channels
	}
	for _, id := range queues {
		if channels[id.Vhost] == nil {
			idle := make(chan *amqp091.Channel, maxProbeChannels)
			channels[id.Vhost] = &probeChannels{
				connection: p.connections.byVhost[id.Vhost], idle: idle, unanswered: &p.unanswered,
			}
		}
		states[id] = cmp.Or(p.states[id], &probeState{channels: channels[id.Vhost]})
	}
	for id := range p.states {
		if states[id] == nil {
			p.unanswered.remove(id)
		}
	}
	p.queues, p.states = queues, states
	if len(queues) == 0 {
		return nil, nil
	}
	gap := max(probePeriod/time.Duration(len(queues)), minProbeGap)
	p.period = max(probePeriod, gap*time.Duration(len(queues)))
	return time.Tick(gap), time.Tick(maxBatchDelay)
}

func (p *prober) probeNext(ctx context.Context) {
	p.next = (p.next + 1) % len(p.queues)
	id := p.queues[p.next]
	state, start := p.states[id], time.Now()
	if state.busy || start.Before(state.notBefore) {
		return
	}
	state.busy = true
	failedBefore := state.failures > 0
	p.running.Go(func() {
		probe, err := state.channels.probe(id, failedBefore)
		result := probeResult{Probe: probe, err: err, took: time.Since(start)}
		if version := state.channels.version.Load(); version != nil {
			result.version = *version
		}
		select {
		case p.results <- result:
		case <-ctx.Done():
		}
	})
}

func (p *prober) record(result probeResult) {
	state := p.states[result.Queue]
	if state == nil {
		p.unanswered.remove(result.Queue)
		return
	}
	state.busy = false
	switch {
	case result.err == nil:
		changed := !state.last.Is(result.Probe)
		state.last, state.failures, state.problem = model.Some(result.Probe), 0, nil
		p.batch = append(p.batch, result.Probe)
		if changed {
			p.flush()
		}
	case errors.Is(result.err, errNoChannel):
		state.problem, _ = errors.AsType[*model.Problem](result.err)
	default:
		state.failures++
		backoff := retry.Backoff{Min: max(failureBackoff.Min, hungProbeFactor*result.took), Max: failureBackoff.Max}
		state.notBefore = time.Now().Add(backoff.Delay(state.failures))
		state.problem = p.refusal(result)
		if state.problem != nil && state.channels.loggedFix != state.problem.Fix {
			state.channels.loggedFix = state.problem.Fix
			p.log.Warn("a queue cannot be probed, so only the sweep reads it",
				"reason", state.problem.Reason, "fix", state.problem.Fix)
		}
	}
}

func (p *prober) flush() {
	if len(p.batch) > 0 {
		now := time.Now()
		p.emit(model.Observation{Source: model.ProbeSource, At: now, Period: p.period, Probes: p.batch, Requests: 1})
		p.batch, p.nextProblem = nil, now.Add(2*p.period)
	}
}

// emitProblem emits a problem once a period, after no queue has answered for two periods. While some
// queues answer, the source works. The data of the others becomes stale, and the rules use the sweep.
func (p *prober) emitProblem() {
	now := time.Now()
	if now.Before(p.nextProblem) {
		return
	}
	for _, id := range p.queues {
		if cause := p.states[id].problem; cause != nil {
			p.nextProblem = now.Add(p.period)
			p.emit(model.Observation{
				Source: model.ProbeSource, At: now, Period: p.period, Problem: cause, Requests: 1, Failed: 1,
			})
			return
		}
	}
}
