// Package receivers builds the sender for each kind of receiver, and holds
// those other than Slack: Alertmanager, PagerDuty and the JSON webhook.
package receivers

import (
	"fmt"
	"strings"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// New returns the receiver's sender. It makes no request.
func New(routing model.Routing, r model.Receiver) (sender notify.Sender, err error) {
	switch r.Kind {
	case model.SlackChannel:
		sender, err = slack.NewChannel(routing, r)
	case model.SlackWebhook:
		sender, err = slack.NewWebhook(routing, r)
	case model.Alertmanager:
		sender, err = newAlertmanager(routing.Links, r)
	case model.PagerDuty:
		sender, err = newPagerDuty(routing.Links, r)
	case model.JSONWebhook:
		sender, err = newWebhook(routing.Links, r)
	default:
		err = fmt.Errorf("unknown kind of receiver %q", r.Kind)
	}
	if err != nil {
		return nil, err
	}
	return sender, nil
}

// over reports whether the incident has ended for the post's owner.
func over(post notify.Post, in *model.Incident) bool {
	return post.Kind == notify.Resolved || !in.Open()
}

// summary is an incident in one line of at most so many bytes.
func summary(in *model.Incident, most int) string {
	text := slack.Headline(in)
	if in.Subject.Drill() {
		text = "[DRILL] " + text
	}
	if len(in.Findings) > 0 {
		text += ": " + display.Printable(in.Findings[0].Summary)
	}
	return display.Clip(text, most)
}

// description is what Slack would be told of the incident alone.
func description(links model.Links, post notify.Post, in *model.Incident) string {
	kind := notify.Opened
	if over(post, in) {
		kind = notify.Resolved
	}
	return slack.Describe(links, notify.Post{Kind: kind, At: post.At, Owner: post.Owner, Note: post.Note, Incidents: []model.Incident{*in}})
}

// rules names the rules that the incident breaks, or broke if it has closed.
func rules(in *model.Incident) string {
	var set model.RuleSet
	for i := range in.Findings {
		if f := &in.Findings[i]; f.Ended.IsZero() || !in.Open() {
			set |= model.Rules(f.Rule)
		}
	}
	return strings.Join(set.Names(), ",")
}

// accepted turns a reply into an error unless it is a success, quoting the server's reason.
func accepted(client *request.Client, reply request.Reply, err error) error {
	if err != nil || reply.OK() {
		return err
	}
	if strings.Contains(reply.Header.Get("Content-Type"), "html") {
		return client.Rejected(reply, "")
	}
	return client.Rejected(reply, strings.TrimSpace(string(reply.Body)))
}
