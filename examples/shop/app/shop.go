// Package app is the messaging of a small web shop. It is an example to copy from, and it can
// simulate failures. Each file holds one way to handle failure, with its
// topology: payments (quorum queue with a delivery limit), notifications (timed
// retry), inventory (retry in place) and shipping (retry, wait, failure).
// Orders leave through an outbox, and the payments consumer is idempotent.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/thumper/thumper/hooks"
)

// Config says where the shop runs.
type Config struct {
	URLs       []string // AMQP URLs of the cluster's nodes, tried in turn
	Dir        string   // holds the shop's database
	OrderEvery time.Duration
	Log        *slog.Logger
}

// Shop takes orders and processes them.
type Shop struct {
	config   Config
	registry *prometheus.Registry
	hooks    *hooks.Hooks
	db       *bolt.DB
	faults   sync.Map // the Faults that are on
	placed   chan struct{}
	lost     atomic.Int64

	ready     chan struct{}
	readyOnce sync.Once
}

// Open opens the shop's database. Call Serve, then Close.
func Open(config Config) (*Shop, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no AMQP URL")
	}
	for i, url := range config.URLs {
		if _, err := amqp.ParseURI(url); err != nil { // its text can hold the password
			return nil, fmt.Errorf("AMQP URL %d is not of the form amqp://user:password@host:5672/vhost", i+1)
		}
	}
	if config.OrderEvery <= 0 {
		return nil, errors.New("the time between orders must be above zero")
	}
	db, err := openDatabase(filepath.Join(config.Dir, "shop.db"))
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	return &Shop{
		registry: registry,
		config:   config,
		hooks:    hooks.New(registry, hooks.WithErrorClass(errorClass)),
		db:       db,
		placed:   make(chan struct{}, 1),
		ready:    make(chan struct{}),
	}, nil
}

// Close closes the database.
func (s *Shop) Close() error { return s.db.Close() }

// Ready is closed once the shop has declared its queues.
func (s *Shop) Ready() <-chan struct{} { return s.ready }

// run works until ctx ends. It fails only if its database does.
func (s *Shop) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	// Checkout needs no broker: that is what the outbox is for.
	group.Go(func() error { return s.takeOrders(ctx) })
	group.Go(func() error {
		for node := 0; ; node = (node + 1) % len(s.config.URLs) {
			err := s.runOn(ctx, s.config.URLs[node])
			if ctx.Err() != nil {
				return nil
			}
			s.config.Log.Warn("no connection to the broker; trying the next node", "node", node+1, "error", err)
			pause(ctx, time.Second)
		}
	})
	return group.Wait()
}

// runOn runs every service on one node until a connection or a channel breaks.
func (s *Shop) runOn(ctx context.Context, url string) error {
	// An alarm blocks a connection that publishes, acks included, so consumers get their own.
	consuming, err := dial(url, "shop consumers")
	if err != nil {
		return err
	}
	defer closeConnection(consuming)
	publishing, err := dial(url, "shop publishers")
	if err != nil {
		return err
	}
	defer closeConnection(publishing)

	err = declare(consuming,
		paymentsTopology, notificationsTopology, inventoryTopology, shippingTopology, searchTopology)
	if err != nil {
		return err
	}
	s.readyOnce.Do(func() { close(s.ready) })

	group, ctx := errgroup.WithContext(ctx)
	// A publish that an alarm blocks ignores its context. Closing the connection unblocks it.
	defer context.AfterFunc(ctx, func() { closeConnection(publishing) })()
	withPublisher := func(service func(*publisher) error) {
		group.Go(func() error {
			out, err := newPublisher(s.hooks, publishing)
			if err != nil {
				return err
			}
			return service(out)
		})
	}
	withPublisher(func(out *publisher) error { return s.relayOutbox(ctx, out) })
	withPublisher(func(out *publisher) error { return s.publishCatalog(ctx, out) })
	for queue, handle := range s.handlers() {
		withPublisher(func(out *publisher) error { return s.consume(ctx, consuming, queue, handle, out) })
	}
	return group.Wait()
}

// A handler works on a delivery and settles it. It returns the work's error even
// when it has handled the error, so that the hooks can count it.
type handler func(ctx context.Context, d amqp.Delivery, out *publisher) error

func (s *Shop) handlers() map[string]handler {
	return map[string]handler{
		"payments.charge":       s.charge,
		"payments.receipts":     s.printReceipt,
		"payments.refunds":      s.refund,
		"emails.send":           s.notify("emails", MailServerDown),
		"emails.dlq":            s.logDeadLetter,
		"sms.send":              s.notify("sms", SMSGatewayDown),
		"sms.dlq":               s.holdDeadLetter,
		"inventory.reserve":     s.reserveStock,
		"shipping.labels":       s.printLabel,
		"shipping.labels.retry": s.retryLabel,
		"search.index":          s.index,
	}
}

const prefetch = 50

func (s *Shop) consume(ctx context.Context, conn *amqp.Connection, queue string, handle handler, out *publisher) error {
	ch, err := s.hooks.Channel(conn) // without the hooks: conn.Channel()
	if err != nil {
		return err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return fmt.Errorf("consume from %s: %w", queue, err)
	}
	work := func(d amqp.Delivery) error { return handle(ctx, d, out) }
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case d, ok := <-deliveries:
			if !ok {
				return fmt.Errorf("the consumer of %s was closed", queue)
			}
			if err := ch.Handle(&d, work); err != nil { // without the hooks: work(d)
				s.config.Log.Debug("message failed", "queue", queue, "error", err)
			}
			if out.ch.IsClosed() {
				return fmt.Errorf("the channel that retries for %s was closed", queue)
			}
		}
	}
	return nil
}

func dial(url, name string) (*amqp.Connection, error) {
	return amqp.DialConfig(url, amqp.Config{
		Heartbeat:  10 * time.Second,
		Dial:       amqp.DefaultDial(10 * time.Second),
		Properties: amqp.Table{"connection_name": name},
	})
}

func closeConnection(conn *amqp.Connection) {
	_ = conn.CloseDeadline(time.Now().Add(2 * time.Second)) // it may be broken already
}

// pause waits, and reports whether ctx is still active.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
