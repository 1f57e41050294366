package drill

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/topology"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// quiet is how long nothing must happen before a missing message counts as lost.
	quiet  = 5 * time.Second
	glance = 50 * time.Millisecond
)

// stage is one scenario's queues and counts.
type stage struct {
	*run
	scenario
	work, dead, unrouted string

	// control is for the scenario's goroutine, and also publishes. Consumers have their own connections.
	control *broker.Control
	result  Result

	mu sync.Mutex
	// receipts counts, by ID, how often a message was worked on or found in a queue of failures.
	receipts map[string]int
	// events counts every delivery, to tell when things have gone quiet.
	events int
}

func newStage(r *run, s scenario) *stage {
	return &stage{
		run: r, scenario: s, receipts: map[string]int{}, result: Result{Name: s.name},
		work:     topology.DrillQueue(r.id, s.name, r.Owner),
		dead:     topology.DrillQueue(r.id, s.name+".dlq", r.Owner),
		unrouted: topology.DrillQueue(r.id, s.name+"."+topology.DrillUnrouted, r.Owner),
	}
}

func (s *stage) exchange(part string) string {
	return model.DrillPrefix + s.id + "." + s.name + "." + part
}

func (s *stage) catches() bool { return s.shape.alternate && s.name == badKeyName }

// play runs the scenario and judges it.
func (s *stage) play(ctx context.Context) Result {
	limit := s.Wait + workTime
	if s.name == restartName {
		limit += restartTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var err error
	if s.control, err = connect(ctx, s.site, s.Vhost); err == nil {
		err = s.act(ctx, s)
	}
	s.count(err == nil)
	s.judge(err)
	if ctx.Err() == nil {
		s.say("%s: %s", s.name, s.result.verdict())
	}
	return s.result
}

// batch is how many messages to send at once: no more than the work queue may hold.
func (s *stage) batch() int {
	n := int64(s.Messages)
	if p := s.site.Inventory.Profile(model.QueueID{Vhost: s.Vhost, Name: s.work}); p != nil {
		n = min(n, p.Effective.MaxLength.Or(n))
	}
	return int(max(n, 1))
}

// publish sends n persistent messages with confirms. They are mandatory only if the contract promises so.
func (s *stage) publish(key string, n int) error {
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
		id := strconv.Itoa(s.result.Sent + i)
		message := amqp.Publishing{MessageId: id, AppId: "thumper drill", DeliveryMode: amqp.Persistent, Body: []byte("drill " + id)}
		confirms[i], err = ch.PublishWithDeferredConfirm(s.exchange("in"), key, s.shape.contract.Publish == model.PublishConfirmed, false, message)
		if err != nil {
			return err
		}
	}
	s.result.Sent += n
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

// consume calls handle for each delivery, on a connection that it returns.
func (s *stage) consume(ctx context.Context, queue string, autoAck bool, handle func(amqp.Delivery)) (*amqp.Connection, error) {
	control, err := connect(ctx, s.site, s.Vhost)
	if err != nil {
		return nil, err
	}
	var deliveries <-chan amqp.Delivery
	err = control.Do(func(ch *amqp.Channel) error {
		if err := ch.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err = ch.Consume(queue, "", autoAck, false, false, false, nil)
		return err
	})
	if err != nil {
		broker.Hangup(control.Conn, time.Second)
		return nil, err
	}
	go func() {
		for d := range deliveries {
			handle(d)
			s.mu.Lock()
			s.events++
			s.mu.Unlock()
		}
	}()
	return control.Conn, nil
}

func (s *stage) receive(d amqp.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts[d.MessageId]++
}

// finish is a healthy consumer. An ack that fails shows as a duplicate.
func (s *stage) finish(d amqp.Delivery) {
	_ = d.Ack(false)
	s.receive(d)
}

func (s *stage) progress() (received, events int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.receipts), s.events
}

// until waits for done, and reports false if things go quiet first.
func (s *stage) until(ctx context.Context, done func() (bool, error)) (bool, error) {
	for last, since := -1, time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return ok, err
		}
		if _, events := s.progress(); events != last {
			last, since = events, time.Now()
		}
		if time.Since(since) > quiet {
			return false, nil
		}
		if err := retry.Sleep(ctx, glance); err != nil {
			return false, err
		}
	}
}

// holds waits until a queue has n messages ready, and reports whether it has any.
func (s *stage) holds(ctx context.Context, queue string, n int) (some bool, err error) {
	_, err = s.until(ctx, func() (bool, error) {
		now, err := s.control.LiveCounts(queue)
		some = now.Messages > 0
		return now.Messages >= n, err
	})
	return some, err
}

// gather consumes the queues and those of failures, until every message is accounted for or nothing more comes.
func (s *stage) gather(ctx context.Context, queues ...string) error {
	if s.shape.broken == "" {
		queues = append(queues, s.dead)
	}
	if s.catches() {
		queues = append(queues, s.unrouted)
	}
	for _, queue := range queues {
		_, err := s.consume(ctx, queue, false, s.finish)
		if err != nil && !broker.Refused(err, amqp.NotFound) { // a transient queue does not outlive a restart
			return err
		}
	}
	_, err := s.until(ctx, func() (bool, error) {
		if received, _ := s.progress(); received+s.result.Returned < s.result.Sent {
			return false, nil
		}
		for _, queue := range queues { // duplicates come last
			if now, _ := s.control.LiveCounts(queue); now.Messages > 0 {
				return false, nil
			}
		}
		return true, retry.Sleep(ctx, 2*glance)
	})
	return err
}

// count fills in the result. After an error, what is missing was never looked for.
func (s *stage) count(complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.result
	r.Received = len(s.receipts)
	for _, times := range s.receipts {
		r.Duplicated += times - 1
	}
	missing := max(r.Sent-r.Received-r.Returned, 0)
	switch {
	case !complete:
	case s.rejects && s.shape.broken != "" && s.shape.work.DeadLetterStrategy == "at-least-once":
		r.Held = missing
	default:
		r.Lost = missing
	}
}

func (s *stage) judge(err error) {
	r := &s.result
	switch cause, accepted := s.loss(s); {
	case err != nil:
		r.Problems = append(r.Problems, s.explain(err).Error())
	case r.Held > 0:
		r.Problems = append(r.Problems, fmt.Sprintf("the broker holds %s that reach no queue: %s", display.Plural(int64(r.Held), "dead letter"), cause))
	case r.Lost > 0 && accepted != "":
		r.Notes = append(r.Notes, fmt.Sprintf("lost %s, which the contract accepts (%s): %s", display.Plural(int64(r.Lost), "message"), accepted, cause))
	case r.Lost > 0:
		r.Problems = append(r.Problems, fmt.Sprintf("lost %s: %s", display.Plural(int64(r.Lost), "message"), cause))
	}
	r.Passed = len(r.Problems) == 0
}
