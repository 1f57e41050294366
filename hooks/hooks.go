// Package hooks measures what a RabbitMQ broker cannot see: confirm latency,
// failed publishes, handler errors, retries and early acks. It instruments an
// application's own amqp091-go channel and handler, and exports thumper_client_*
// metrics from the application's own Prometheus registry.
//
// To use it, change two lines:
//
//	ch, err := hooks.New(prometheus.DefaultRegisterer).Channel(conn) // was conn.Channel()
//
//	err := ch.Handle(&d, process) // was process(d)
//
// The hooks only observe. They never ack, retry, reconnect, recover a panic,
// turn on confirms or change a message.
package hooks

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
)

// Hooks instruments channels. It is safe for concurrent use.
type Hooks struct {
	metrics  *metrics
	vhost    string
	classify func(error) string
	limits   Limits
}

// An Option changes a default of [New].
type Option func(*Hooks)

// WithVhost sets the vhost label for channels given to [Hooks.Wrap], whose
// connection is not known. If it is empty, Thumper matches a queue of that name in any vhost.
func WithVhost(name string) Option {
	return func(h *Hooks) { h.vhost = name }
}

// WithErrorClass names the class label of a handler's error. Return a word from
// a small fixed set, never the error's text; return "" for the default, which is
// "timeout", "canceled" or "error".
func WithErrorClass(classify func(error) string) Option {
	return func(h *Hooks) { h.classify = classify }
}

// WithLimits changes how many distinct label values are kept. Only the first
// [New] on a registry sets them.
func WithLimits(limits Limits) Option {
	return func(h *Hooks) { h.limits = limits }
}

// New registers the metrics on reg. Calling it again with the same registry
// shares the series, so it is safe in a reconnect loop. Like
// [prometheus.MustRegister], it panics if something else uses the metrics' names.
func New(reg prometheus.Registerer, options ...Option) *Hooks {
	h := &Hooks{}
	for _, apply := range options {
		apply(h)
	}
	h.metrics = newMetrics(h.limits.withDefaults())

	err := reg.Register(h.metrics)
	var duplicate prometheus.AlreadyRegisteredError
	if errors.As(err, &duplicate) {
		if shared, ok := duplicate.ExistingCollector.(*metrics); ok {
			h.metrics, err = shared, nil
		}
	}
	if err != nil {
		panic(fmt.Errorf("hooks: register thumper_client_* metrics: %w", err))
	}
	return h
}

// Channel opens an instrumented channel, in place of conn.Channel(). It also
// times how long an alarm blocks the connection.
func (h *Hooks) Channel(conn *amqp.Connection) (*Channel, error) {
	vhost := h.metrics.watchConnection(conn)
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	return h.instrument(ch, vhost), nil
}

// Wrap instruments a channel that other code has opened. Prefer [Hooks.Channel]:
// without the connection, the vhost comes from [WithVhost] and blocked time is unknown.
// Wrap a channel once, before consuming from it.
func (h *Hooks) Wrap(ch *amqp.Channel) *Channel {
	return h.instrument(ch, h.metrics.vhostLabel(h.vhost))
}
