package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/internal/failover"
	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

const (
	// heartbeat detects within about 15 seconds a node that went away without closing the connection.
	heartbeat = 10 * time.Second
	// closeTimeout is how long a broker gets to confirm that a connection of probes or taps is closed.
	closeTimeout = 2 * time.Second
	// defaultTimeout is for a cluster that sets none.
	defaultTimeout = time.Minute
)

// Dial opens an AMQP connection to a vhost at the first of the cluster's
// addresses that works. The broker lists it as "thumper <purpose>". ctx bounds
// only the dialling. An error is a *model.Problem, and holds no secret.
func Dial(ctx context.Context, cluster model.Cluster, vhost, purpose string) (*amqp091.Connection, error) {
	return DialWrapped(ctx, cluster, vhost, purpose, nil)
}

// DialWrapped is Dial, but the client uses the socket that wrap returns. wrap is called after the TLS handshake.
func DialWrapped(
	ctx context.Context, cluster model.Cluster, vhost, purpose string, wrap func(net.Conn) net.Conn,
) (*amqp091.Connection, error) {
	d, err := newDialer(cluster)
	if err != nil {
		return nil, problem.From(err)
	}
	d.wrap = wrap
	return d.dial(ctx, vhost, purpose)
}

// Close closes a connection, which may be nil, and ends every call that waits on it.
// The timeout is for a broker that has stopped reading.
func Close(connection *amqp091.Connection, timeout time.Duration) {
	if connection != nil {
		_ = connection.CloseDeadline(time.Now().Add(timeout)) // It is closed even after an error.
	}
}

// Refused reports whether the broker answered with that AMQP reply code.
func Refused(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp091.Error](err)
	return ok && refusal.Code == code
}

// dialer opens connections to one cluster, and remembers which address worked last.
type dialer struct {
	cluster   model.Cluster
	tls       *tls.Config
	tokens    *token.Source
	addresses failover.Addresses
	wrap      func(net.Conn) net.Conn
}

// newDialer checks the cluster's AMQP addresses and TLS settings. It opens no connection.
func newDialer(cluster model.Cluster) (*dialer, error) {
	config, err := outbound.TLSConfig(cluster.TLS)
	if err != nil {
		return nil, err
	}
	tokens, err := token.SourceOf(cluster)
	if err != nil {
		return nil, err
	}
	d := &dialer{cluster: cluster, tls: config, tokens: tokens}
	for _, address := range cluster.AMQP {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" || parsed.Scheme != "amqp" && parsed.Scheme != "amqps" {
			return nil, errors.New("an AMQP address is not of the form amqp://host:5672")
		}
		d.addresses.All = append(d.addresses.All, parsed.Scheme+"://"+parsed.Host)
	}
	return d, nil
}

func (d *dialer) dial(ctx context.Context, vhost, purpose string) (connection *amqp091.Connection, err error) {
	if len(d.addresses.All) == 0 {
		return nil, problem.New("Add one to the cluster's config, such as amqp: [amqp://host:5672]",
			"cluster %q has no AMQP address", d.cluster.Name)
	}
	err = d.addresses.Try(ctx, func(address string, last bool) (failover.Outcome, error) {
		bearer, noToken := d.tokens.Token(ctx)
		if noToken != nil {
			return failover.Answered, noToken
		}
		timeout := cmp.Or(d.cluster.Timeout, defaultTimeout)
		if !last {
			timeout = min(timeout, failover.Timeout)
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var err error
		connection, err = d.open(ctx, address, vhost, purpose, bearer)
		switch {
		case err == nil:
			return failover.Answered, nil
		case errors.Is(err, amqp091.ErrCredentials) && ctx.Err() == nil && bearer != "":
			d.tokens.RenewEarly(bearer)
			return failover.Answered, token.Refused()
		case errors.Is(err, amqp091.ErrCredentials) && ctx.Err() == nil:
			return failover.Answered, problem.WrongPassword(d.cluster.Username)
		}
		return failover.TryNext, d.explain(cmp.Or(ctx.Err(), err), address, vhost)
	})
	return connection, err
}

// open logs in with the bearer token as the password, if there is one.
func (d *dialer) open(
	ctx context.Context, address, vhost, purpose string, bearer model.Secret,
) (*amqp091.Connection, error) {
	uri, err := amqp091.ParseURI(address)
	if err != nil {
		return nil, err
	}
	dial := new(net.Dialer).DialContext
	if uri.Scheme == "amqps" {
		dial = (&tls.Dialer{Config: d.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	if d.wrap != nil {
		socket = d.wrap(socket)
	}
	// The library takes no context, so closing the socket is the only way to cancel the handshake.
	keepOpen := context.AfterFunc(ctx, func() { _ = socket.Close() })
	login := &amqp091.PlainAuth{Username: d.cluster.Username, Password: cmp.Or(bearer, d.cluster.Password).Reveal()}
	connection, err := amqp091.DialConfig("amqp://", amqp091.Config{
		SASL:       []amqp091.Authentication{login},
		Vhost:      vhost,
		Heartbeat:  heartbeat,
		Properties: amqp091.Table{"product": model.Product, "platform": "Go", "connection_name": "thumper " + purpose},
		Dial:       func(string, string) (net.Conn, error) { return socket, nil },
	})
	if !keepOpen() || err != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	if bearer != "" {
		go updateSecrets(connection, d.tokens, bearer)
	}
	return connection, nil
}

func (d *dialer) explain(err error, address, vhost string) *model.Problem {
	user := d.cluster.Username
	if errors.Is(err, amqp091.ErrVhost) || Refused(err, amqp091.NotAllowed) {
		const causes = "it lacks permission, or the vhost is missing, down or at its connection limit"
		if d.cluster.UsesToken() {
			return problem.New(token.AddScopes(token.VhostScope(vhost)),
				"the token cannot open vhost %q at %s: %s", vhost, address, causes)
		}
		return problem.New("If the user has no permissions there, run: "+rabbitmqctl.GrantVhost(user, vhost),
			"user %q cannot open vhost %q at %s: %s", user, vhost, address, causes)
	}
	if handshake := problem.TLS(address, err); handshake != nil {
		return handshake
	}
	cause := problem.NetworkCause(err)
	if problem.IsTimeout(err) {
		cause = "it did not answer in time"
	}
	const fix = "Check that the address has the AMQP port, usually 5672, or 5671 with amqps://, and that nothing blocks it"
	return problem.New(fix, "cannot connect to %s: %s", address, cause)
}
