package receivers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

type webhook struct {
	http    *request.Client
	address model.Secret
	links   model.Links
}

// payload is the body of a webhook's request. Its fields are public API.
type payload struct {
	Version   int               `json:"version"`
	Kind      notify.Kind       `json:"kind"`
	At        time.Time         `json:"at"`
	Owner     string            `json:"owner"`
	Urgent    bool              `json:"urgent"`
	Text      string            `json:"text"`
	Note      string            `json:"note,omitempty"`
	Rules     []model.Rule      `json:"rules,omitempty"`
	Incidents []payloadIncident `json:"incidents"`
	Audit     []*model.Finding  `json:"audit,omitempty"`
	Fixed     int               `json:"fixed,omitempty"`
}

type payloadIncident struct {
	Key    string `json:"key"`
	Status string `json:"status"`
	Drill  bool   `json:"drill,omitempty"`
	URL    string `json:"url,omitempty"`
	*model.Incident
}

func newWebhook(links model.Links, r model.Receiver) (*webhook, error) {
	if len(r.URLs) != 1 {
		return nil, errors.New("a webhook needs one URL")
	}
	client, err := request.New("webhook", r)
	if err != nil {
		return nil, err
	}
	return &webhook{http: client, address: r.URLs[0], links: links}, nil
}

func (w *webhook) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.Lane(model.JSONWebhook, w.address), Pace: 100 * time.Millisecond, MaxIncidents: 250}
}

func (w *webhook) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	body := payload{
		Version: 1, Kind: post.Kind, At: post.At, Owner: post.Owner, Urgent: post.Mention, Text: slack.Describe(w.links, post),
		Note: post.Note, Rules: slices.Collect(post.Rules.All()), Audit: post.Audit, Fixed: post.Fixed,
		Incidents: make([]payloadIncident, len(post.Incidents)),
	}
	for i := range post.Incidents {
		in, status := &post.Incidents[i], "open"
		if over(post, in) {
			status = "closed"
		}
		body.Incidents[i] = payloadIncident{Key: in.Subject.Key(), Status: status, Drill: in.Subject.Drill(), URL: display.PageURL(w.links, in.Subject), Incident: in}
	}
	reply, err := w.http.PostJSON(ctx, w.address, body)
	if err == nil && !reply.OK() {
		// An unknown server may repeat the request in any encoding, so its words are not quoted.
		err = w.http.Rejected(reply, "")
	}
	return notify.MessageRef{}, err
}
