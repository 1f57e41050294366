// Package webhook sends each post as JSON to a URL.
package webhook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	pace         = 100 * time.Millisecond
	maxIncidents = 250
)

type sender struct {
	client *request.Client
	url    model.Secret
	links  model.Links
}

// payload is the body of a request. Its fields are public API.
type payload struct {
	Version   int              `json:"version"`
	Kind      notify.Kind      `json:"kind"`
	At        time.Time        `json:"at"`
	Owner     string           `json:"owner"`
	For       string           `json:"for,omitempty"`
	Urgent    bool             `json:"urgent"`
	Text      string           `json:"text"`
	Note      string           `json:"note,omitempty"`
	Rules     []model.Rule     `json:"rules,omitempty"`
	Incidents []incident       `json:"incidents"`
	Audit     []*model.Finding `json:"audit,omitempty"`
	Fixed     int              `json:"fixed,omitempty"`
	Report    *history.Report  `json:"report,omitempty"`
}

type incident struct {
	Key            string `json:"key"`
	Status         string `json:"status"`
	Drill          bool   `json:"drill,omitempty"`
	URL            string `json:"url,omitempty"`
	TimelineURL    string `json:"timeline_url,omitempty"`
	DeadLettersURL string `json:"dead_letters_url,omitempty"`
	*model.Incident
}

// New returns the sender for a webhook receiver.
func New(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	if len(r.URLs) != 1 {
		return nil, errors.New("a webhook needs one URL")
	}
	// An unknown server may repeat a secret in any encoding, so errors do not quote its reply.
	client, err := request.New("webhook", r, request.QuoteNothing)
	if err != nil {
		return nil, err
	}
	return &sender{client: client, url: r.URLs[0], links: routing.Links}, nil
}

func (s *sender) Traits() notify.Traits {
	key := request.RateLimitKey(model.JSONWebhook, s.url)
	return notify.Traits{RateLimitKey: key, Pace: pace, Program: true, MaxIncidents: maxIncidents}
}

func (s *sender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	body := payload{
		Version: 1, Kind: post.Kind, At: post.At, Owner: post.Owner, For: post.For, Urgent: post.Mention,
		Text: render.Text(s.links, post), Note: post.Note, Rules: slices.Collect(post.Rules.All()),
		Audit: post.Audit, Fixed: post.Fixed, Report: post.Report, Incidents: make([]incident, len(post.Incidents)),
	}
	for i := range post.Incidents {
		in, status := &post.Incidents[i], "open"
		if render.Closed(post, in) {
			status = "closed"
		}
		body.Incidents[i] = incident{
			Key: in.Subject.Key(), Status: status, Drill: in.Subject.Drill(), Incident: in,
			URL: display.PageURL(s.links, in.Subject), TimelineURL: display.IncidentURL(s.links, in.ID),
			DeadLettersURL: render.DeadLettersURL(s.links, in),
		}
	}
	_, err := s.client.PostJSON(ctx, s.url, body)
	return notify.MessageRef{}, err
}
