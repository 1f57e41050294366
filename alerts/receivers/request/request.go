// Package request makes a receiver's HTTP requests, and classifies their failures.
// Its errors contain no secret, even if a server repeats one.
package request

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	maxReplyBytes  = 1 << 20
	maxReasonBytes = 400
	// maxRetryAfter keeps a huge Retry-After from turning a receiver off.
	maxRetryAfter = time.Hour
)

// Client makes the requests of one receiver.
type Client struct {
	service  string
	receiver model.Receiver
	quote    func(Reply) string
	http     *http.Client
	secrets  *strings.Replacer
}

// New returns a client with the receiver's TLS settings and credentials. Its errors start with service,
// and include the part of a reply that quote returns. The receiver's secrets and the others are removed from them.
func New(service string, r model.Receiver, quote func(Reply) string, others ...model.Secret) (*Client, error) {
	client, err := outbound.Client(r.TLS, 0) // an attempt has its own timeouts
	if err != nil {
		return nil, fmt.Errorf("%s: %w", service, err)
	}
	return &Client{service: service, receiver: r, quote: quote, http: client, secrets: redactor(r, others)}, nil
}

// Reply is a server's response. A body that is too slow or too long is incomplete.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// QuoteNothing keeps the reply's body out of errors.
func QuoteNothing(Reply) string { return "" }

// QuoteBody puts the reply's body in errors, unless it is an HTML page.
func QuoteBody(reply Reply) string {
	if strings.Contains(reply.Header.Get("Content-Type"), "html") {
		return ""
	}
	return strings.TrimSpace(string(reply.Body))
}

// PostJSON sends payload. Any status other than 2xx is a *notify.SendError, which is returned with the reply.
func (c *Client) PostJSON(ctx context.Context, url model.Secret, payload any) (Reply, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return Reply{}, c.Fail(notify.Refused, "cannot encode the post: "+err.Error())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.Reveal(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, c.Fail(notify.Unreachable, "the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	outbound.Authorize(request, c.receiver.Username, c.receiver.Password, c.receiver.BearerToken)
	return c.send(request)
}

// Do lets a library make its requests through the client. Its errors are the same as those of PostJSON.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	reply, err := c.send(request)
	if err != nil {
		return nil, err
	}
	body := io.NopCloser(bytes.NewReader(reply.Body))
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: body}, nil
}

func (c *Client) send(request *http.Request) (Reply, error) {
	attempt := startAttempt(request.Context())
	defer attempt.stop()
	request.Header.Set("User-Agent", "Thumper")
	response, err := c.http.Do(request.WithContext(attempt.ctx))
	if err != nil {
		return Reply{}, c.networkError(outbound.WithoutURL(err), attempt.mayHaveArrived(err))
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // the status is valid even if this fails
	reply := Reply{Status: response.StatusCode, Header: response.Header, Body: body}
	if reply.Status/100 != 2 {
		return reply, c.statusError(reply)
	}
	return reply, nil
}

func (c *Client) networkError(err error, sent bool) error {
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

func (c *Client) statusError(reply Reply) error {
	failure, advice := classify(reply.Status)
	if detail := c.quote(reply); detail != "" {
		advice += ": " + detail
	}
	err := c.Fail(failure, fmt.Sprintf("HTTP %d %s%s", reply.Status, http.StatusText(reply.Status), advice))
	err.RetryAfter, err.Answered = retryAfter(reply.Header.Get("Retry-After")), true
	return err
}

func classify(status int) (failure notify.Failure, advice string) {
	switch status {
	case http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusServiceUnavailable:
		return notify.Retry, ""
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return notify.Refused, ""
	case http.StatusUnauthorized, http.StatusForbidden:
		return notify.Unreachable, "; check the credentials"
	}
	switch {
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return notify.Uncertain, ""
	case status/100 == 3:
		return notify.Unreachable, "; redirects are not followed, so use the final URL"
	}
	return notify.Unreachable, "; check the URL"
}

// Fail makes an error that names the service, and is safe to show.
func (c *Client) Fail(failure notify.Failure, reason string) *notify.SendError {
	// Remove the secrets first, because cutting the text could leave half of one.
	reason = display.Clip(c.secrets.Replace(reason), maxReasonBytes)
	return &notify.SendError{Failure: failure, Reason: c.service + ": " + display.Printable(reason)}
}

func retryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header); err == nil {
		wait = time.Until(until)
	}
	return min(max(wait, 0), maxRetryAfter)
}

// RateLimitKey names the rate limit that belongs to some secrets, without revealing them.
func RateLimitKey(kind model.ReceiverKind, secrets ...model.Secret) string {
	hash := sha256.New()
	for _, secret := range secrets {
		hash.Write([]byte(secret.Reveal() + "\n"))
	}
	return fmt.Sprintf("%s:%.6x", kind, hash.Sum(nil))
}
