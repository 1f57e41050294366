package slack_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

var (
	began = time.Date(2026, 3, 9, 14, 2, 0, 0, time.UTC)
	now   = began.Add(12*time.Minute + 30*time.Second)
	links = model.Links{
		External: "https://thumper.example.com", Grafana: "https://grafana.example.com",
		UI: map[string]string{"prod": "https://rmq.example.com"},
	}
	startingKinds = []notify.Kind{
		notify.Opened, notify.Missed, notify.Digest, notify.Affected, notify.Escalated,
		notify.FirstStart, notify.Standing, notify.AuditDigest, notify.LeftOpen, notify.Trial,
	}
	replyKinds = []notify.Kind{
		notify.RuleAdded, notify.Worsened, notify.Reminder,
		notify.Acknowledged, notify.Silenced, notify.Resolved, notify.Reopened,
	}
)

// workspace is a fake Slack, with both kinds of sender for #payments.
type workspace struct {
	*fakeslack.Server
	t       testing.TB
	app     model.SlackApp
	channel notify.Sender
	webhook notify.Sender
}

func appOf(s *fakeslack.Server) model.SlackApp {
	return model.SlackApp{Token: model.Secret(s.Token()), AppToken: model.Secret(s.AppToken()), APIURL: s.APIURL()}
}

func newWorkspace(t testing.TB) *workspace {
	w := &workspace{Server: fakeslack.New(t), t: t}
	w.DisableRateLimits()
	w.app = appOf(w.Server)
	routing, mentions := model.Routing{Slack: w.app, Links: links}, []string{"S0123ABCD"}
	w.channel = rig.Must(slack.NewChannel(routing, model.Receiver{Channel: "#payments", Mentions: mentions}))(t)
	urls := []model.Secret{model.Secret(w.WebhookURL("#payments"))}
	w.webhook = rig.Must(slack.NewWebhook(routing, model.Receiver{URLs: urls, Mentions: mentions}))(t)
	return w
}

// send posts through a sender, and returns the newest message in the workspace.
func (w *workspace) send(sender notify.Sender, post notify.Post) fakeslack.Message {
	w.t.Helper()
	if _, err := sender.Send(w.t.Context(), post); err != nil {
		w.t.Fatalf("%s: %v", post.Kind, err)
	}
	all := w.Messages()
	return all[len(all)-1]
}

// followUp opens an incident and sends the post about it. It returns the reply, or the edited message.
func (w *workspace) followUp(post notify.Post) fakeslack.Message {
	w.t.Helper()
	post.Message = refOf(w.send(w.channel, postOf(notify.Opened, orders())))
	return w.send(w.channel, post)
}

func refOf(m fakeslack.Message) notify.MessageRef {
	return notify.MessageRef{Channel: m.ChannelID, Timestamp: m.Timestamp}
}

func postOf(kind notify.Kind, incidents ...model.Incident) notify.Post {
	return notify.Post{Kind: kind, At: now, Owner: "payments", Incidents: incidents}
}

// affected is a post about a cause that two incidents of payments are folded into.
func affected(kind notify.Kind, cause model.Incident) notify.Post {
	post := postOf(kind, append([]model.Incident{cause}, many(2)...)...)
	post.For = "payments"
	return post
}

func orders() model.Incident { return rig.Incident("orders.created", began) }

func many(n int) []model.Incident {
	incidents := make([]model.Incident, n)
	for i := range incidents {
		incidents[i] = rig.Incident(fmt.Sprintf("orders.shard-%04d", i), began)
	}
	return incidents
}

func sendError(t *testing.T, err error) *notify.SendError {
	t.Helper()
	failure, ok := errors.AsType[*notify.SendError](err)
	if !ok {
		t.Fatalf("want a SendError, got %v", err)
	}
	return failure
}
