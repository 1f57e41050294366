// Package slack sends posts to a channel or an incoming webhook, and handles presses of their buttons.
package slack

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
)

// pace is Slack's rate limit for one channel, and for one webhook.
const pace = time.Second

// channelSender posts as the app's bot user, so it can edit, reply and show buttons.
type channelSender struct {
	format
	api  api
	name string
}

// NewChannel returns the sender for a receiver that names a channel.
func NewChannel(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	if routing.Slack.Token == "" {
		return nil, errors.New("posting to a Slack channel needs slack.token")
	}
	a, err := newAPI(routing.Slack, r.TLS)
	if err := errors.Join(err, checkMentions(r.Mentions)); err != nil {
		return nil, err
	}
	f := format{links: routing.Links, mentions: r.Mentions, buttons: routing.Slack.AppToken != ""}
	return &channelSender{format: f, api: a, name: r.Channel}, nil
}

func checkMentions(mentions []string) error {
	if len(mentions) > model.MaxMentions {
		return fmt.Errorf("a Slack receiver takes at most %d mentions; use a group", model.MaxMentions)
	}
	for _, id := range mentions {
		if !model.ValidMention(id) {
			return fmt.Errorf(`mention %q is not a Slack user or group ID, "here" or "channel"`, id)
		}
	}
	return nil
}

func (c *channelSender) Traits() notify.Traits {
	key := "slack:" + strings.ToLower(strings.TrimPrefix(c.name, "#"))
	return notify.Traits{RateLimitKey: key, Pace: pace, Threads: true}
}

// Send posts, edits or replies. For a reply, it returns the first message of the thread.
func (c *channelSender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	channel, inThread := c.name, render.IsReply(post.Kind) && post.Message.Timestamp != ""
	text, blocks := c.message(post, inThread)
	options := []slackapi.MsgOption{
		slackapi.MsgOptionText(text, false), slackapi.MsgOptionBlocks(blocks...), slackapi.MsgOptionParse(false),
	}
	if post.Kind == notify.Refreshed {
		channel = post.Message.Channel
		options = append(options, slackapi.MsgOptionUpdate(post.Message.Timestamp))
	} else {
		options = append(options, slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
	}
	if inThread {
		channel = post.Message.Channel
		options = append(options, slackapi.MsgOptionTS(post.Message.Timestamp))
		// Nobody reads an old thread, so these replies also show in the channel.
		if post.Kind == notify.Reopened || post.Kind == notify.Worsened {
			options = append(options, slackapi.MsgOptionBroadcast())
		}
	}
	id, timestamp, _, err := c.api.SendMessageContext(ctx, channel, options...)
	switch {
	case err != nil || id == "" || timestamp == "":
		return notify.MessageRef{}, c.api.sendError(err, "slack.token", "channel "+c.name)
	case inThread:
		return post.Message, nil
	}
	return notify.MessageRef{Channel: id, Timestamp: timestamp}, nil
}
