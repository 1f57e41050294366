package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
)

// Everything that a run declares is named ownPrefix + a hash of the queue's name + one of:
//
//	.lock          an exclusive queue, while the run lives
//	.read.RUN      a queue that tells serve of the run, and others for what it moved (read_marker.go)
//	.confirmed.ID  a queue that says that a preview has been confirmed (preview.go)
//	.via.RUN.N     a fanout exchange that leads to one queue
//	.cut.N         an exchange that counts runs that ended abruptly (abrupt_ends.go)
//	.stuck         an exchange, while a message cannot be copied to the tail (stuck.go)
//	.held          an exchange, until held messages are seen back (incomplete.go)
const ownPrefix = topology.DLQToolPrefix

const (
	defaultTimeout = 5 * time.Minute
	// stopTimeout is how long an interrupted run waits for the broker to answer.
	stopTimeout = 10 * time.Second
	// lockWait is longer than the broker needs to notice that a killed run's connection has closed.
	lockWait     = 10 * time.Second
	pollInterval = 50 * time.Millisecond
)

// Options apply to every command that reads a queue.
type Options struct {
	Filter Filter
	// Owner, if set, hides the messages of other owners, and keeps a replay from their queues.
	Owner string
	// MakePreview gives a dry run a Preview. Confirms limits a run to one.
	MakePreview bool
	Confirms    *Preview
	// Limit is the most messages to pick; 0 is all.
	Limit int
	// RiskLastDelivery reads although earlier runs may have left a message on its last delivery.
	RiskLastDelivery bool
	// Timeout is how long the broker may leave a request unanswered.
	Timeout time.Duration
	// Progress, if set, is called after each batch. Notice, if set, gets warnings and the reasons for a wait.
	Progress func(done, total int)
	Notice   func(string)
	// IgnoreAge puts messages of all ages in one group of an inspection.
	IgnoreAge bool
	// Groups, if set, is called now and then with those that an inspection has found so far.
	Groups func([]*Group)
	// Rescue, if set, is given each message that may have to be requeued on its last delivery.
	Rescue func(*Message)
	// StateDir, if set, keeps the list of the messages that replays of files have sent.
	StateDir string
	// Space, if set, limits what a discard saves.
	Space *Space

	// action is the verb with its --to, for a preview.
	action string
}

// session is one run's connections. Publishing has its own, because during an
// alarm one publish blocks all else on its connection. Reading has its own,
// because it pauses while its memory is in use.
type session struct {
	*Queue
	Options
	control broker.Control
	prefix  string
	run     string
	start   time.Time
	// shared means that the run is limited to one owner, and the queue is also used by others.
	shared bool
	// ownerByName is set if the run is limited to one owner.
	ownerByName func(model.QueueID) string
	previewed
	// cleared counts the leftovers of killed runs that were removed.
	cleared int
	// readMarker is "" until the run has declared one.
	readMarker string

	reading, publishing atomic.Pointer[amqp091.Connection]
	socket              *wire.Socket
	publishers          map[string]*publisher

	activity chan struct{}
	ended    chan struct{}
	watcher  sync.WaitGroup
	timedOut atomic.Pointer[error]
}

func (q *Queue) open(ctx context.Context, options Options) (*session, error) {
	conn, err := q.Dial(ctx, q.ID.Vhost, "dlq control")
	if err != nil {
		return nil, err
	}
	s := &session{
		Queue: q, Options: options, control: broker.Control{Conn: conn}, run: broker.NewRunID(),
		prefix: topology.DLQPrefix(q.ID.Name), publishers: map[string]*publisher{},
		activity: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	s.Timeout, s.start = cmp.Or(s.Timeout, defaultTimeout), time.Now()
	if s.Owner != "" {
		s.shared, s.ownerByName = !slices.Equal(Owners(q.Inventory, q.Profile), []string{s.Owner}), q.OwnerByName()
	}
	s.watcher.Go(func() { s.enforceTimeout(ctx) })
	if err := s.lock(ctx); err != nil {
		return nil, s.close(err)
	}
	if err := s.startPreview(); err != nil {
		return nil, s.close(err)
	}
	s.clearLeftovers()
	return s, nil
}

// exchangePrefix starts the names of this run's temporary exchanges.
func (s *session) exchangePrefix() string { return s.prefix + ".via." + s.run }

// lock keeps two runs off one queue, where each would see only a part.
func (s *session) lock(ctx context.Context) error {
	for deadline := time.Now().Add(lockWait); ; {
		err := s.control.Lock(topology.DLQLock(s.ID.Name))
		if !amqp.Refused(err, amqp091.ResourceLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return &Refusal{
				Kind: QueueLocked, Action: fmt.Sprintf("read %q", s.ID.Name), Reason: "another thumper dlq command is reading it",
				Remedy: Remedy{Fix: "Wait for that to end; the broker notices a broken connection within a minute"},
			}
		}
		if err := retry.Sleep(ctx, 4*pollInterval); err != nil {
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
		if (prefix == s.prefix || s.control.IsGone(prefix+".lock")) && s.control.DeleteExchange(exchange.ID.Name) == nil {
			s.cleared++
		}
	}
}

// enforceTimeout puts a deadline on every call, which the AMQP client does not. It closes
// the publishing connection first, so that the other can still clean up.
func (s *session) enforceTimeout(ctx context.Context) {
	timeout, interrupted := s.Timeout, ctx.Done()
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for {
		select {
		case <-s.ended:
			return
		case <-s.activity:
		case <-interrupted:
			timeout, interrupted = min(timeout, stopTimeout), nil
		case <-timer.C:
			err := fmt.Errorf("the broker did not answer for %s", display.Duration(timeout))
			first := s.timedOut.CompareAndSwap(nil, &err)
			publishing := s.publishing.Load()
			amqp.Close(publishing, 0)
			if !first || publishing == nil {
				amqp.Close(s.reading.Load(), 0)
				amqp.Close(s.control.Conn, 0)
			}
			timeout = stopTimeout
		}
		timer.Reset(timeout)
	}
}

// resetTimeout records that the run is making progress.
func (s *session) resetTimeout() {
	select {
	case s.activity <- struct{}{}:
	default:
	}
}

func (s *session) notice(text string) {
	if s.Notice != nil {
		s.Notice(text)
	}
}

func (s *session) progress(done, total int) {
	s.resetTimeout()
	if s.Progress != nil {
		s.Progress(done, total)
	}
}

// close removes what the run declared, and explains err, which ended it.
func (s *session) close(err error) error {
	s.resetTimeout()
	for _, p := range s.publishers {
		_ = s.control.DeleteExchange(p.exchange) // else the next run does
	}
	amqp.Close(s.publishing.Load(), time.Second)
	amqp.Close(s.reading.Load(), stopTimeout)
	amqp.Close(s.control.Conn, stopTimeout)
	close(s.ended)
	s.watcher.Wait()

	if _, refused := errors.AsType[*Refusal](err); err == nil || refused || errors.Is(err, ErrConfirmed) ||
		errors.Is(err, ErrExpired) {
		return err
	}
	if timedOut := s.timedOut.Load(); timedOut != nil {
		err = *timedOut
	}
	_, deleted := errors.AsType[*deletedError](err)
	switch {
	case deleted, errors.Is(err, errNacked):
		return fmt.Errorf("queue %q: %w", s.ID.Name, err)
	case amqp.Refused(err, amqp091.AccessRefused) && s.Cluster.UsesToken():
		return fmt.Errorf("queue %q: %w\n%s, and a write scope for each queue that gets a copy",
			s.ID.Name, err, broker.ScopesHint(s.ID.Vhost, s.ID.Name))
	case amqp.Refused(err, amqp091.AccessRefused):
		return fmt.Errorf("queue %q: %w\nUser %s needs configure, write and read on ^thumper\\., "+
			"read on this queue, and write on each queue that gets a copy%s",
			s.ID.Name, err, s.Cluster.Username, s.configureHint())
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	return fmt.Errorf("queue %q: %w. What was not confirmed elsewhere is still in the queue", s.ID.Name, err)
}
