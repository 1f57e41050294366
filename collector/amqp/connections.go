package amqp

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// connections holds one connection for each vhost that has probes, or that has taps.
type connections struct {
	dialer *dialer
	log    *slog.Logger
	// purpose is "probes" or "taps", and backoff is the least time between two attempts to connect.
	purpose string
	backoff retry.Backoff
	byVhost map[string]*connection
	closing sync.WaitGroup
}

// connection is opened on first use, and again after it is lost, until its context ends.
type connection struct {
	*connections
	ctx   context.Context
	stop  context.CancelFunc
	vhost string

	mu      sync.Mutex
	current *amqp091.Connection
	// err is the last failure to connect. It is reused until notBefore, so that many users do not each try.
	err       error
	attempts  int
	notBefore time.Time
}

// keepFor keeps connections for the vhosts of these queues, and closes the others. It does not block.
func (all *connections) keepFor(ctx context.Context, queues []model.QueueID) {
	old := all.byVhost
	all.byVhost = map[string]*connection{}
	for _, id := range queues {
		c := cmp.Or(all.byVhost[id.Vhost], old[id.Vhost])
		if c == nil {
			c = &connection{connections: all, vhost: id.Vhost}
			c.ctx, c.stop = context.WithCancel(ctx)
			all.closing.Go(c.closeWhenStopped)
		}
		all.byVhost[id.Vhost] = c
		delete(old, id.Vhost)
	}
	for _, unused := range old {
		unused.stop()
	}
}

func (c *connection) closeWhenStopped() {
	<-c.ctx.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	Close(c.current, closeTimeout)
}

// open returns the connection, which can be a closed one during the back-off.
func (c *connection) open() (*amqp091.Connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && !c.current.IsClosed() || time.Now().Before(c.notBefore) {
		return c.current, c.err
	}
	if time.Since(c.notBefore) > c.backoff.Max {
		c.attempts = 0
	}
	failedBefore := c.err != nil
	c.current, c.err = c.dialer.dial(c.ctx, c.vhost, c.purpose)
	c.attempts++
	c.notBefore = time.Now().Add(c.backoff.Delay(c.attempts))
	if c.err != nil && !failedBefore && c.ctx.Err() == nil {
		c.log.Warn(c.purpose+" cannot connect, so only the sweep is used", "vhost", c.vhost, "error", c.err)
	}
	return c.current, c.err
}
