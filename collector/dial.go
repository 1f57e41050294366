package collector

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/thumper/thumper/outbound"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

const (
	// product is how Thumper introduces itself to a broker, and knows its own connections there.
	product = "Thumper"
	// heartbeat finds a node that vanished without a word within about a quarter of a minute.
	heartbeat = 10 * time.Second
	// goodbye is how long a broker gets to confirm that a connection is closed.
	goodbye = 2 * time.Second
)

// Dial opens an AMQP connection to a vhost at the first of the cluster's
// addresses that works. The broker lists it as "thumper <purpose>". ctx bounds
// only the dialling. An error is a *model.Problem, and holds no secret.
func Dial(ctx context.Context, cluster model.Cluster, vhost, purpose string) (*amqp.Connection, error) {
	return DialWrapped(ctx, cluster, vhost, purpose, nil)
}

// DialWrapped is Dial, but the client talks through what wrap returns. wrap gets the socket after the TLS handshake.
func DialWrapped(
	ctx context.Context, cluster model.Cluster, vhost, purpose string, wrap func(net.Conn) net.Conn,
) (*amqp.Connection, error) {
	d, err := newDialer(cluster)
	if err != nil {
		return nil, asProblem(err)
	}
	d.wrap = wrap
	return d.dial(ctx, vhost, purpose)
}

type dialer struct {
	cluster   model.Cluster
	tls       *tls.Config
	addresses ring
	wrap      func(net.Conn) net.Conn
}

func newDialer(cluster model.Cluster) (*dialer, error) {
	config, err := outbound.TLSConfig(cluster.TLS)
	if err != nil {
		return nil, err
	}
	d := &dialer{cluster: cluster, tls: config}
	for _, address := range cluster.AMQP {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" || parsed.Scheme != "amqp" && parsed.Scheme != "amqps" {
			return nil, errors.New("an AMQP address is not of the form amqp://host:5672")
		}
		d.addresses.addresses = append(d.addresses.addresses, parsed.Scheme+"://"+parsed.Host)
	}
	return d, nil
}

func (d *dialer) dial(ctx context.Context, vhost, purpose string) (connection *amqp.Connection, err error) {
	if len(d.addresses.addresses) == 0 {
		return nil, &model.Problem{
			Reason: fmt.Sprintf("cluster %q has no AMQP address", d.cluster.Name),
			Fix:    "Add one to the cluster's config, such as amqp: [amqp://host:5672]",
		}
	}
	err = d.addresses.try(ctx, func(address string, last bool) (outcome, error) {
		limit := cmp.Or(d.cluster.Timeout, defaultTimeout)
		if !last {
			limit = min(limit, patience)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		var err error
		if connection, err = d.open(ctx, address, vhost, purpose); err == nil {
			return answered, nil
		}
		if errors.Is(err, amqp.ErrCredentials) && ctx.Err() == nil {
			return answered, new(wrongPassword(d.cluster.Username))
		}
		return tryNext, d.explain(cmp.Or(ctx.Err(), err), address, vhost)
	})
	return connection, err
}

func (d *dialer) open(ctx context.Context, address, vhost, purpose string) (*amqp.Connection, error) {
	uri, err := amqp.ParseURI(address)
	if err != nil {
		return nil, err
	}
	var sockets interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	} = new(net.Dialer)
	if uri.Scheme == "amqps" {
		sockets = &tls.Dialer{Config: d.tls}
	}
	socket, err := sockets.DialContext(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	if d.wrap != nil {
		socket = d.wrap(socket)
	}
	// The library takes no context, so an ended one closes the socket under the handshake.
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	login := &amqp.PlainAuth{Username: d.cluster.Username, Password: d.cluster.Password.Reveal()}
	connection, err := amqp.DialConfig("amqp://", amqp.Config{
		SASL:       []amqp.Authentication{login},
		Vhost:      vhost,
		Heartbeat:  heartbeat,
		Properties: amqp.Table{"product": product, "platform": "Go", "connection_name": "thumper " + purpose},
		Dial:       func(string, string) (net.Conn, error) { return socket, nil },
	})
	if !keep() || err != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	return connection, nil
}

func (d *dialer) explain(err error, address, vhost string) *model.Problem {
	if refusal, ok := errors.AsType[*amqp.Error](err); errors.Is(err, amqp.ErrVhost) || ok && refusal.Code == amqp.NotAllowed {
		return &model.Problem{
			Reason: fmt.Sprintf("user %q cannot open vhost %q at %s: it lacks permission, or the vhost is missing, down or at its connection limit", d.cluster.Username, vhost, address),
			Fix:    "If the user has no permissions there, run: " + grant(d.cluster.Username, vhost, "^$", "^$", "^$"),
		}
	}
	if problem := tlsProblem(address, err); problem != nil {
		return problem
	}
	cause := networkCause(err)
	if timedOut(err) {
		cause = "it did not answer in time"
	}
	return &model.Problem{
		Reason: fmt.Sprintf("cannot connect to %s: %s", address, cause),
		Fix:    "Check that the address has the AMQP port, usually 5672, or 5671 with amqps://, and that nothing blocks it",
	}
}

// hangUp closes a connection, which may be nil, and ends every call that waits on it.
func hangUp(connection *amqp.Connection) {
	if connection != nil {
		_ = connection.CloseDeadline(time.Now().Add(goodbye)) // It is closed either way.
	}
}

// refusedByBroker reports whether err is the broker's refusal for lack of permission.
func refusedByBroker(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.AccessRefused
}
