// Package receivers lists the kinds of receiver. Each kind has a package below this one.
package receivers

import (
	"fmt"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/alertmanager"
	"github.com/thumper/thumper/alerts/receivers/pagerduty"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/receivers/webhook"
	"github.com/thumper/thumper/model"
)

var kinds = map[model.ReceiverKind]struct {
	newSender   func(model.Routing, model.Receiver) (notify.Sender, error)
	trialResult func(model.Receiver) string
}{
	model.SlackChannel: {slack.NewChannel, always("posted")},
	model.SlackWebhook: {slack.NewWebhook, always("posted")},
	model.Alertmanager: {alertmanager.New, always("every member has the alert ThumperTrial, which ends after 2m")},
	model.PagerDuty:    {pagerduty.New, pagerduty.TrialResult},
	model.JSONWebhook:  {webhook.New, always("accepted")},
}

func always(text string) func(model.Receiver) string {
	return func(model.Receiver) string { return text }
}

// New returns the receiver's sender. It makes no request.
func New(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	kind, ok := kinds[r.Kind]
	if !ok {
		return nil, fmt.Errorf("unknown kind of receiver %q", r.Kind)
	}
	return kind.newSender(routing, r)
}

// TrialResult is what test-alert prints when the receiver has accepted the test message.
func TrialResult(r model.Receiver) string {
	if kind, ok := kinds[r.Kind]; ok {
		return kind.trialResult(r)
	}
	return ""
}
