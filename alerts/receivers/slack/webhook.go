package slack

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
)

// webhookSender posts to an incoming webhook, which has no edits, threads or buttons.
type webhookSender struct {
	format
	client *request.Client
	url    model.Secret
	// workflow means that the URL starts a Workflow Builder workflow.
	workflow bool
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
	f, url := format{links: routing.Links, mentions: r.Mentions}, r.URLs[0]
	return &webhookSender{format: f, client: client, url: url, workflow: workflowURL.MatchString(url.Reveal())}, nil
}

func (w *webhookSender) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.RateLimitKey(model.SlackWebhook, w.url), Pace: pace}
}

// Send does not use the library's PostWebhook, which drops Slack's error code and puts the URL in its errors.
func (w *webhookSender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	reply, err := w.client.PostJSON(ctx, w.url, w.payload(post))
	code := replyCode(reply)
	failed, _ := errors.AsType[*notify.SendError](err)
	switch {
	case err == nil && (code == "ok" || code == "" && w.workflow):
	case err == nil && code == "":
		err = w.client.Fail(notify.Uncertain, `the answer was not "ok"; check webhook_url`)
	case code != "" && (err == nil || failed.Failure != notify.Retry && failed.Failure != notify.Uncertain):
		failure, advice := diagnose(code, "webhook_url", "its channel")
		err = w.client.Fail(failure, advice+" ("+code+")")
	}
	return notify.MessageRef{}, err
}

func (w *webhookSender) payload(post notify.Post) any {
	text, blocks := w.message(post, render.Options{})
	if w.workflow { // a workflow's variables cannot be nested
		return map[string]string{"text": text}
	}
	return slackapi.WebhookMessage{
		Text: text, Blocks: &slackapi.Blocks{BlockSet: blocks},
		Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false),
	}
}

var (
	codeFormat  = regexp.MustCompile(`^[a-z_]{1,60}$`)
	workflowURL = regexp.MustCompile(`^https?://[^/]+/(triggers|workflows)/`)
)

// replyCode returns Slack's code, such as "ok" or "no_service". A workflow puts it in JSON.
func replyCode(reply request.Reply) string {
	var result slackapi.SlackResponse
	switch {
	case json.Unmarshal(reply.Body, &result) != nil:
		return codeFormat.FindString(strings.TrimSpace(string(reply.Body)))
	case result.Ok:
		return "ok"
	}
	return codeFormat.FindString(result.Error)
}
