package management

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// optionalWait is how long a sweep waits for a request that it can do without.
	optionalWait = 2 * time.Second
	// optionalTimeout is how long such a request may be open before that is a problem.
	// It allows for the 5 s that a node waits for a lost node.
	optionalTimeout = 8 * time.Second
)

// optional is a request that runs beside the sweeps. They use its last answer. It belongs to Sweep.
type optional[T any] struct {
	path string
	// value is the last answer, if answered is set. err is from the last request, and slow means that it was late.
	value          T
	answered, slow bool
	err            error
	// open delivers the result of the request that began at started. It is nil if none is open.
	open    chan optionalResult[T]
	started time.Time
}

type optionalResult[T any] struct {
	value T
	err   error
	slow  bool
}

// refresh starts a request unless one is open. It waits a short time for it, unless the last one was slow.
func (o *optional[T]) refresh(ctx context.Context, read func(context.Context) (T, error)) {
	o.wait(0)
	if o.open != nil {
		return
	}
	open, started := make(chan optionalResult[T], 1), time.Now()
	o.open, o.started = open, started
	go func() {
		value, err := read(ctx)
		open <- optionalResult[T]{value, err, time.Since(started) > optionalWait}
	}()
	if !o.slow {
		o.wait(optionalWait)
	}
}

// wait takes the result of the open request, if that comes within limit.
func (o *optional[T]) wait(limit time.Duration) {
	if o.open == nil {
		return
	}
	if len(o.open) > 0 {
		o.take(<-o.open)
		return
	}
	select {
	case result := <-o.open:
		o.take(result)
	case <-time.After(limit):
	}
}

func (o *optional[T]) take(result optionalResult[T]) {
	o.open, o.err, o.slow = nil, result.err, result.slow
	if o.err == nil {
		o.value, o.answered = result.value, true
	}
}

// require waits for the first answer, and fails without one.
func (o *optional[T]) require() error {
	if !o.answered && o.open != nil {
		o.take(<-o.open)
	}
	if !o.answered {
		return o.err
	}
	return nil
}

// latest returns the last answer, and the reason if that is out of date.
func (o *optional[T]) latest() (T, *model.Problem) {
	o.wait(0)
	if o.err == nil && o.open != nil && time.Since(o.started) >= optionalTimeout {
		return o.value, problem.New("Check the node's load, and any proxy in front of it",
			"/api/%s did not answer within %s", o.path, display.Duration(optionalTimeout))
	}
	return o.value, problem.From(o.err)
}

// optionalRequests are all that a sweep reads before the queues.
type optionalRequests struct {
	overview optional[Overview]
	vhosts   optional[[]model.Vhost]
	nodes    optional[[]model.Node]
	logins   optional[map[string]model.Logins]
	// streamConsumers is read after the queues, and only if a stream may have a lag.
	streamConsumers optional[[]streamConsumerEntry]
}

// refreshOptional fails only if the broker refuses the user or is LavinMQ, if all the requests fail, or if the
// overview or the vhosts have never been read. Without the vhosts, a hidden vhost would look like a deleted one.
func (c *Client) refreshOptional(ctx context.Context) error {
	overview, vhosts, nodes := &c.optional.overview, &c.optional.vhosts, &c.optional.nodes
	overview.wait(0)
	if c.overviewDue() {
		overview.refresh(ctx, c.Overview)
	}
	if overview.require() != nil || errors.Is(overview.err, errLavinMQ) {
		return overview.err
	}
	if overview.open == nil && IsRefused(overview.err) {
		return overview.err
	}
	known := overview.value
	vhosts.refresh(ctx, func(ctx context.Context) ([]model.Vhost, error) { return c.vhosts(ctx, known) })
	if err := vhosts.require(); err != nil {
		return err
	}
	nodes.refresh(ctx, c.nodes)
	if !nodes.answered && nodes.err == nil {
		nodes.wait(optionalTimeout - time.Since(nodes.started))
	}
	// If none has ended, the whole broker is slow or its address must change. The queues would not come sooner.
	if overview.open != nil && vhosts.open != nil && nodes.open != nil {
		select {
		case result := <-overview.open:
			overview.take(result)
		case result := <-vhosts.open:
			vhosts.take(result)
		case result := <-nodes.open:
			nodes.take(result)
		}
		overview.wait(optionalWait)
		vhosts.wait(optionalWait)
		nodes.wait(optionalWait)
	}
	if overview.err != nil && vhosts.err != nil && nodes.err != nil {
		return overview.err
	}
	return nil
}

// overviewDue is true in every sweep, unless the plugin has the numbers and nothing has failed. The overview
// adds up all queues, so a large broker's is then read only as often as their declarations.
func (c *Client) overviewDue() bool {
	o, d := &c.optional, &c.declared
	failed := o.overview.err != nil || o.vhosts.err != nil || o.nodes.err != nil
	return failed || d.listedAt.IsZero() || d.outdated(o.overview.started, o.overview.value.Queues)
}

// useOptional puts the last answers in the snapshot. Numbers that are out of date become unknown.
func (s sweep) useOptional() {
	next := s.next
	overview, overviewProblem := s.optional.overview.latest()
	if next.Broker, next.OverviewProblem = overview.Broker, overviewProblem; overviewProblem != nil {
		next.Broker.Connections, next.Broker.ConnectionsOpened = model.Count{}, model.Count{}
		next.Broker.ChannelsClosed = model.Count{}
	}
	vhosts, vhostsProblem := s.optional.vhosts.latest()
	next.Vhosts, next.VhostsProblem = nil, vhostsProblem
	for _, vhost := range vhosts {
		if vhostsProblem != nil {
			vhost.Dropped, vhost.Returned, vhost.Delivered = model.Count{}, model.Count{}, model.Count{}
		}
		next.Vhosts = append(next.Vhosts, vhost)
	}
	if next.Nodes, next.NodesProblem = s.optional.nodes.latest(); next.NodesProblem != nil || len(next.Nodes) == 0 {
		next.Nodes, next.NodesProblem = nil, cmp.Or(next.NodesProblem, errNoNodes)
	}
}
