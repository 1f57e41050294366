package slack_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// startNotifier runs a notifier that posts to a fake Slack with the real rate limits.
func startNotifier(t *testing.T, s *fakeslack.Server) (publish func(...model.Incident)) {
	app, log := appOf(s), slog.New(slog.DiscardHandler)
	routing := model.Routing{Slack: app, DefaultOwner: "platform"}
	for _, name := range []string{"payments", "platform"} {
		channel := model.Receiver{Kind: model.SlackChannel, Channel: "#" + name}
		routing.Owners = append(routing.Owners, model.Owner{Name: name, Notify: true, Receivers: []model.Receiver{channel}})
	}
	var notifier *notify.Notifier
	notifier = rig.Must(notify.NewNotifier(notify.Options{
		Log: log, NewSender: receivers.New, Routing: routing, Watching: func() bool { return true },
		Describe: func(post notify.Post) string { return render.Text(routing.Links, post) },
		Lead:     func(ctx context.Context) { slack.Listen(ctx, app, notifier, nil, log) },
	}))(t)
	var running sync.WaitGroup
	running.Go(func() { notifier.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return func(incidents ...model.Incident) {
		notifier.Publish("prod", notify.Update{Incidents: incidents, Swept: true})
	}
}

func awaitText(t *testing.T, text string, messages func() []fakeslack.Message) {
	t.Helper()
	rig.Eventually(t, "Slack shows "+text, func() bool {
		return slices.ContainsFunc(messages(), func(m fakeslack.Message) bool { return m.Contains(text) })
	})
}

func TestAPressShowsInTheThreadAndTheResolutionFollows(t *testing.T) {
	t.Parallel()
	s, in := fakeslack.New(t), rig.Incident("orders", time.Now().Add(-time.Minute))
	publish := startNotifier(t, s)
	publish(in)
	rig.Eventually(t, "a message and a socket", func() bool { return len(s.In("#payments")) == 1 && s.Sockets() == 1 })
	head := s.In("#payments")[0]
	thread := func() []fakeslack.Message { return s.Replies(head) }
	rig.Check(t, s.Press(head, "Acknowledge", "oncall"))
	awaitText(t, "Acknowledged by oncall (UONCALL)", thread)
	rig.Check(t, s.Press(head, "Silence 1h", "oncall"))
	awaitText(t, "Silenced by oncall (UONCALL)", thread)
	publish(rig.Ended(in, time.Now(), model.Recovered))
	awaitText(t, "Recovered after", thread)
	awaitText(t, "✅ Resolved: orders", func() []fakeslack.Message { return s.In("#payments") })
	if heads := s.In("#payments"); len(heads) != 1 || len(heads[0].Buttons) > 0 {
		t.Errorf("the channel has %+v", heads)
	}
}

func TestAnArchivedChannelsAlertReachesTheDefaultOwnerWithTheReason(t *testing.T) {
	t.Parallel()
	s := fakeslack.New(t)
	s.SetChannel("#payments", fakeslack.Archived)
	startNotifier(t, s)(rig.Incident("orders", time.Now().Add(-time.Minute)))
	for _, text := range []string{"orders · backlog", "#payments is archived"} {
		awaitText(t, text, func() []fakeslack.Message { return s.In("#platform") })
	}
}

func Test200QueuesThatBreachTogetherAreAllNamed(t *testing.T) {
	t.Parallel()
	s, since := fakeslack.New(t), time.Now().Add(-time.Minute)
	var incidents []model.Incident
	for i := range 200 {
		incidents = append(incidents, rig.Incident(fmt.Sprintf("orders.shard-%03d", i), since))
	}
	startNotifier(t, s)(incidents...)
	for _, in := range incidents {
		awaitText(t, in.Subject.Name, s.Messages)
	}
	if n := len(s.Messages()); n > 2 {
		t.Errorf("it took %d messages", n)
	}
}
