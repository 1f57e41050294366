package slack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
)

// pace is Slack's limit for one channel, and for one webhook.
const pace = time.Second

var errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

func checkMentions(mentions []string) error {
	if len(mentions) > model.MaxMentions {
		return fmt.Errorf("a Slack receiver takes at most %d mentions; use a group", model.MaxMentions)
	}
	for _, id := range mentions {
		if !model.ValidMention(id) {
			return fmt.Errorf("mention %q is not a Slack user or group ID, \"here\" or \"channel\"", id)
		}
	}
	return nil
}

// Channel posts as the app's bot user, and so can edit, reply and show buttons.
type Channel struct {
	api      api
	name     string
	links    model.Links
	audience audience
}

// NewChannel returns the sender for a receiver that names a channel.
func NewChannel(routing model.Routing, r model.Receiver) (*Channel, error) {
	if routing.Slack.Token == "" {
		return nil, errors.New("posting to a Slack channel needs slack.token")
	}
	a, err := newAPI(routing.Slack, r.TLS)
	if err = errors.Join(err, checkMentions(r.Mentions)); err != nil {
		return nil, err
	}
	to := audience{mentions: r.Mentions, buttons: routing.Slack.AppToken != ""}
	return &Channel{api: a, name: r.Channel, links: routing.Links, audience: to}, nil
}

// Traits implements notify.Sender.
func (c *Channel) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: "slack:" + strings.ToLower(strings.TrimPrefix(c.name, "#")), Pace: pace, Threads: true}
}

// Send posts, edits or replies. For a reply it returns the message at the head of the thread.
func (c *Channel) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	to, channel := c.audience, c.name
	to.inThread = isReply(post.Kind) && post.Message.Timestamp != ""
	m := compose(c.links, post, to)
	options := []slackapi.MsgOption{slackapi.MsgOptionText(m.text(), false), slackapi.MsgOptionBlocks(m.blocks()...), slackapi.MsgOptionParse(false)}
	if post.Kind == notify.Refreshed {
		channel = post.Message.Channel
		options = append(options, slackapi.MsgOptionUpdate(post.Message.Timestamp))
	} else {
		options = append(options, slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
	}
	if to.inThread {
		channel = post.Message.Channel
		options = append(options, slackapi.MsgOptionTS(post.Message.Timestamp))
		// Nobody watches an old thread, so bad news also shows in the channel.
		if post.Kind == notify.Reopened || post.Kind == notify.Worsened {
			options = append(options, slackapi.MsgOptionBroadcast())
		}
	}
	id, timestamp, _, err := c.api.SendMessageContext(ctx, channel, options...)
	if err == nil && (id == "" || timestamp == "") {
		err = errEmptyReply
	}
	switch {
	case err != nil:
		return notify.MessageRef{}, c.api.explain(err, place{token: "slack.token", channel: "channel " + c.name})
	case to.inThread:
		return post.Message, nil
	}
	return notify.MessageRef{Channel: id, Timestamp: timestamp}, nil
}
