// Package pagerduty sends incidents to PagerDuty's Events API v2.
package pagerduty

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	neturl "net/url"
	"regexp"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// The API's address and limits.
const (
	defaultURL       = "https://events.pagerduty.com/v2/enqueue"
	pace             = time.Minute / 120
	maxDedupKeyBytes = 255
)

var routingKeyError = regexp.MustCompile(`(?i)routing[ _]key`)

type sender struct {
	client   *request.Client
	url, key model.Secret
	// changeURL takes change events. It is empty if this receiver cannot be sent any.
	changeURL model.Secret
	links     model.Links
}

type event struct {
	RoutingKey string  `json:"routing_key"`
	Action     string  `json:"event_action,omitempty"`
	DedupKey   string  `json:"dedup_key,omitempty"`
	Payload    payload `json:"payload,omitzero"`
	Client     string  `json:"client,omitempty"`
	ClientURL  string  `json:"client_url,omitempty"`
	Links      []link  `json:"links,omitempty"`
}

type payload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  model.Severity    `json:"severity,omitempty"`
	Timestamp time.Time         `json:"timestamp,omitzero"`
	Component string            `json:"component,omitempty"`
	Group     string            `json:"group,omitempty"`
	Class     string            `json:"class,omitempty"`
	Details   map[string]string `json:"custom_details,omitempty"`
}

type link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

// New returns the sender for a PagerDuty receiver.
func New(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	if r.RoutingKey == "" {
		return nil, errors.New("a PagerDuty receiver needs a routing key")
	}
	client, err := request.New("PagerDuty", r, request.QuoteBody)
	if err != nil {
		return nil, err
	}
	return &sender{
		client: client, url: eventsURL(r), changeURL: changeURL(r), key: r.RoutingKey, links: routing.Links,
	}, nil
}

func eventsURL(r model.Receiver) model.Secret { return cmp.Or(cmp.Or(r.URLs...), defaultURL) }

// changeURL is empty if the URL is not of the standard form, or if the key starts with R.
// Such a key belongs to a ruleset or an orchestration, which takes no change events.
func changeURL(r model.Receiver) model.Secret {
	base, ok := strings.CutSuffix(eventsURL(r).Reveal(), "/v2/enqueue")
	if !ok || strings.HasPrefix(r.RoutingKey.Reveal(), "R") {
		return ""
	}
	return model.Secret(base + "/v2/change/enqueue")
}

// TrialResult says what became of a test message that the receiver accepted.
func TrialResult(r model.Receiver) string {
	if changeURL(r) == "" {
		return "accepted; it pages nobody, and is not shown in PagerDuty"
	}
	return "accepted; it pages nobody, and is listed in the service's recent changes"
}

func (s *sender) Traits() notify.Traits {
	key := request.RateLimitKey(model.PagerDuty, s.key)
	return notify.Traits{RateLimitKey: key, Pace: pace, Stateful: true, Pages: true, MaxIncidents: 1}
}

func (s *sender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	url, e := s.url, event{}
	switch {
	case post.Kind == notify.Trial:
		url, e = s.trial(post)
	case len(post.Incidents) == 1 && len(post.Alerts) == 1:
		e = s.event(post, &post.Incidents[0])
	default:
		return notify.MessageRef{}, s.client.Fail(notify.Refused, "an event must have exactly one incident and its alert")
	}
	e.RoutingKey = s.key.Reveal()
	reply, err := s.client.PostJSON(ctx, url, e)
	// A bad key gets the same status as a bad event, but an operator can fix it.
	if reply.Status == http.StatusBadRequest && routingKeyError.Match(reply.Body) {
		err = s.client.Fail(notify.Unreachable, "routing_key is not valid: copy the key of an Events API v2 integration")
	}
	return notify.MessageRef{}, err
}

// trial returns an event that pages nobody, and its URL. It is a change event, which shows on the service's page.
// Where that is not possible, the event instead resolves an alert that does not exist.
func (s *sender) trial(post notify.Post) (model.Secret, event) {
	if s.changeURL == "" {
		return s.url, event{Action: "resolve", DedupKey: "thumper/trial"}
	}
	change := payload{Summary: render.TrialSummary(post.Owner), Source: "Thumper", Timestamp: post.At}
	return s.changeURL, event{Payload: change}
}

func (s *sender) event(post notify.Post, in *model.Incident) event {
	key, action := dedupKey(post.Alerts[0], in.Subject), "trigger"
	if render.Closed(post, in) {
		action = "resolve" // it has a payload too, which says how the incident ended
	} else if in.Acknowledged != nil && post.Kind != notify.Opened {
		// PagerDuty ignores an acknowledgement of an alert that was not triggered first.
		return event{Action: "acknowledge", DedupKey: key}
	}
	text := render.NewAlert(s.links, post, in)
	e := event{Action: action, DedupKey: key, Client: "Thumper", ClientURL: display.PageURL(s.links, in.Subject)}
	e.Payload = payload{
		Summary: text.Summary, Source: cmp.Or(in.Subject.Cluster, "Thumper"), Severity: cmp.Or(in.Severity, model.Warning),
		Timestamp: in.FirstEvidence(),
		Component: display.SubjectName(in.Subject), Group: in.Subject.Vhost, Class: text.Rules,
		Details: map[string]string{"owner": post.Owner, "description": text.Description},
	}
	maps.Copy(e.Payload.Details, text.Outcome)
	for _, l := range text.Links {
		e.Links = append(e.Links, link{Href: l.URL, Text: l.Text})
	}
	return e
}

// dedupKey is the same on every replica. It includes the owners, so that two
// owners who share a service do not resolve each other's alerts.
func dedupKey(alert notify.Alert, subject model.Subject) string {
	key := "thumper/" + subject.Key() + "/" + alert.Owner
	if alert.For != "" {
		key += "?for=" + neturl.QueryEscape(alert.For) // not a slash, which an owner's name may contain
	}
	if len(key) <= maxDedupKeyBytes {
		return key
	}
	return fmt.Sprintf("thumper/%x", sha256.Sum256([]byte(key)))
}
