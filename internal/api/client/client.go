// Package client calls the API of a running Thumper, and writes the replies as text for a terminal.
package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// DefaultServer is where thumper serve listens by default.
const DefaultServer = "http://127.0.0.1:9742"

// Client calls the API. Set its fields before the first call. In its methods, the owner "" means all owners.
type Client struct {
	// Username and Password are for basic auth. Credentials in the URL override them.
	Username string
	Password model.Secret
	TLS      model.TLS

	base  string
	token model.Secret
}

// New returns a client of the Thumper at baseURL, which may have a path prefix.
// The token is sent only with requests that change something.
func New(baseURL string, token model.Secret) *Client {
	return &Client{base: baseURL, token: token}
}

// Status returns a summary of the service.
func (c *Client) Status(ctx context.Context, owner string) (status wire.Status, err error) {
	err = c.do(ctx, http.MethodGet, "status?owner="+url.QueryEscape(owner), nil, &status)
	if err == nil && status.At.IsZero() {
		err = errNotThumper
	}
	return status, err
}

// Incidents returns the owner's open incidents, worst first.
func (c *Client) Incidents(ctx context.Context, owner string) ([]wire.Incident, error) {
	return list[wire.Incident](ctx, c, "incidents", url.Values{"owner": {owner}})
}

// Queues returns the queues that pass the filters of GET /api/v1/queues.
func (c *Client) Queues(ctx context.Context, filters url.Values) ([]wire.Queue, error) {
	return list[wire.Queue](ctx, c, "queues", filters)
}

// Notifications returns the recent notifications, newest first.
func (c *Client) Notifications(ctx context.Context) ([]model.Notification, error) {
	return list[model.Notification](ctx, c, "notifications", nil)
}

// Silences returns the silences that may cover the owner.
func (c *Client) Silences(ctx context.Context, owner string) ([]model.Silence, error) {
	return list[model.Silence](ctx, c, "silences", url.Values{"owner": {owner}})
}

// Silence adds a silence.
func (c *Client) Silence(ctx context.Context, request wire.SilenceRequest) (added wire.SilenceReply, err error) {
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

// Acknowledge records that someone is working on the incident with that key.
func (c *Client) Acknowledge(ctx context.Context, key, by string) error {
	return c.do(ctx, http.MethodPost, "acknowledge", wire.AcknowledgeRequest{Subject: key, By: by}, nil)
}

// FindIncident returns the one open incident that has this name or key. The cluster and the vhost may be empty.
func (c *Client) FindIncident(ctx context.Context, name, cluster, vhost string) (*wire.Incident, error) {
	const maxKeysShown = 10
	open, err := c.Incidents(ctx, "")
	if err != nil {
		return nil, err
	}
	var found *wire.Incident
	var keys []string
	for _, incident := range open {
		s := incident.Subject
		named := incident.Key == name || cmp.Or(s.Name, s.Cluster) == name ||
			slices.ContainsFunc(incident.Findings, func(f model.TrackedFinding) bool { return f.Queue == name })
		if name != "" && named && (cluster == "" || cluster == s.Cluster) && (vhost == "" || vhost == s.Vhost) {
			found, keys = &incident, append(keys, display.ShellQuote(incident.Key))
		}
	}
	switch len(keys) {
	case 0:
		return nil, fmt.Errorf("no open incident is about %q; thumper status lists them", name)
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("%d open incidents are about %q; add --cluster or --vhost, or give one of these keys: %s",
		len(keys), name, display.SomeOf(keys, maxKeysShown))
}
