package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

const (
	// tapCheckPeriod is how often a tap checks that its dead-letter queue is still bound.
	tapCheckPeriod = time.Second
	// maxUnchecked is how long a tap stays while that cannot be checked.
	maxUnchecked = 30 * time.Second
	// A tap's name has a prefix, part of its queue's name and a random suffix, within AMQP's 255 bytes.
	maxTapLabelBytes, tapSuffixBytes = 200, 10
)

// TapArguments bound a tap, which fills only while Thumper is not reading. On a classic queue the last
// two override any policy and operator policy. No policy can therefore make a tap refuse a publish,
// or dead-letter the copies that it drops: they go to an exchange that does not exist.
var TapArguments = amqp091.Table{
	"x-queue-type":           "classic",
	"x-max-length":           int32(50_000),
	"x-max-length-bytes":     int32(32 << 20),
	"x-overflow":             "drop-head",
	"x-dead-letter-exchange": model.TapPrefix + "nowhere",
}

var (
	errTapLost = problem.New("Thumper will place it again", "the tap was deleted or lost its connection")
	errUnbound = problem.New("Declare and bind the dead-letter queue again",
		"the dead-letter queue or one of its bindings is gone, and a tap would hide that")
)

// tap is Thumper's own queue with the bindings of one dead-letter queue. It gets a copy of each dead letter.
type tap struct {
	*Watcher
	model.TapPlan
	connection *connection
	checks     *rate.Limiter
	counter    *deathCounter

	stop context.CancelFunc
	done chan struct{}
}

// run keeps the tap in place until ctx ends. It first waits for the end of
// the tap that it replaces, if any, because two taps would count each message twice.
func (t *tap) run(ctx context.Context, previous *tap, emit func(model.Observation)) {
	defer close(t.done)
	t.counter = newDeathCounter(t.Queue)
	if previous != nil {
		<-previous.done
		t.counter = previous.counter
	}
	var emitting sync.WaitGroup
	defer emitting.Wait()
	emitting.Go(func() { t.counter.emitReadings(ctx, t.cluster.Interval, emit) })
	for failures := 1; ctx.Err() == nil; failures++ {
		start := time.Now()
		err := t.consume(ctx)
		if ctx.Err() == nil {
			t.counter.setProblem(problem.From(err))
		}
		if time.Since(start) > failureBackoff.Max {
			failures = 1
		}
		_ = retry.Sleep(ctx, failureBackoff.Delay(failures))
	}
}

// consume places the tap, counts dead letters until the tap must be removed, and returns the reason.
func (t *tap) consume(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	connection, err := t.connection.open()
	if err != nil {
		return err
	}
	var channel *amqp091.Channel
	var deliveries <-chan amqp091.Delivery
	t.withTimeout(ctx, connection, func() {
		if channel, err = connection.Channel(); err == nil {
			deliveries, err = t.place(channel)
		}
	})
	watching, lost := context.WithCancel(ctx)
	defer lost()
	var counting sync.WaitGroup
	defer counting.Wait()
	if deliveries != nil {
		// This runs after a refused binding too, because the library keeps deliveries until they are taken.
		counting.Go(func() {
			defer lost()
			for delivery := range deliveries {
				t.counter.add(delivery.MessageId, delivery.Headers)
			}
		})
	}
	if channel != nil {
		// The queue is auto-delete, so it is deleted with its channel.
		defer t.withTimeout(ctx, connection, func() { _ = channel.Close() })
	}
	if err != nil {
		return t.explain(err)
	}
	t.counter.setProblem(nil)
	return t.watch(watching)
}

// withTimeout runs a call to the broker, which can be cancelled only by closing its connection.
// It does that closeTimeout after the cluster's timeout has passed or ctx has ended.
func (t *tap) withTimeout(ctx context.Context, connection *amqp091.Connection, call func()) {
	ctx, cancel := context.WithTimeout(ctx, t.cluster.Timeout)
	defer cancel()
	calling, returned := context.WithCancel(context.Background())
	defer returned()
	context.AfterFunc(ctx, func() {
		if retry.Sleep(calling, closeTimeout) == nil {
			Close(connection, closeTimeout)
		}
	})
	call()
}

// place consumes before it binds, so that the queue is deleted at once if a binding is refused.
func (t *tap) place(channel *amqp091.Channel) (<-chan amqp091.Delivery, error) {
	label := strings.ToValidUTF8(t.Queue.Name[:min(len(t.Queue.Name), maxTapLabelBytes)], "")
	name := model.TapPrefix + label + "." + strings.ToLower(rand.Text()[:tapSuffixBytes])
	if _, err := channel.QueueDeclare(name, false, true, true, false, TapArguments); err != nil {
		return nil, err
	}
	deliveries, err := channel.Consume(name, "thumper-tap", true, true, false, false, nil)
	for _, b := range t.Bindings {
		if err == nil {
			err = channel.QueueBind(name, b.RoutingKey, b.Source, false, toTable(b.Arguments))
		}
	}
	return deliveries, err
}

// watch returns when ctx ends or the tap must be removed. To the broker a tap
// is a route, so a tap without its dead-letter queue would hide that dead letters are lost.
func (t *tap) watch(ctx context.Context) error {
	checked := time.Now()
	for retry.Sleep(ctx, tapCheckPeriod) == nil {
		err := t.check(ctx)
		if err == nil {
			checked = time.Now()
		} else if ctx.Err() == nil && (errors.Is(err, errUnbound) || time.Since(checked) > maxUnchecked) {
			return err
		}
	}
	return errTapLost
}

// check fails unless the dead-letter queue has every binding that the tap copies.
func (t *tap) check(ctx context.Context) error {
	if err := t.checks.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxUnchecked)
	defer cancel()
	current, err := t.bindings(ctx, t.Queue)
	if err != nil {
		return err
	}
	for _, planned := range t.Bindings {
		if !slices.ContainsFunc(current, func(b model.Binding) bool { return topology.CompareBindings(b, planned) == 0 }) {
			return errUnbound
		}
	}
	return nil
}

func (t *tap) explain(err error) *model.Problem {
	if !Refused(err, amqp091.AccessRefused) {
		return problem.New("Read the broker's log; Thumper will try again",
			"the broker did not place the tap: %s", problem.Quote(err.Error()))
	}
	if t.cluster.UsesToken() {
		return t.missingScopes()
	}
	// One command covers every tap of the vhost.
	user, vhost, own := t.cluster.Username, t.Queue.Vhost, "^"+regexp.QuoteMeta(model.TapPrefix)
	var exchanges []string
	for _, plan := range t.Plan().Taps {
		for _, b := range plan.Bindings {
			if b.Vhost == vhost {
				exchanges = append(exchanges, b.Source)
			}
		}
	}
	add := rabbitmqctl.Permissions{Configure: own, Write: own, Read: own + "|" + rabbitmqctl.ExactNames(exchanges)}
	return problem.New("Run: "+rabbitmqctl.Grant(user, vhost, add),
		"user %q may not place a tap in vhost %q", user, vhost)
}
