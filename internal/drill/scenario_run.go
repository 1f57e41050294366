package drill

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
)

const (
	// idleTimeout is how long there must be no delivery before a missing message counts as lost.
	idleTimeout   = 5 * time.Second
	checkInterval = 50 * time.Millisecond
	// settleTime lets consumers handle the last deliveries after the queues are empty.
	settleTime = 100 * time.Millisecond
)

// scenarioRun holds one scenario's queues and counts.
type scenarioRun struct {
	*run
	scenario
	// setup is the run's, unless the scenario needs its own.
	setup               setup
	work, dlq, unrouted string

	// control is used only by the scenario's goroutine, also to publish. Consumers have their own connections.
	control *broker.Control
	result  Result

	mu sync.Mutex
	// deliveryCounts counts, by message ID, how often a message was processed or found in a failure queue.
	deliveryCounts map[string]int
	// handled counts every delivery, to detect when the scenario is idle.
	handled atomic.Int64
}

func newScenarioRun(r *run, s scenario) *scenarioRun {
	setup := r.setup
	if s.name == lossName {
		setup = setup.withoutDeadLetterPath()
	}
	unrouted := topology.DrillQueue(r.id, s.name+"."+topology.DrillUnrouted, r.Owner)
	if !setup.alternate {
		unrouted = model.DrillPrefix + r.id + "." + topology.DrillUnrouted // without an owner, serve does not watch it
	}
	return &scenarioRun{
		run: r, scenario: s, setup: setup, deliveryCounts: map[string]int{}, result: Result{Name: s.name},
		work:     topology.DrillQueue(r.id, s.name, r.Owner),
		dlq:      topology.DrillQueue(r.id, s.name+".dlq", r.Owner),
		unrouted: unrouted,
	}
}

func (s *scenarioRun) exchange(part string) string {
	return model.DrillPrefix + s.id + "." + s.name + "." + part
}

func (s *scenarioRun) hasAlternate() bool { return s.setup.alternate && s.name == badKeyName }

// execute runs the scenario and judges it.
func (s *scenarioRun) execute(ctx context.Context) Result {
	limit := s.Wait + workTimeout
	if s.name == restartName {
		limit += restartTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var err error
	if s.control, err = connect(ctx, s.view, s.Vhost); err == nil {
		err = s.steps(ctx, s)
	}
	s.judge(err)
	if ctx.Err() == nil {
		s.logf("%s: %s", s.name, s.result.status())
	}
	return s.result
}

// batchSize is how many messages to send at once. It is no more than the work queue may hold.
func (s *scenarioRun) batchSize() int {
	n := int64(s.Messages)
	if p := s.view.Inventory.Profile(model.QueueID{Vhost: s.Vhost, Name: s.work}); p != nil {
		n = min(n, p.Effective.MaxLength.Or(n))
	}
	return int(max(n, 1))
}

// mandatory reports whether publishers ask for returns, as they do if the contract promises confirms.
func (s *scenarioRun) mandatory() bool { return s.setup.contract.Publish == model.PublishConfirmed }

// publish sends n messages with confirms.
func (s *scenarioRun) publish(key string, n int) error {
	ch, err := s.control.Conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	returns := ch.NotifyReturn(make(chan amqp.Return, n))
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirms := make([]*amqp.DeferredConfirmation, n)
	for i := range confirms {
		id := strconv.Itoa(i)
		confirms[i], err = ch.PublishWithDeferredConfirm(s.exchange("in"), key, s.mandatory(), false, amqp.Publishing{
			MessageId: id, AppId: "thumper drill", DeliveryMode: s.deliveryMode(), Body: []byte("drill " + id),
		})
		if err != nil {
			return err
		}
	}
	s.result.Sent = n
	for _, confirm := range confirms {
		if !confirm.Wait() {
			s.result.Returned++
		}
	}
	s.result.Returned += len(returns)
	if ch.IsClosed() {
		return errors.New("the broker closed the channel while the drill was publishing")
	}
	return nil
}

// consume calls handle for each delivery, on a new connection that closes when ctx ends.
func (s *scenarioRun) consume(
	ctx context.Context, queue string, autoAck bool, handle func(amqp.Delivery),
) (*amqp.Connection, error) {
	control, err := connect(ctx, s.view, s.Vhost)
	if err != nil {
		return nil, err
	}
	ch, err := control.Conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queue, "", autoAck, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	go func() {
		for d := range deliveries {
			handle(d)
			s.handled.Add(1)
		}
	}()
	return control.Conn, nil
}

func (s *scenarioRun) record(d amqp.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveryCounts[d.MessageId]++
}

// ack acts as a healthy consumer. An ack that fails shows as a duplicate.
func (s *scenarioRun) ack(d amqp.Delivery) {
	_ = d.Ack(false)
	s.record(d)
}

func (s *scenarioRun) received() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.deliveryCounts)
}

// waitUntil waits until done returns true or an error, or the scenario is idle.
func (s *scenarioRun) waitUntil(ctx context.Context, done func() (bool, error)) error {
	for last, since := int64(-1), time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if handled := s.handled.Load(); handled != last {
			last, since = handled, time.Now()
		}
		if time.Since(since) > idleTimeout {
			return nil
		}
		if err := retry.Sleep(ctx, checkInterval); err != nil {
			return err
		}
	}
}

// drain consumes the given queues and the failure queues, until every message is counted or the scenario is idle.
func (s *scenarioRun) drain(ctx context.Context, queues ...string) error {
	if s.setup.brokenReason == "" {
		queues = append(queues, s.dlq)
	}
	if s.hasAlternate() {
		queues = append(queues, s.unrouted)
	}
	for _, queue := range queues {
		_, err := s.consume(ctx, queue, false, s.ack)
		if err != nil && !brokeramqp.Refused(err, amqp.NotFound) { // a transient queue does not survive a restart
			return err
		}
	}
	return s.waitUntil(ctx, func() (bool, error) {
		if s.received()+s.result.Returned < s.result.Sent {
			return false, nil
		}
		for _, queue := range queues { // duplicates come last
			if now, _ := s.control.LiveCounts(queue); now.Messages > 0 {
				return false, nil
			}
		}
		return true, retry.Sleep(ctx, settleTime)
	})
}

// judge fills in the result. After an error, missing messages are not counted, because the queues were not drained.
func (s *scenarioRun) judge(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.result
	r.Received = len(s.deliveryCounts)
	for _, times := range s.deliveryCounts {
		r.Duplicated += times - 1
	}
	missing := max(r.Sent-r.Received-r.Returned, 0)
	lost := "lost " + display.Plural(int64(missing), "message")
	loss := s.explainLoss(&s.setup)
	switch {
	case err != nil:
		r.addProblem("%v", s.addPermissionHint(err))
	case missing == 0:
	case s.name == lossName:
		r.Lost = missing
		r.Notes = append(r.Notes, lost+" on purpose")
	case s.rejects && s.setup.brokenReason != "" && s.setup.work.DeadLetterStrategy == topology.AtLeastOnce:
		r.Held = missing
		r.addProblem("the broker holds %s that reach no queue: %s", display.Plural(int64(missing), "dead letter"), loss.cause)
	case loss.accepted:
		r.Lost = missing
		r.Notes = append(r.Notes, fmt.Sprintf("%s, which the contract accepts (%s): %s", lost, loss.setting, loss.cause))
	default:
		r.Lost = missing
		r.addProblem("%s: %s", lost, loss.cause)
	}
	r.Passed = len(r.Problems) == 0
}
