package collector

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// topologyTick is how often the topology lane checks whether anything is due.
	topologyTick = 250 * time.Millisecond
	// advance is how much request time new queues may take ahead of the budget, so that they need not wait.
	advance = time.Second
)

// mapper is the topology lane. Half of what the sweep leaves of the budget
// goes to whole passes, and half to what is read between them.
type mapper struct {
	api    *api
	budget *budget
	log    *slog.Logger
	news   news

	mu       sync.Mutex
	pace     pace
	topology *model.Topology
	failing  bool
	// counted means that the broker keeps statistics.
	counted bool
	period  time.Duration
	// nextPass and nextPaths are when a whole pass, and a look at the critical paths, are due.
	nextPass, nextPaths time.Time
	// paidUntil is when the requests made between passes will have been earned.
	paidUntil time.Time
	// wiringCost and singleCost are what all the wiring, and one request for a part of it, last took.
	wiringCost, singleCost time.Duration
}

func newMapper(api *api, budget *budget, log *slog.Logger) *mapper {
	return &mapper{api: api, budget: budget, log: log}
}

// step does what is due, and reports whether there is anything to tell.
func (m *mapper) step(ctx context.Context, plan *model.ProbePlan) (model.Observation, bool) {
	m.mu.Lock()
	due := !time.Now().Before(m.nextPass)
	m.mu.Unlock()
	if due {
		return m.pass(ctx), true
	}
	return m.catchUp(ctx, plan)
}

// pass reads the whole topology.
func (m *mapper) pass(ctx context.Context) model.Observation {
	m.mu.Lock()
	defer m.mu.Unlock()
	start, cluster := time.Now(), &m.api.cluster
	topology, err := m.read(ctx)
	seen := observe(model.TopologySource, start, err)
	m.failing = err != nil
	if m.failing {
		m.period = m.pace.failed(seen.Took, min(cluster.Interval, cluster.TopologyInterval), failureOf(err).struggled)
	} else {
		m.revise(topology)
		m.topology, seen.Topology = topology, topology
		m.period = m.pace.succeeded(seen.Took, cluster.TopologyInterval, m.budget.spare()/2)
	}
	m.nextPass, m.nextPaths = start.Add(m.period), seen.At.Add(cluster.Interval)
	seen.Period = m.period + topologyTick
	return seen
}

// revisions are counted across collectors, since a reload can hand a cluster to a new one.
var revisions atomic.Uint64

// revise reports whether next is wired otherwise than the last topology. If
// not, it takes that one's wiring, so that a large estate is held only once.
func (m *mapper) revise(next *model.Topology) (changed bool) {
	m.news.coverDown(next)
	last := m.topology
	if last == nil || !sameWiring(last, next) {
		next.Revision = revisions.Add(1)
		return true
	}
	next.Revision, next.Bindings, next.Seen = last.Revision, last.Bindings, last.Seen
	return false
}

func (m *mapper) read(ctx context.Context) (*model.Topology, error) {
	start := time.Now()
	broker, counted, err := m.api.overview(ctx)
	if err != nil {
		return nil, err
	}
	m.counted = counted
	if m.singleCost == 0 {
		m.singleCost = time.Since(start) / 4 // A first guess: the overview asks every node, and opens the connection.
	}
	topology := new(model.Topology)
	if m.topology != nil {
		topology.Seen = m.topology.Seen // to size the new one by
	}
	if err := m.readWiring(ctx, topology); err != nil {
		return nil, err
	}
	// Clients and links can be unknown by themselves, and the wiring still counts.
	if !broker.StatsOff {
		if topology.Clients, err = m.api.clients(ctx); err != nil {
			m.log.Debug("consumers and channels cannot be read", "error", err)
		}
	}
	var before []model.Link
	if m.topology != nil {
		before = m.topology.Links
	}
	if topology.Links, err = m.api.links(ctx, before); err != nil {
		m.log.Debug("shovels and federation links cannot be read", "error", err)
	}
	topology.LinksKnown = err == nil
	return topology, ctx.Err()
}

func (m *mapper) readWiring(ctx context.Context, topology *model.Topology) error {
	start := time.Now()
	err := m.api.readWiring(ctx, topology, m.counted)
	if err == nil {
		m.wiringCost = time.Since(start)
	}
	return err
}

// notice takes note of a sweep, which may be nil. It never waits for a request.
func (m *mapper) notice(snapshot *model.Snapshot) {
	if snapshot != nil {
		m.news.add(snapshot)
	}
}

// catchUp reads, as far as the budget allows, what the last sweep showed to be
// new and what the plan calls critical. It reports whether that changed anything.
// Clients and Links stay those of the last pass.
func (m *mapper) catchUp(ctx context.Context, plan *model.ProbePlan) (model.Observation, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	start, share := time.Now(), m.budget.spare()/2
	if m.topology == nil || m.failing || m.paidUntil.Sub(start) > stretch(advance, share) {
		return model.Observation{}, false
	}
	wanted := m.news.take(m.topology)
	if start.After(m.nextPaths) && start.After(m.paidUntil) {
		wanted.addPlan(plan)
		m.nextPaths = start.Add(m.api.cluster.Interval)
	}
	if wanted.empty() {
		return model.Observation{}, false
	}
	topology, err := m.reread(ctx, wanted)
	seen := observe(model.TopologySource, start, nil)
	if m.paidUntil.Before(start) {
		m.paidUntil = start
	}
	// One slow reply must not put off the next look for longer than the next whole pass.
	m.paidUntil = m.paidUntil.Add(min(stretch(seen.Took, share), m.period))
	if err != nil {
		// The next pass will say so if it lasts. Until then, the last topology is the best there is.
		m.log.Debug("part of the topology cannot be read", "error", err)
		return seen, false
	}
	m.news.lookAgain(wanted.unbound(topology))
	if !m.revise(topology) {
		return seen, false
	}
	m.topology, seen.Topology, seen.Period = topology, topology, m.period+topologyTick
	return seen, true
}

// reread returns a copy of the topology in which what is wanted is fresh,
// reading it piece by piece or all at once, whichever is cheaper.
func (m *mapper) reread(ctx context.Context, wanted wanted) (*model.Topology, error) {
	topology := *m.topology
	affordable := int(m.wiringCost / max(m.singleCost, time.Microsecond))
	if wanted.requests() <= affordable {
		start, p := time.Now(), newPatch(m.api, &topology, m.counted, 2*affordable)
		complete, err := p.apply(ctx, wanted)
		if err != nil {
			return nil, err
		}
		m.singleCost = time.Since(start) / time.Duration(p.requests)
		if complete {
			return &topology, nil
		}
	} else {
		// The guess shrinks until pieces are tried again, so that one slow reply does not rule them out for good.
		m.singleCost -= m.singleCost / 8
	}
	return &topology, m.readWiring(ctx, &topology)
}
