package collector

import (
	"context"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	camqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/model"
)

// mostTapChecks is how many requests a second all taps together spend on checking their queues.
const mostTapChecks = 10

// runTaps places and removes taps as the plan changes.
func (c *Collector) runTaps(ctx context.Context, emit func(model.Observation)) {
	var working sync.WaitGroup
	defer working.Wait()
	taps, lines := map[model.QueueID]*tap{}, map[string]*tapLine{}
	checks := rate.NewLimiter(mostTapChecks, mostTapChecks)
	c.tapsPlanned.raise()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.tapsPlanned:
		}
		planned, plannedLines := map[model.QueueID]*tap{}, map[string]*tapLine{}
		for _, plan := range c.plan.Load().Taps {
			vhost := plan.Queue.Vhost
			if lines[vhost] == nil {
				lines[vhost] = &tapLine{dialer: c.dialer, vhost: vhost}
			}
			plannedLines[vhost] = lines[vhost]
			old := taps[plan.Queue]
			delete(taps, plan.Queue)
			switch {
			case planned[plan.Queue] != nil:
			case old != nil && slices.EqualFunc(old.plan.Bindings, plan.Bindings, sameBinding):
				planned[plan.Queue] = old
			default:
				t := &tap{Collector: c, plan: plan, line: lines[vhost], checks: checks, emit: emit, done: make(chan struct{})}
				planned[plan.Queue] = t
				t.start(ctx, &working, old)
			}
		}
		for _, unplanned := range taps {
			unplanned.stop()
		}
		taps, lines = planned, plannedLines
	}
}

// tapLine is the connection that a vhost's taps share. It is open while any of them uses it.
type tapLine struct {
	dialer *camqp.Dialer
	vhost  string

	mu         sync.Mutex
	users      int
	connection *amqp.Connection
	// err is the last failure to connect, which stands for a moment, so that many taps do not each try.
	err    error
	failed time.Time
}

func (l *tapLine) join() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
}

func (l *tapLine) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	if l.users == 0 {
		camqp.Close(l.connection, goodbye)
	}
}

func (l *tapLine) connect(ctx context.Context) (*amqp.Connection, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if (l.connection == nil || l.connection.IsClosed()) && time.Since(l.failed) > firstRest {
		l.connection, l.err = l.dialer.Dial(ctx, l.vhost, "taps")
		if l.err != nil && ctx.Err() == nil {
			l.failed = time.Now()
		}
	}
	return l.connection, l.err
}
