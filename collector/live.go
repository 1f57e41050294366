package collector

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	camqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/model"
)

const (
	// livePeriod is how often each queue is probed, as long as probeGap allows.
	livePeriod = 250 * time.Millisecond
	// probeGap is the least time between two probes: 200 a second.
	probeGap = time.Second / 200
	// liveBatch is the longest that an unchanged answer waits for company.
	liveBatch = 50 * time.Millisecond
	// A queue whose probe failed rests, from firstRest up to longestRest. Each
	// failure costs a channel, and is a line in the broker's log.
	firstRest, longestRest = time.Second, 30 * time.Second
)

// live is the live lane. One goroutine owns it; each probe runs in another, so
// that a queue which does not answer holds up nothing but itself.
type live struct {
	*Collector
	emit func(model.Observation)

	queues  []model.QueueID
	next    int
	period  time.Duration
	targets map[model.QueueID]*target
	probers map[string]*prober

	answers chan answer
	batch   []model.Probe
	// told is when the lane last reported anything.
	told    time.Time
	working sync.WaitGroup
}

// target is the state of one queue's probes.
type target struct {
	last      model.Maybe[model.Probe]
	busy      bool
	rest      time.Duration
	notBefore time.Time
	// refused is set while the user may not probe it.
	refused *model.Problem
}

type answer struct {
	model.Probe
	err  error
	took time.Duration
}

func (c *Collector) runLive(ctx context.Context, emit func(model.Observation)) {
	l := &live{Collector: c, emit: emit, answers: make(chan answer)}
	defer l.working.Wait()
	probes, batches := time.NewTicker(time.Hour), time.NewTicker(time.Hour)
	defer probes.Stop()
	defer batches.Stop()
	c.probesPlanned.raise()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.probesPlanned:
			if !l.follow(ctx, c.plan.Load().Probes) {
				continue
			}
			if len(l.queues) == 0 {
				probes.Stop()
				batches.Stop()
				continue
			}
			probes.Reset(l.period / time.Duration(len(l.queues)))
			batches.Reset(liveBatch)
		case <-probes.C:
			l.probeNext(ctx)
		case got := <-l.answers:
			l.record(got)
		case <-batches.C:
			l.flush()
			l.complain()
		}
	}
}

// follow takes on a new list of queues, and reports whether it differs.
func (l *live) follow(ctx context.Context, queues []model.QueueID) bool {
	if slices.Equal(queues, l.queues) {
		return false
	}
	targets, probers := make(map[model.QueueID]*target, len(queues)), map[string]*prober{}
	for _, id := range queues {
		targets[id] = l.targets[id]
		if targets[id] == nil {
			targets[id] = new(target)
		}
		if probers[id.Vhost] != nil {
			continue
		}
		p := l.probers[id.Vhost]
		if p == nil {
			p = startProber(ctx, &l.working, l.Collector, id.Vhost)
		}
		probers[id.Vhost] = p
	}
	for vhost, p := range l.probers {
		if probers[vhost] == nil {
			p.stop()
		}
	}
	l.queues, l.targets, l.probers = queues, targets, probers
	l.period = max(livePeriod, time.Duration(len(queues))*probeGap)
	return true
}

func (l *live) probeNext(ctx context.Context) {
	l.next = (l.next + 1) % len(l.queues)
	id := l.queues[l.next]
	t, p, start := l.targets[id], l.probers[id.Vhost], time.Now()
	if t.busy || start.Before(t.notBefore) {
		return
	}
	t.busy = true
	suspect := t.rest > 0
	l.working.Go(func() {
		probe, err := p.probe(id, suspect)
		select {
		case l.answers <- answer{Probe: probe, err: err, took: time.Since(start)}:
		case <-ctx.Done():
		}
	})
}

func (l *live) record(got answer) {
	t := l.targets[got.Queue]
	if t == nil {
		return
	}
	t.busy = false
	switch {
	case got.err == nil:
		changed := !t.last.Is(got.Probe)
		*t = target{last: model.Some(got.Probe)}
		l.batch = append(l.batch, got.Probe)
		if changed {
			l.flush()
		}
	case !errors.Is(got.err, errNoChannel):
		// One that hung rests for longer, so that those that answer get the channels.
		t.rest = min(max(2*t.rest, firstRest, 4*got.took), longestRest)
		t.notBefore = time.Now().Add(t.rest)
		if camqp.Refused(got.err, 403) && t.refused == nil {
			t.refused = probeRefused(l.cluster.Username, got.Queue)
			l.log.Warn("a queue cannot be probed, and is left to the sweep", "reason", t.refused.Reason, "fix", t.refused.Fix)
		}
	}
}

func (l *live) flush() {
	if len(l.batch) > 0 {
		l.told = time.Now()
		l.emit(model.Observation{Source: model.ProbeSource, At: l.told, Period: l.period, Probes: l.batch})
		l.batch = nil
	}
}

// complain reports a problem once a period while no queue answers. While some
// do, the lane works, and the others simply go stale and fall to the sweep.
func (l *live) complain() {
	if len(l.queues) == 0 || time.Since(l.told) < 2*l.period {
		return
	}
	for _, id := range l.queues {
		problem := l.probers[id.Vhost].problem.Load()
		if problem == nil {
			problem = l.targets[id].refused
		}
		if problem != nil {
			now := time.Now()
			l.told = now.Add(-l.period)
			l.emit(model.Observation{Source: model.ProbeSource, At: now, Period: l.period, Problem: problem})
			return
		}
	}
}
