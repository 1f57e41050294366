package collector

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	camqp "github.com/thumper/thumper/collector/amqp"
	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// tapCheck is how often a tap checks that its dead-letter queue is still bound.
	tapCheck = time.Second
	// longestUnchecked is how long a tap stays while that cannot be checked.
	longestUnchecked = 30 * time.Second
)

// tapArguments bound a tap, which fills only while Thumper is not reading. On a
// classic queue the last two beat any policy and operator policy, so none can
// make a tap refuse a publish, or dead-letter the copies that it drops: they go
// to an exchange that does not exist.
var tapArguments = amqp.Table{
	"x-queue-type":           "classic",
	"x-max-length":           int32(50_000),
	"x-max-length-bytes":     int32(32 << 20),
	"x-overflow":             "drop-head",
	"x-dead-letter-exchange": model.TapPrefix + "nowhere",
}

// tap is Thumper's own queue beside one dead-letter queue, which gets a copy of each dead letter.
type tap struct {
	*Collector
	plan   model.TapPlan
	line   *tapLine
	checks *rate.Limiter
	emit   func(model.Observation)
	tally  *tally

	stop context.CancelFunc
	done chan struct{}
}

// start runs the tap in place of old, which may be nil. The two never overlap, which would count twice.
func (t *tap) start(ctx context.Context, working *sync.WaitGroup, old *tap) {
	ctx, t.stop = context.WithCancel(ctx)
	t.tally = newTally(t.plan.Queue)
	if old != nil {
		t.tally = old.tally
		old.stop()
	}
	working.Go(func() {
		defer close(t.done)
		t.line.join()
		defer t.line.leave()
		if old != nil {
			<-old.done
		}
		var telling sync.WaitGroup
		defer telling.Wait()
		telling.Go(func() { t.tally.tell(ctx, t.cluster.Interval, t.emit) })
		for wait := firstRest; ctx.Err() == nil; wait = min(2*wait, longestRest) {
			start := time.Now()
			err := t.stand(ctx)
			if ctx.Err() == nil {
				t.tally.setProblem(prob.From(err))
			}
			if time.Since(start) > longestRest {
				wait = firstRest
			}
			_ = retry.Sleep(ctx, wait)
		}
	})
}

// stand places the tap, counts until it must go, and returns why.
func (t *tap) stand(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	connection, err := t.line.connect(ctx)
	if err != nil {
		return err
	}
	// A call to the broker cannot be called off, except by closing its connection.
	bounded := func(limit time.Duration, call func()) {
		defer time.AfterFunc(limit, func() { camqp.Close(connection, goodbye) }).Stop()
		call()
	}
	var channel *amqp.Channel
	var counting sync.WaitGroup
	gone := make(chan struct{})
	placing := context.AfterFunc(ctx, func() {
		select {
		case <-gone:
		case <-time.After(goodbye):
			camqp.Close(connection, goodbye)
		}
	})
	defer placing()
	defer close(gone)
	var letters <-chan amqp.Delivery
	bounded(t.cluster.Timeout, func() {
		if channel, err = connection.Channel(); err == nil {
			letters, err = t.place(channel)
		}
	})
	defer counting.Wait()
	if channel != nil {
		// The queue is auto-delete, so it goes with its channel.
		defer bounded(t.cluster.Timeout, func() { _ = channel.Close() })
	}
	if err != nil {
		return t.explain(err)
	}
	t.tally.setProblem(nil)
	watching, lost := context.WithCancel(ctx)
	defer lost()
	counting.Go(func() {
		defer lost()
		for letter := range letters {
			t.tally.add(letter.MessageId, letter.Headers)
		}
	})
	return t.watch(watching)
}

// place consumes before it binds, so that the queue is gone at once if a binding is refused.
func (t *tap) place(channel *amqp.Channel) (<-chan amqp.Delivery, error) {
	const longestName = 200 // AMQP allows 255 bytes.
	label := strings.ToValidUTF8(t.plan.Queue.Name[:min(len(t.plan.Queue.Name), longestName)], "")
	name := model.TapPrefix + label + "." + strings.ToLower(rand.Text()[:10])
	if _, err := channel.QueueDeclare(name, false, true, true, false, tapArguments); err != nil {
		return nil, err
	}
	letters, err := channel.Consume(name, "thumper-tap", true, true, false, false, nil)
	if err != nil {
		return nil, err
	}
	for _, b := range t.plan.Bindings {
		if err := channel.QueueBind(name, b.RoutingKey, b.Source, false, amqpTable(b.Arguments)); err != nil {
			// The library keeps deliveries for a consumer until they are taken.
			go func() {
				for range letters {
				}
			}()
			return nil, err
		}
	}
	return letters, nil
}

// watch returns once the tap is lost, or may no longer stand. A tap is a route:
// left alone, it would hide from the broker that dead letters have nowhere to go.
func (t *tap) watch(ctx context.Context) error {
	for checked := time.Now(); ; {
		_ = retry.Sleep(ctx, tapCheck)
		err := t.check(ctx)
		switch {
		case ctx.Err() != nil:
			return &model.Problem{Reason: "the tap was deleted or lost its connection", Fix: "Thumper will place it again"}
		case err == nil:
			checked = time.Now()
		case err == errUnbound, time.Since(checked) > longestUnchecked: //nolint:errorlint // It is never wrapped.
			return err
		}
	}
}

var errUnbound = &model.Problem{
	Reason: "the dead-letter queue or one of its bindings is gone, and a tap would hide that",
	Fix:    "Declare and bind the dead-letter queue again",
}

// check fails unless the dead-letter queue has every binding that the tap copies.
func (t *tap) check(ctx context.Context) error {
	if err := t.checks.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longestUnchecked)
	defer cancel()
	queue := t.plan.Queue
	bindings, err := t.api.bindings(ctx, request{path: route("queues", queue.Vhost, queue.Name, "bindings"), optional: true})
	switch {
	case forbidden(err):
		return hiddenVhost(t.cluster.Username, queue.Vhost)
	case absent(err) && strings.Contains(queue.Vhost+queue.Name, "/"):
		return mangledPath(queue.Vhost)
	case err != nil && !absent(err):
		return err
	}
	for _, planned := range t.plan.Bindings {
		if !slices.ContainsFunc(bindings, func(b model.Binding) bool { return sameBinding(b, planned) }) {
			return errUnbound
		}
	}
	return nil
}

func (t *tap) explain(err error) *model.Problem {
	if !camqp.Refused(err, 403) {
		return &model.Problem{Reason: "the broker did not place the tap: " + prob.Quote(err.Error()), Fix: "Read the broker's log; Thumper will try again"}
	}
	// The command replaces the user's permissions, so it must cover every tap of the vhost.
	own := regexp.QuoteMeta(model.TapPrefix)
	var sources []string
	for _, plan := range t.Collector.plan.Load().Taps {
		for _, b := range plan.Bindings {
			if b.Vhost == t.plan.Queue.Vhost {
				sources = append(sources, regexp.QuoteMeta(b.Source))
			}
		}
	}
	slices.Sort(sources)
	read := fmt.Sprintf("^(%s.*|%s)$", own, strings.Join(slices.Compact(sources), "|"))
	return &model.Problem{
		Reason: fmt.Sprintf("user %q may not place a tap in vhost %q", t.cluster.Username, t.plan.Queue.Vhost),
		Fix:    "Run: " + prob.Grant(t.cluster.Username, t.plan.Queue.Vhost, "^"+own, "^"+own, read),
	}
}

// amqpTable turns a binding's arguments back into what the broker was given, for headers exchanges.
func amqpTable(table model.Table) amqp.Table {
	converted := amqp.Table{}
	for key, raw := range table {
		in := json.NewDecoder(bytes.NewReader(raw))
		in.UseNumber()
		var value any
		_ = in.Decode(&value) // It has just come from JSON.
		converted[key] = amqpValue(value)
	}
	return converted
}

func amqpValue(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, _ := value.Float64()
		return fraction
	case []any:
		for i := range value {
			value[i] = amqpValue(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = amqpValue(value[key])
		}
		return amqp.Table(value)
	}
	return value
}
