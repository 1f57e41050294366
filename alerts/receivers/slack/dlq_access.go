package slack

import (
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// privateChannel is the name that Slack gives for every private channel in a press.
const privateChannel = "privategroup"

// These return a refusal, in mrkdwn, or "" if the press is allowed.

// checkOriginal refuses a press on a copy of a message, such as one that was shared to another channel.
// Only Thumper can have posted the original, so its button's value says truly where it was posted.
func checkOriginal(press *slackapi.InteractionCallback, t dlqTarget) string {
	in := press.Channel
	named := sameChannel(t.channel, in.ID) || sameChannel(t.channel, in.Name) || in.Name == privateChannel
	if press.Container.Type != "message" || press.Container.ChannelID != in.ID || !named {
		return "Nothing was done, because this button works only in the channel where Thumper posted it."
	}
	return ""
}

// checkChannel requires that the running config still sends the owner's alerts to the button's channel:
// its own, the one that it escalates to, or the default owner's, which gets them when its own fails.
func checkChannel(routing model.Routing, t dlqTarget) string {
	owner, ok := routing.Owner(t.Owner)
	if !ok {
		return escape("Nothing was done, because the config has no owner " + display.Printable(t.Owner) +
			". If it was renamed, use a newer message.")
	}
	for _, name := range []string{owner.Name, owner.EscalateTo, routing.DefaultOwner} {
		if reader, ok := routing.Owner(name); ok && postsTo(reader, t.channel) {
			return ""
		}
	}
	return escape("Nothing was done, because the alerts of " + display.Printable(t.Owner) +
		" no longer go to this channel. Use a newer message.")
}

func checkOperator(routing model.Routing, t dlqTarget, user string) string {
	const maxNamed = 20
	owner, _ := routing.Owner(t.Owner)
	name := escape(display.Printable(t.Owner))
	switch {
	case slices.Contains(owner.Operators, user):
		return ""
	case len(owner.Operators) == 0:
		return "Nobody may replay the dead letters of " + name + " from Slack. To turn that on, add Slack user IDs " +
			"to that owner's operators in Thumper's config. Your ID is " + escape(user) + "."
	}
	operators := make([]string, len(owner.Operators))
	for i, id := range owner.Operators {
		_, operators[i] = mention(id) // in a private answer, this notifies nobody
	}
	return "Only the operators of " + name + " may do this: " + display.SomeOf(operators, maxNamed) + "."
}

// showsErrors is true only in the owner's own channel, because the owner has not chosen who reads the others.
func showsErrors(routing model.Routing, t dlqTarget) bool {
	owner, _ := routing.Owner(t.Owner)
	return owner.ShowErrors && postsTo(owner, t.channel)
}

func postsTo(owner model.Owner, channel string) bool {
	return slices.ContainsFunc(owner.Receivers, func(r model.Receiver) bool {
		return r.Kind == model.SlackChannel && sameChannel(r.Channel, channel)
	})
}

func sameChannel(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, "#"), strings.TrimPrefix(b, "#"))
}
