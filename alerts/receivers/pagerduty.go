package receivers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// The Events API v2, and its limits.
const (
	pagerDutyURL    = "https://events.pagerduty.com/v2/enqueue"
	pagerDutyPace   = time.Minute / 120
	longestDedupKey = 255
	longestSummary  = 1024
)

type pagerDuty struct {
	http    *request.Client
	address model.Secret
	key     model.Secret
	links   model.Links
}

type event struct {
	RoutingKey string        `json:"routing_key"`
	Action     string        `json:"event_action,omitempty"`
	DedupKey   string        `json:"dedup_key,omitempty"`
	Payload    *eventPayload `json:"payload,omitempty"`
	Client     string        `json:"client,omitempty"`
	ClientURL  string        `json:"client_url,omitempty"`
	Links      []eventLink   `json:"links,omitempty"`
}

type eventPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  model.Severity    `json:"severity,omitempty"`
	Timestamp time.Time         `json:"timestamp,omitzero"`
	Component string            `json:"component,omitempty"`
	Group     string            `json:"group,omitempty"`
	Class     string            `json:"class,omitempty"`
	Details   map[string]string `json:"custom_details,omitempty"`
}

type eventLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func newPagerDuty(links model.Links, r model.Receiver) (*pagerDuty, error) {
	if r.RoutingKey == "" {
		return nil, errors.New("a PagerDuty receiver needs a routing key")
	}
	client, err := request.New("PagerDuty", r)
	if err != nil {
		return nil, err
	}
	p := &pagerDuty{http: client, address: pagerDutyURL, key: r.RoutingKey, links: links}
	if len(r.URLs) > 0 {
		p.address = r.URLs[0]
	}
	return p, nil
}

func (p *pagerDuty) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.Lane(model.PagerDuty, p.key), Pace: pagerDutyPace, Stateful: true, MaxIncidents: 1}
}

func (p *pagerDuty) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	address, e := p.address, event{}
	switch {
	case post.Kind == notify.Trial:
		address, e = p.trial(post)
	case len(post.Incidents) == 1:
		e = p.event(post, &post.Incidents[0])
	default:
		return notify.MessageRef{}, p.http.Fail(notify.Refused, "an event carries exactly one incident")
	}
	e.RoutingKey = p.key.Reveal()
	reply, err := p.http.PostJSON(ctx, address, e)
	// A bad key gets the same status as a bad event, but a person can mend it.
	if body := strings.ToLower(string(reply.Body)); reply.Status == http.StatusBadRequest &&
		(strings.Contains(body, "routing key") || strings.Contains(body, "routing_key")) {
		return notify.MessageRef{}, p.http.Fail(notify.Unreachable, "routing_key is not valid: copy the key of an Events API v2 integration")
	}
	return notify.MessageRef{}, accepted(p.http, reply, err)
}

// trial pages nobody. It is a change event, which shows on the service's page;
// behind an address of another shape, it resolves an alert that never was.
func (p *pagerDuty) trial(post notify.Post) (model.Secret, event) {
	base, ok := strings.CutSuffix(p.address.Reveal(), "/v2/enqueue")
	if !ok {
		return p.address, event{Action: "resolve", DedupKey: "thumper/trial"}
	}
	text := display.Clip("Trial from thumper test-alert for "+post.Owner, longestSummary)
	return model.Secret(base + "/v2/change/enqueue"), event{Payload: &eventPayload{Summary: text, Source: "Thumper", Timestamp: post.At}}
}

func (p *pagerDuty) event(post notify.Post, in *model.Incident) event {
	e := event{DedupKey: dedupKey(post.Owner, in.Subject)}
	switch {
	case over(post, in):
		e.Action = "resolve"
		return e
	case in.Acknowledged != nil && post.Kind != notify.Opened: // PagerDuty ignores the acknowledgement of what it has not seen
		e.Action = "acknowledge"
		return e
	}
	e.Action, e.Client, e.ClientURL = "trigger", "Thumper", display.PageURL(p.links, in.Subject)
	e.Payload = &eventPayload{
		Summary: summary(in, longestSummary), Source: cmp.Or(in.Subject.Cluster, "Thumper"), Severity: cmp.Or(in.Severity, model.Warning),
		Timestamp: in.Since, Component: slack.Name(in.Subject), Group: in.Subject.Vhost, Class: rules(in),
		Details: map[string]string{"owner": post.Owner, "description": description(p.links, post, in)},
	}
	for _, link := range slack.LinksOf(p.links, in) {
		e.Links = append(e.Links, eventLink{Href: link.URL, Text: link.Label})
	}
	return e
}

// dedupKey is the same on every replica. It names the owner, so that where
// two share a service, one's resolution does not close the other's page.
func dedupKey(owner string, subject model.Subject) string {
	key := "thumper/" + subject.Key() + "/" + owner
	if len(key) <= longestDedupKey {
		return key
	}
	return fmt.Sprintf("thumper/%x", sha256.Sum256([]byte(key)))
}
