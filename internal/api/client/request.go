package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/outbound"
)

const (
	timeout       = 15 * time.Second
	maxReplyBytes = 8 << 20
	maxPages      = 1000
	// dlqList is the one reading call whose answer depends on the token.
	dlqList = "dlq"
)

// ErrUnreachable means that a request got no answer.
var ErrUnreachable = errors.New("cannot reach Thumper")

var errNotThumper = errors.New("the answer is not Thumper's; check the address, and whether a proxy needs a login")

// page is one reply of a list.
type page map[string]json.RawMessage

// list reads every page of a list.
func list[T any](ctx context.Context, c *Client, name string, filters url.Values) ([]T, error) {
	items := []T{}
	err := eachPage(ctx, c, name, filters, func(reply page) error { return appendItems(&items, reply[name]) })
	if err != nil {
		return nil, err
	}
	return items, nil
}

func appendItems[T any](items *[]T, encoded json.RawMessage) error {
	var more []T
	if err := json.Unmarshal(encoded, &more); err != nil {
		return fmt.Errorf("%w: %w", errNotThumper, err)
	}
	*items = append(*items, more...)
	return nil
}

func eachPage(ctx context.Context, c *Client, name string, filters url.Values, visit func(page) error) error {
	query := url.Values{}
	maps.Copy(query, filters)
	query.Set("limit", strconv.Itoa(wire.MaxLimit))
	for range maxPages {
		var reply page
		if err := c.do(ctx, http.MethodGet, name+"?"+query.Encode(), nil, &reply); err != nil {
			return err
		}
		if err := visit(reply); err != nil || reply["next_offset"] == nil {
			return err
		}
		query.Set("offset", string(reply["next_offset"]))
	}
	return fmt.Errorf("the list of %s has more than %d pages", name, maxPages)
}

func (c *Client) parseBase() (*url.URL, error) {
	base, err := url.Parse(c.base)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" ||
		strings.ContainsAny(c.base, "?#") || strings.Contains(base.Path, "@") { // a password with an unescaped slash
		return nil, errors.New("the server's address must be a URL such as " + DefaultServer)
	}
	return base, nil
}

func (c *Client) newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	base, err := c.parseBase()
	if err != nil {
		return nil, err
	}
	address := strings.TrimRight(c.base, "/") + wire.Root + path
	r, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	if base.User == nil { // otherwise net/http sends the credentials of the URL
		outbound.Authorize(r, c.Username, c.Password, "")
	}
	if method != http.MethodGet {
		r.Header.Set("Content-Type", "application/json")
	}
	if method != http.MethodGet || strings.HasPrefix(path, dlqList+"?") {
		r.Header.Set(wire.TokenHeader, c.token.Reveal())
	}
	return r, nil
}

// send makes one request, on a connection of its own. A timeout of 0 is none.
func (c *Client) send(
	ctx context.Context, method, path string, body io.Reader, timeout time.Duration,
) (*http.Response, error) {
	r, err := c.newRequest(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	client, err := outbound.Client(c.TLS, timeout)
	if err != nil {
		return nil, err
	}
	r.Close = true
	response, err := client.Do(r)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, r.URL.Host, outbound.WithoutURL(err))
	}
	return response, nil
}

// do sends body as JSON, and decodes the reply into result. A nil result means that no content is expected.
func (c *Client) do(ctx context.Context, method, path string, body, result any) (err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	response, err := c.send(ctx, method, path, bytes.NewReader(encoded), timeout)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(outbound.Limit(response.Body, maxReplyBytes))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the answer from %s: %w", response.Request.URL.Host, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return replyError(response, reply)
	case result == nil && response.StatusCode != http.StatusNoContent,
		result != nil && json.Unmarshal(reply, result) != nil:
		return errNotThumper
	}
	return nil
}

func replyError(response *http.Response, reply []byte) error {
	failure := &wire.Error{Status: response.StatusCode}
	switch {
	case json.Unmarshal(reply, failure) == nil && failure.Message != "":
	case response.StatusCode == http.StatusUnauthorized:
		failure.Message = "the server needs basic auth, and the user name or password is missing or wrong"
	case response.StatusCode == http.StatusMisdirectedRequest:
		failure.Message = "the server does not answer for this host; use localhost, or the host of its external_url"
	case response.StatusCode == http.StatusRequestEntityTooLarge:
		failure.Message = "a proxy in front of Thumper refuses a request of this size"
	case bytes.Contains(reply, []byte("HTTP request to an HTTPS server")):
		failure.Message = "the server uses TLS; use an https:// address"
	default:
		failure.Message = fmt.Sprintf("%s: %v", response.Status, errNotThumper)
	}
	return failure
}
