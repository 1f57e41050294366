package slack

import (
	"context"
	"errors"
	"regexp"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/model"
)

// webhookSender posts to an incoming webhook, which has no edits, threads or buttons.
type webhookSender struct {
	format
	client *request.Client
	url    model.Secret
}

// NewWebhook returns the sender for a receiver with a webhook URL.
func NewWebhook(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	if len(r.URLs) != 1 {
		return nil, errors.New("a Slack webhook needs one URL")
	}
	client, err := request.New("Slack webhook", r, replyCode)
	if err := errors.Join(err, checkMentions(r.Mentions)); err != nil {
		return nil, err
	}
	return &webhookSender{format: format{links: routing.Links, mentions: r.Mentions}, client: client, url: r.URLs[0]}, nil
}

func (w *webhookSender) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.RateLimitKey(model.SlackWebhook, w.url), Pace: pace}
}

// Send does not use the library's PostWebhook, which drops Slack's error code and puts the URL in its errors.
func (w *webhookSender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	text, blocks := w.message(post, false)
	reply, err := w.client.PostJSON(ctx, w.url, slackapi.WebhookMessage{
		Text: text, Blocks: &slackapi.Blocks{BlockSet: blocks},
		Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false),
	})
	code := replyCode(reply)
	failed, _ := errors.AsType[*notify.SendError](err)
	switch {
	case err == nil && code != "ok":
		err = w.client.Fail(notify.Uncertain, `the answer was not "ok"; check webhook_url`)
	case err != nil && code != "" && failed.Failure != notify.Retry && failed.Failure != notify.Uncertain:
		failure, advice := diagnose(code, "webhook_url", "its channel")
		err = w.client.Fail(failure, advice+" ("+code+")")
	}
	return notify.MessageRef{}, err
}

var codeFormat = regexp.MustCompile(`^[a-z_]{1,60}$`)

// replyCode returns the reply's body if it is one of Slack's codes, such as "ok" or "no_service".
func replyCode(reply request.Reply) string {
	return codeFormat.FindString(strings.TrimSpace(string(reply.Body)))
}
