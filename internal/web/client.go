package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// DefaultServer is where thumper serve listens unless told otherwise.
const DefaultServer = "http://127.0.0.1:9742"

const (
	clientTimeout = 15 * time.Second
	maxReply      = 8 << 20
	maxPages      = 1000
)

// Client calls the API of a running Thumper. Set its fields before the first call.
type Client struct {
	// Username and Password are for basic auth. A URL that holds credentials overrides them.
	Username string
	Password model.Secret
	TLS      model.TLS

	base  string
	token model.Secret
}

// NewClient returns a client of the Thumper at baseURL, which may have a path
// prefix. Only changes need the token, and only they are sent it.
func NewClient(baseURL string, token model.Secret) *Client {
	return &Client{base: baseURL, token: token}
}

// Status returns the service in brief, counting what is the owner's, or everyone's for "".
func (c *Client) Status(ctx context.Context, owner string) (status Status, err error) {
	err = c.do(ctx, http.MethodGet, "status?"+url.Values{"owner": {owner}}.Encode(), nil, &status)
	if err == nil && status.At.IsZero() {
		err = errNotThumper
	}
	return status, err
}

// Incidents returns the owner's open incidents, or everyone's for "", worst first.
func (c *Client) Incidents(ctx context.Context, owner string) ([]Incident, error) {
	return all[Incident](ctx, c, "incidents", url.Values{"owner": {owner}})
}

// Sources returns the health of every source.
func (c *Client) Sources(ctx context.Context) ([]SourceStatus, error) {
	return all[SourceStatus](ctx, c, "sources", url.Values{})
}

// Queues returns the queues that pass the filters, which are those of GET /api/v1/queues.
func (c *Client) Queues(ctx context.Context, filters url.Values) ([]Queue, error) {
	query := url.Values{}
	for key := range filters {
		query.Set(key, filters.Get(key))
	}
	return all[Queue](ctx, c, "queues", query)
}

// Notifications returns the recent notifications, newest first.
func (c *Client) Notifications(ctx context.Context) ([]model.Notification, error) {
	return all[model.Notification](ctx, c, "notifications", url.Values{})
}

// Silences returns the silences that may cover the owner, or all for "".
func (c *Client) Silences(ctx context.Context, owner string) ([]model.Silence, error) {
	return all[model.Silence](ctx, c, "silences", url.Values{"owner": {owner}})
}

// Silence adds a silence.
func (c *Client) Silence(ctx context.Context, request SilenceRequest) (added Silenced, err error) {
	err = c.do(ctx, http.MethodPost, "silences", request, &added)
	if err == nil && added.Silence.ID == "" {
		err = errNotThumper
	}
	return added, err
}

// Unsilence ends a silence.
func (c *Client) Unsilence(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, "silences/"+url.PathEscape(id), nil, nil)
}

// Acknowledge records that someone has taken on the incident with that key.
func (c *Client) Acknowledge(ctx context.Context, key, by string) error {
	return c.do(ctx, http.MethodPost, "acknowledge", acknowledgement{Subject: key, By: by}, nil)
}

var errNotThumper = errors.New("the answer is not Thumper's; check the address, and whether a proxy wants a login first")

// all reads every page of a list.
func all[T any](ctx context.Context, c *Client, name string, query url.Values) ([]T, error) {
	items := []T{}
	query.Set("limit", strconv.Itoa(maxLimit))
	for range maxPages {
		var reply map[string]json.RawMessage
		if err := c.do(ctx, http.MethodGet, name+"?"+query.Encode(), nil, &reply); err != nil {
			return nil, err
		}
		var page []T
		if err := json.Unmarshal(reply[name], &page); err != nil {
			return nil, fmt.Errorf("%w: %w", errNotThumper, err)
		}
		items = append(items, page...)
		if reply["next_offset"] == nil {
			return items, nil
		}
		query.Set("offset", string(reply["next_offset"]))
	}
	return nil, fmt.Errorf("the list of %s has more than %d pages", name, maxPages)
}

func (c *Client) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	base, err := url.Parse(c.base)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || strings.ContainsAny(c.base, "?#") ||
		strings.Contains(base.Path, "@") { // an unescaped slash in a password
		return nil, errors.New("the server's address must be a URL such as " + DefaultServer)
	}
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	user := base.User
	base.User = nil
	r, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(base.String(), "/")+apiRoot+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	outbound.Authorize(r, c.Username, c.Password, "")
	if user != nil {
		password, _ := user.Password()
		r.SetBasicAuth(user.Username(), password)
	}
	if method != http.MethodGet {
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set(tokenHeader, c.token.Reveal())
	}
	return r, nil
}

func (c *Client) do(ctx context.Context, method, path string, body, into any) error {
	r, err := c.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	client, err := outbound.Client(c.TLS, clientTimeout)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	response, err := client.Do(r)
	if err != nil {
		return fmt.Errorf("cannot reach Thumper at %s: %w", r.URL.Host, outbound.WithoutURL(err))
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(outbound.Limit(response.Body, maxReply))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the answer from %s: %w", r.URL.Host, err)
	case response.StatusCode/100 != 2:
		return refusedBy(response, reply)
	case into == nil && response.StatusCode != http.StatusNoContent, into != nil && json.Unmarshal(reply, into) != nil:
		return errNotThumper
	}
	return nil
}

func refusedBy(response *http.Response, reply []byte) error {
	refused := &Error{Status: response.StatusCode}
	switch {
	case json.Unmarshal(reply, refused) == nil && refused.Message != "":
	case response.StatusCode == http.StatusUnauthorized:
		refused.Message = "the server wants a user name and password for basic auth, and got none that it accepts"
	case bytes.Contains(reply, []byte("HTTP request to an HTTPS server")):
		refused.Message = "the server speaks TLS; use an https:// address"
	default:
		refused.Message = fmt.Sprintf("%s: %v", response.Status, errNotThumper)
	}
	return refused
}
