package slack_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts"
	"github.com/thumper/thumper/alerts/slack"
	"github.com/thumper/thumper/internal/rig"
	"github.com/thumper/thumper/internal/rig/fakeslack"
	"github.com/thumper/thumper/model"
)

var (
	began = time.Date(2026, 3, 9, 14, 2, 0, 0, time.UTC)
	now   = began.Add(12*time.Minute + 30*time.Second)
	links = model.Links{
		External: "https://thumper.example.com", Grafana: "https://grafana.example.com", UI: map[string]string{"prod": "https://rmq.example.com"},
	}
	startingKinds = []alerts.Kind{
		alerts.Opened, alerts.Missed, alerts.Digest, alerts.Affected, alerts.Escalated, alerts.FirstStart, alerts.Standing, alerts.AuditDigest, alerts.Trial,
	}
	replyKinds = []alerts.Kind{
		alerts.RuleAdded, alerts.Worsened, alerts.Reminder, alerts.Acknowledged, alerts.Silenced, alerts.Resolved, alerts.Reopened,
	}
)

// workspace is a Slack with both kinds of sender pointed at #payments.
type workspace struct {
	*fakeslack.Server
	t       testing.TB
	app     model.SlackApp
	channel alerts.Sender
	webhook alerts.Sender
}

func newWorkspace(t testing.TB) *workspace {
	w := &workspace{Server: fakeslack.New(t), t: t}
	w.LiftRateLimits()
	w.app = model.SlackApp{Token: model.Secret(w.Token()), AppToken: model.Secret(w.AppToken()), APIURL: w.APIURL()}
	routing, mentions := model.Routing{Slack: w.app, Links: links}, []string{"S0123ABCD"}
	w.channel = rig.Must(slack.NewChannel(routing, model.Receiver{Channel: "#payments", Mentions: mentions}))(t)
	w.webhook = rig.Must(slack.NewWebhook(routing, model.Receiver{URLs: []model.Secret{model.Secret(w.WebhookURL("#payments"))}, Mentions: mentions}))(t)
	return w
}

// send posts through a sender, and returns the newest message in the workspace.
func (w *workspace) send(through alerts.Sender, post alerts.Post) fakeslack.Message {
	w.t.Helper()
	if _, err := through.Send(w.t.Context(), post); err != nil {
		w.t.Fatalf("%s: %v", post.Kind, err)
	}
	all := w.Messages()
	return all[len(all)-1]
}

// follow sends a post about a new message; the newest message is then the reply, or the edited one.
func (w *workspace) follow(post alerts.Post) fakeslack.Message {
	w.t.Helper()
	post.Message = refOf(w.send(w.channel, postOf(alerts.Opened, orders())))
	return w.send(w.channel, post)
}

func refOf(m fakeslack.Message) alerts.MessageRef {
	return alerts.MessageRef{Channel: m.ChannelID, Timestamp: m.Timestamp}
}

func postOf(kind alerts.Kind, incidents ...model.Incident) alerts.Post {
	return alerts.Post{Kind: kind, At: now, Owner: "payments", Incidents: incidents}
}

func orders() model.Incident { return rig.Incident("orders.created", began) }

func many(n int) []model.Incident {
	incidents := make([]model.Incident, n)
	for i := range incidents {
		incidents[i] = rig.Incident(fmt.Sprintf("orders.shard-%04d", i), began)
	}
	return incidents
}

func failureOf(t *testing.T, err error) *alerts.SendError {
	t.Helper()
	failure, ok := errors.AsType[*alerts.SendError](err)
	if !ok {
		t.Fatalf("want a SendError, got %v", err)
	}
	return failure
}
