// Package slack sends posts to a channel or an incoming webhook, and handles presses of their buttons.
package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	f := format{links: routing.Links, mentions: r.Mentions, buttons: routing.Slack.AppToken != "", channel: r.Channel}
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

// Send posts, edits or replies.
func (c *channelSender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	isReply := render.IsReply(post.Kind) && post.Message.Timestamp != ""
	channel := c.name
	if isReply || post.Kind == notify.Refreshed {
		channel = post.Message.Channel
	}
	var place render.Options
	if isReply && post.Mention && slices.ContainsFunc(c.mentions, isBroadcast) {
		place.ThreadURL = permalink(post.Message) // in a thread, these mentions notify nobody
	} else {
		place.InThread = isReply
	}
	id, timestamp, posted, err := c.api.PostMessageWithResponseContext(ctx, channel, c.options(post, place)...)
	// If the first message was deleted, Slack posts the reply in the channel, and returns it without thread_ts.
	threadGone := place.InThread && posted.Timestamp != "" && posted.ThreadTimestamp == ""
	switch {
	case err != nil || id == "" || timestamp == "":
		return notify.MessageRef{}, c.api.sendError(err, "slack.token", "channel "+c.name)
	case isReply && !threadGone:
		return post.Message, nil
	}
	return notify.MessageRef{Channel: id, Timestamp: timestamp}, nil
}

func (c *channelSender) options(post notify.Post, place render.Options) []slackapi.MsgOption {
	text, blocks := c.message(post, place)
	options := []slackapi.MsgOption{
		slackapi.MsgOptionText(text, false), slackapi.MsgOptionBlocks(blocks...), slackapi.MsgOptionParse(false),
	}
	if post.Kind == notify.Refreshed {
		return append(options, slackapi.MsgOptionUpdate(post.Message.Timestamp))
	}
	options = append(options, slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
	if place.InThread {
		options = append(options, slackapi.MsgOptionTS(post.Message.Timestamp))
		// Nobody reads an old thread, so these replies also show in the channel.
		if post.Kind == notify.Reopened || post.Kind == notify.Worsened {
			options = append(options, slackapi.MsgOptionBroadcast())
		}
	}
	return options
}

// permalink is a message's address without the workspace's name. Slack redirects a signed-in reader.
func permalink(ref notify.MessageRef) string {
	return "https://slack.com/archives/" + ref.Channel + "/p" + strings.ReplaceAll(ref.Timestamp, ".", "")
}
