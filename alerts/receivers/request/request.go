// Package request makes the one HTTP request behind a post, and says what its
// failure calls for. No error from here holds a secret, even if a server echoes one.
package request

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	timeout   = 10 * time.Second
	mostReply = 1 << 20
	// longestWait keeps a wild Retry-After from muting a receiver for good.
	longestWait = time.Hour
)

// Client talks to one receiver.
type Client struct {
	service  string
	receiver model.Receiver
	http     *http.Client
	secrets  []string
}

// New returns a client with the receiver's TLS settings and credentials.
// service is its name in errors, which hold neither its secrets nor the others.
func New(service string, r model.Receiver, others ...model.Secret) (*Client, error) {
	client, err := outbound.Client(r.TLS, timeout)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", service, err)
	}
	return &Client{service: service, receiver: r, http: client, secrets: secretsOf(r, others)}, nil
}

// Reply is what a server answered. A body that did not end in time, or is too long, is cut short.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// OK reports whether the status is a success.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// PostJSON sends payload. It fails only if there is no reply at all.
func (c *Client) PostJSON(ctx context.Context, address model.Secret, payload any) (Reply, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return Reply{}, c.Fail(notify.Refused, "cannot encode the post: "+err.Error())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.Reveal(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, c.Fail(notify.Unreachable, "its address is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	outbound.Authorize(request, c.receiver.Username, c.receiver.Password, c.receiver.BearerToken)
	return c.exchange(request)
}

// Do lets a library make its requests through the client. Any status but a success is an error.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	reply, err := c.exchange(request)
	if err != nil {
		return nil, err
	}
	if !reply.OK() {
		return nil, c.Rejected(reply, "")
	}
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body))}, nil
}

func (c *Client) exchange(request *http.Request) (Reply, error) {
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
	request.Header.Set("User-Agent", "Thumper")
	response, err := c.http.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil {
		return Reply{}, c.unanswered(outbound.WithoutURL(err), sent.Load())
	}
	defer func() { _ = response.Body.Close() }()
	// The status has been given, and stands whatever becomes of the body.
	body, _ := io.ReadAll(io.LimitReader(response.Body, mostReply))
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

func (c *Client) unanswered(err error, sent bool) *notify.SendError {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	switch {
	case sent:
		return c.Fail(notify.Uncertain, "no answer: "+err.Error())
	case untrusted, lookup != nil && lookup.IsNotFound:
		return c.Fail(notify.Unreachable, "cannot connect: "+err.Error())
	}
	return c.Fail(notify.Retry, "cannot connect: "+err.Error())
}

// Rejected is the error for a reply that is no success. detail is the server's own reason, if any.
func (c *Client) Rejected(reply Reply, detail string) *notify.SendError {
	failure, advice := notify.Unreachable, "; check the address"
	switch status := reply.Status; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status == http.StatusServiceUnavailable:
		failure, advice = notify.Retry, ""
	case status >= 500:
		failure, advice = notify.Uncertain, ""
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		failure, advice = notify.Refused, ""
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		advice = "; check the credentials"
	case status/100 == 3:
		advice = "; redirects are not followed, so give the final address"
	}
	if detail != "" {
		advice += ": " + detail
	}
	err := c.Fail(failure, fmt.Sprintf("HTTP %d %s%s", reply.Status, http.StatusText(reply.Status), advice))
	err.RetryAfter = retryAfter(reply.Header.Get("Retry-After"))
	return err
}

// Fail makes an error that names the service, and is safe to show.
func (c *Client) Fail(failure notify.Failure, reason string) *notify.SendError {
	// Secrets go before the cut, which could leave half of one.
	return &notify.SendError{Failure: failure, Reason: c.service + ": " + display.Printable(display.Clip(c.scrub(reason), 400))}
}

func retryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header); err == nil {
		wait = time.Until(until)
	}
	return min(max(wait, 0), longestWait)
}

// Lane names the rate limit that goes with some secrets, without giving them away.
func Lane(kind model.ReceiverKind, secrets ...model.Secret) string {
	hash := sha256.New()
	for _, secret := range secrets {
		hash.Write([]byte(secret.Reveal() + "\n"))
	}
	return string(kind) + ":" + hex.EncodeToString(hash.Sum(nil)[:6])
}
