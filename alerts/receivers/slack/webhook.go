package slack

import (
	"context"
	"errors"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/model"
)

// Webhook posts to an incoming webhook, where every message has to stand alone.
type Webhook struct {
	http     *request.Client
	address  model.Secret
	links    model.Links
	mentions []string
}

// NewWebhook returns the sender for a receiver with a webhook URL.
func NewWebhook(routing model.Routing, r model.Receiver) (*Webhook, error) {
	if len(r.URLs) != 1 {
		return nil, errors.New("a Slack webhook needs one URL")
	}
	client, err := request.New("Slack webhook", r)
	if err = errors.Join(err, checkMentions(r.Mentions)); err != nil {
		return nil, err
	}
	return &Webhook{http: client, address: r.URLs[0], links: routing.Links, mentions: r.Mentions}, nil
}

// Traits implements notify.Sender.
func (w *Webhook) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.Lane(model.SlackWebhook, w.address), Pace: pace}
}

// Send posts a new message. It does without the library's PostWebhook, which
// drops Slack's reason for a refusal and puts the URL in its errors.
func (w *Webhook) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	m := compose(w.links, post, audience{mentions: w.mentions})
	reply, err := w.http.PostJSON(ctx, w.address, slackapi.WebhookMessage{
		Text: m.text(), Blocks: &slackapi.Blocks{BlockSet: m.blocks()}, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false),
	})
	if err != nil {
		return notify.MessageRef{}, err
	}
	return notify.MessageRef{}, w.verdict(reply)
}

func (w *Webhook) verdict(reply request.Reply) error {
	code := strings.TrimSpace(string(reply.Body))
	if !errorCode.MatchString(code) {
		code = ""
	}
	switch {
	case reply.OK() && code == "ok":
		return nil
	case reply.OK():
		return w.http.Fail(notify.Uncertain, `the answer was not "ok"; check webhook_url`)
	}
	rejected := w.http.Rejected(reply, code)
	if code == "" || rejected.Failure == notify.Retry || rejected.Failure == notify.Uncertain {
		return rejected
	}
	failure, advice := diagnose(code, place{token: "webhook_url", channel: "its channel"})
	return w.http.Fail(failure, advice+" ("+code+")")
}
