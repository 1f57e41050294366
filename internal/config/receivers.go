package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// receivers builds an owner's receivers. If a receiver needs an optional
// variable, ${NAME:-}, and that is empty, it skips the receiver and adds a note.
func (l *loader) receivers(app slackSection, owner ownerSection) (all []model.Receiver) {
	keep := func(s receiver, r model.Receiver, usable bool) {
		r.MinSeverity = cmp.Or(s.MinSeverity, r.MinSeverity, model.Info)
		switch {
		case !usable:
			l.note(s.start, "owner %s is not notified by %s, because a variable that it needs is not set", owner.Name, r.Kind)
		case slices.ContainsFunc(all, func(other model.Receiver) bool { return other.Kind == r.Kind }):
			l.add(s.start, "slack: an owner has at most one channel and one webhook_url")
		default:
			all = append(all, r)
		}
	}
	for _, s := range owner.Slack {
		l.checkSlack(app, s)
		if s.isGiven("channel") {
			r := model.Receiver{Kind: model.SlackChannel, Channel: strings.TrimSpace(s.Channel), Mentions: s.Mention}
			keep(s.receiver, r, s.hasValue("channel") && app.hasValue("token"))
		}
		if s.isGiven("webhook_url") {
			urls := []model.Secret{s.WebhookURL.withCredentials()}
			r := model.Receiver{Kind: model.SlackWebhook, URLs: urls, Mentions: s.Mention}
			keep(s.receiver, r, s.hasValue("webhook_url"))
		}
	}
	if s := owner.Alertmanager; s != nil {
		keep(s.receiver, l.httpReceiver(model.Alertmanager, &s.parsedKeys, s.httpLogin, s.URLs), s.hasValue("urls"))
	}
	if s := owner.PagerDuty; s != nil {
		keep(s.receiver, model.Receiver{
			Kind: model.PagerDuty, MinSeverity: model.Critical, RoutingKey: s.RoutingKey,
			URLs: []model.Secret{s.URL.withCredentials()}, TLS: l.tls(s.TLS),
		}, s.hasValue("routing_key"))
	}
	if s := owner.Webhook; s != nil {
		keep(s.receiver, l.httpReceiver(model.JSONWebhook, &s.parsedKeys, s.httpLogin, []address{s.URL}), s.hasValue("url"))
	}
	return all
}

func (l *loader) checkSlack(app slackSection, s slackReceiver) {
	switch {
	case !s.isGiven("channel") && !s.isGiven("webhook_url"):
		l.add(s.start, "slack: give a channel or a webhook_url")
	case strings.Contains(s.Channel, "://"):
		l.add(s.at("channel"), "channel takes a name or an ID; a webhook goes under webhook_url")
	case s.hasValue("channel") && s.hasValue("webhook_url") && app.hasValue("token"):
		l.add(s.at("webhook_url"), "slack: give a channel or a webhook_url, not both; a webhook has its own channel")
	case s.hasValue("channel") && !app.isGiven("token") && l.path == "":
		l.add(s.at("channel"), "a Slack channel needs THUMPER_SLACK_TOKEN; without a bot, use THUMPER_SLACK_WEBHOOK_URL")
	case s.hasValue("channel") && !app.isGiven("token"):
		l.add(s.at("channel"), "a Slack channel needs slack.token in the main file, or THUMPER_SLACK_TOKEN; "+
			"without a bot, use webhook_url")
	case len(s.Mention) > model.MaxMentions:
		l.add(s.at("mention"), "mention takes at most %d IDs; use a group", model.MaxMentions)
	}
}

func (l *loader) httpReceiver(kind model.ReceiverKind, s *parsedKeys, keys httpLogin, urls []address) model.Receiver {
	r := model.Receiver{Kind: kind, BearerToken: keys.BearerToken, TLS: l.tls(keys.TLS)}
	r.Username, r.Password = l.httpCredentials(s, keys, urls)
	for _, url := range uniqueURLs(urls) {
		if kind == model.Alertmanager {
			url = strings.TrimSuffix(strings.TrimRight(url, "/"), "/api/v2/alerts")
		}
		r.URLs = append(r.URLs, model.Secret(url))
	}
	return r
}
