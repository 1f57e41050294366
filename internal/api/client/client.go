// Package client calls the API of a running Thumper, and writes the replies as text for a terminal.
package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/alerts/history"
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
// The token is sent only with requests that change something, or are about dead letters.
func New(baseURL string, token model.Secret) *Client {
	return &Client{base: baseURL, token: token}
}

// HasToken reports whether the client was given a token.
func (c *Client) HasToken() bool { return c.token != "" }

// Address returns the server's URL without credentials, or "" if it is not valid.
func (c *Client) Address() string {
	base, err := c.parseBase()
	if err != nil {
		return ""
	}
	base.User = nil
	return strings.TrimRight(base.String(), "/")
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

// Report returns the report that the parameters of GET /api/v1/report select.
func (c *Client) Report(ctx context.Context, query url.Values) (report history.Report, err error) {
	err = c.do(ctx, http.MethodGet, "report?"+query.Encode(), nil, &report)
	if err == nil && report.Until.IsZero() {
		err = errNotThumper
	}
	return report, err
}

// Timeline returns one incident from the history.
func (c *Client) Timeline(ctx context.Context, id string) (timeline history.Timeline, err error) {
	if !model.ValidIncidentID(id) {
		return timeline, fmt.Errorf("%q is not an incident's ID; the incident's page and /api/v1/history show it", id)
	}
	err = c.do(ctx, http.MethodGet, "history/"+url.PathEscape(id), nil, &timeline)
	if err == nil && timeline.ID == "" {
		err = errNotThumper
	}
	return timeline, err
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

// Acknowledge records that someone is working on an incident.
func (c *Client) Acknowledge(ctx context.Context, request wire.AcknowledgeRequest) error {
	return c.do(ctx, http.MethodPost, "acknowledge", request, nil)
}

// IncidentQuery selects an open incident by its name or key. The other fields may be empty.
type IncidentQuery struct {
	Name, Cluster, Vhost string
	// Owner decides between incidents of the same name. It prefers those of which the owner has a finding or a symptom.
	Owner string
}

// FindIncident returns the one open incident that the query selects.
func (c *Client) FindIncident(ctx context.Context, q IncidentQuery) (*wire.Incident, error) {
	const maxKeysShown = 10
	open, err := c.Incidents(ctx, "")
	if err != nil {
		return nil, err
	}
	ofOwner := map[model.Subject]bool{}
	for _, incident := range open {
		if slices.Contains(incident.Owners, q.Owner) {
			ofOwner[incident.Subject], ofOwner[*cmp.Or(incident.FoldedInto, &incident.Subject)] = true, true
		}
	}
	found := slices.DeleteFunc(open, func(i wire.Incident) bool { return !q.matches(&i) })
	if slices.ContainsFunc(found, func(i wire.Incident) bool { return ofOwner[i.Subject] }) {
		found = slices.DeleteFunc(found, func(i wire.Incident) bool { return !ofOwner[i.Subject] })
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no open incident is about %q; thumper status lists them", q.Name)
	case 1:
		return &found[0], nil
	}
	var keys []string
	for _, incident := range found {
		keys = append(keys, display.ShellQuote(incident.Key))
	}
	return nil, fmt.Errorf("%d open incidents are about %q; add --cluster or --vhost, or give one of these keys: %s",
		len(keys), q.Name, display.SomeOf(keys, maxKeysShown))
}

func (q IncidentQuery) matches(i *wire.Incident) bool {
	s := i.Subject
	named := i.Key == q.Name || cmp.Or(s.Name, s.Cluster) == q.Name ||
		slices.ContainsFunc(i.Findings, func(f model.TrackedFinding) bool { return f.Queue == q.Name })
	return q.Name != "" && named && (q.Cluster == "" || q.Cluster == s.Cluster) && (q.Vhost == "" || q.Vhost == s.Vhost)
}
