package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

const pagerDutyEvents = "https://events.pagerduty.com/v2/enqueue"

// receivers leaves out, with a note, each one whose ${NAME:-} came to nothing.
func (l *loader) receivers(app slackSection, owner ownerSection) (all []model.Receiver) {
	keep := func(s receiver, r model.Receiver, usable bool) {
		r.MinSeverity = cmp.Or(s.MinSeverity, r.MinSeverity, model.Info)
		switch {
		case !usable:
			l.note(s.start, "owner %s is not told by %s, since a variable that it needs is not set", owner.Name, r.Kind)
		case slices.ContainsFunc(all, func(other model.Receiver) bool { return other.Kind == r.Kind }):
			l.add(s.start, "slack: an owner has at most one channel and one webhook_url")
		default:
			all = append(all, r)
		}
	}
	for _, s := range owner.Slack {
		l.checkSlack(app, s)
		if s.has("channel") {
			r := model.Receiver{Kind: model.SlackChannel, Channel: strings.TrimSpace(s.Channel), Mentions: s.Mention}
			keep(s.receiver, r, s.states("channel") && app.states("token"))
		}
		if s.has("webhook_url") {
			r := model.Receiver{Kind: model.SlackWebhook, URLs: []model.Secret{s.WebhookURL.whole()}, Mentions: s.Mention}
			keep(s.receiver, r, s.states("webhook_url"))
		}
	}
	if s := owner.Alertmanager; s != nil {
		keep(s.receiver, l.httpReceiver(model.Alertmanager, &s.written, s.httpLogin, s.URLs), s.states("urls"))
	}
	if s := owner.PagerDuty; s != nil {
		keep(s.receiver, model.Receiver{
			Kind: model.PagerDuty, MinSeverity: model.Critical, RoutingKey: s.RoutingKey,
			URLs: []model.Secret{cmp.Or(s.URL.whole(), pagerDutyEvents)}, TLS: l.trust(s.TLS),
		}, s.states("routing_key"))
	}
	if s := owner.Webhook; s != nil {
		keep(s.receiver, l.httpReceiver(model.JSONWebhook, &s.written, s.httpLogin, []address{s.URL}), s.states("url"))
	}
	return all
}

func (l *loader) checkSlack(app slackSection, s slackReceiver) {
	switch {
	case !s.has("channel") && !s.has("webhook_url"):
		l.add(s.start, "slack: give a channel or a webhook_url")
	case strings.Contains(s.Channel, "://"):
		l.add(s.at("channel"), "channel takes a name or an ID; a webhook goes under webhook_url")
	case s.states("channel") && s.states("webhook_url") && app.states("token"):
		l.add(s.at("webhook_url"), "slack: give a channel or a webhook_url, not both; a webhook has a channel of its own")
	case s.states("channel") && !app.has("token"):
		l.add(s.at("channel"), "a Slack channel needs slack.token at the top of the main file; without a bot, use webhook_url")
	case len(s.Mention) > model.MaxMentions:
		l.add(s.at("mention"), "mention takes at most %d IDs; use a group", model.MaxMentions)
	}
}

func (l *loader) httpReceiver(kind model.ReceiverKind, w *written, keys httpLogin, addresses []address) model.Receiver {
	r := model.Receiver{Kind: kind, BearerToken: keys.BearerToken, TLS: l.trust(keys.TLS)}
	r.Username, r.Password = l.httpCredentials(w, keys, addresses)
	for _, url := range texts(addresses) {
		if kind == model.Alertmanager {
			url = strings.TrimSuffix(strings.TrimRight(url, "/"), "/api/v2/alerts")
		}
		r.URLs = append(r.URLs, model.Secret(url))
	}
	return r
}
