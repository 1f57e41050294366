package dlq

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/sleep"
	"github.com/thumper/thumper/model"
)

// Everything that a run declares is named ownPrefix + a hash of the queue's name + one of:
//
//	.lock          an exclusive queue, while the run lives
//	.via.RUN.N     a fanout exchange that leads to one queue
//	.cut.N         an exchange that counts cut-off runs (cuts.go)
//	.held          an exchange, until held messages are seen back (shortfall.go)
const ownPrefix = model.OwnPrefix + "dlq."

// Prefix starts the name of all that reading a queue declares.
func Prefix(queue string) string {
	hash := sha256.Sum256([]byte(queue))
	return fmt.Sprintf("%s%x", ownPrefix, hash[:8])
}

const (
	defaultPatience = 5 * time.Minute
	// grace is how long an interrupted run waits for the broker to answer.
	grace = 10 * time.Second
	// lockWait outlasts the broker's noticing that a killed run's connection has closed.
	lockWait = 10 * time.Second
	glance   = 50 * time.Millisecond
)

// Options apply to every command that reads a queue.
type Options struct {
	Filter Filter
	// Limit is the most messages to pick; 0 is all.
	Limit int
	// RiskLastDelivery reads on where earlier runs have used up the delivery limit.
	RiskLastDelivery bool
	// Patience is how long the broker may leave a request unanswered.
	Patience time.Duration
	// Progress, if set, is called after each round. Notice, if set, is told why nothing moves.
	Progress func(done, total int)
	Notice   func(string)
	// Rescue, if set, is given each message that a failure forces back on its last delivery.
	Rescue func(*Message)
}

// session is one run's connections. Publishing has its own, because during an
// alarm one publish blocks all else on its connection, acknowledgements too.
type session struct {
	*Queue
	Options
	control Control
	prefix  string
	run     string
	// cleared counts the leftovers of killed runs that were removed.
	cleared int

	writer  atomic.Pointer[amqp.Connection]
	outlets map[string]*outlet

	beats   chan struct{}
	ended   chan struct{}
	watcher sync.WaitGroup
	gaveUp  atomic.Pointer[error]
}

func (q *Queue) open(ctx context.Context, options Options) (*session, error) {
	conn, err := q.Dial(ctx, q.ID.Vhost, "dlq read")
	if err != nil {
		return nil, err
	}
	s := &session{
		Queue: q, Options: options, control: Control{Conn: conn}, run: NewRunID(),
		prefix: Prefix(q.ID.Name), outlets: map[string]*outlet{},
		beats: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	s.Patience = cmp.Or(s.Patience, defaultPatience)
	s.watcher.Go(func() { s.watch(ctx) })
	if err := s.lock(ctx); err != nil {
		return nil, s.close(err)
	}
	s.clearLeftovers()
	return s, nil
}

// lock keeps two runs off one queue, where each would see only a part.
func (s *session) lock(ctx context.Context) error {
	for deadline := time.Now().Add(lockWait); ; {
		err := s.control.Claim(s.prefix + ".lock")
		if !Refused(err, amqp.ResourceLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return s.refuse("another thumper dlq command is reading it",
				"Wait for that to end; the broker notices a broken connection within a minute", "")
		}
		if err := sleep.For(ctx, 4*glance); err != nil {
			return err
		}
	}
}

// clearLeftovers deletes the exchanges of runs that no longer hold their lock.
func (s *session) clearLeftovers() {
	for _, exchange := range s.Topology.Exchanges {
		prefix, _, temporary := strings.Cut(exchange.ID.Name, ".via.")
		if !temporary || exchange.ID.Vhost != s.ID.Vhost || !strings.HasPrefix(prefix, ownPrefix) {
			continue
		}
		if (prefix == s.prefix || s.control.Gone(prefix+".lock")) && s.control.DeleteExchange(exchange.ID.Name) == nil {
			s.cleared++
		}
	}
}

// watch puts a deadline on every call, which the AMQP client does not. It cuts
// the publishing connection first, so that the other can still tidy up.
func (s *session) watch(ctx context.Context) {
	patience, interrupted := s.Patience, ctx.Done()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		select {
		case <-s.ended:
			return
		case <-s.beats:
		case <-interrupted:
			patience, interrupted = min(patience, grace), nil
		case <-timer.C:
			first := s.gaveUp.CompareAndSwap(nil, new(fmt.Errorf("the broker did not answer for %s", model.Span(patience))))
			if writer := s.writer.Load(); first && writer != nil {
				Hangup(writer, 0)
			} else {
				Hangup(s.control.Conn, 0)
			}
			patience = grace
		}
		timer.Reset(patience)
	}
}

// beat tells watch that the run is getting on.
func (s *session) beat() {
	select {
	case s.beats <- struct{}{}:
	default:
	}
}

func (s *session) notice(text string) {
	if s.Notice != nil {
		s.Notice(text)
	}
}

func (s *session) progress(done, total int) {
	s.beat()
	if s.Progress != nil {
		s.Progress(done, total)
	}
}

// close removes what the run declared, and explains err, which ended it.
func (s *session) close(err error) error {
	s.beat()
	for _, o := range s.outlets {
		_ = s.control.DeleteExchange(o.exchange) // else the next run does
	}
	if writer := s.writer.Load(); writer != nil {
		Hangup(writer, time.Second)
	}
	Hangup(s.control.Conn, grace)
	close(s.ended)
	s.watcher.Wait()

	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	if gaveUp := s.gaveUp.Load(); gaveUp != nil {
		err = *gaveUp
	}
	switch {
	case Refused(err, amqp.AccessRefused):
		return fmt.Errorf("queue %q: %w\nUser %s needs configure, write and read on ^thumper\\., read on this queue, and write on each queue that gets a copy",
			s.ID.Name, err, s.Cluster.Username)
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	return fmt.Errorf("queue %q: %w. What was not confirmed elsewhere is still in the queue", s.ID.Name, err)
}
