package notify_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

const mention = "S0123ABCD"

// slackEnv is a notifier with the real senders, and a Slack stand-in that enforces Slack's limits.
type slackEnv struct {
	history *history.Recorder
	*notify.Notifier
	t       *testing.T
	slack   *fakeslack.Server
	tracker *tracker.Tracker
}

func newSlackEnv(t *testing.T, alsoForPayments ...model.Receiver) *slackEnv {
	t.Parallel()
	o := &slackEnv{t: t, slack: fakeslack.New(t), tracker: tracker.New(tracker.State{})}
	o.history = historytest.New(time.Now())
	routing := model.Routing{
		DefaultOwner: "platform",
		Slack: model.SlackApp{
			Token: model.Secret(o.slack.Token()), AppToken: model.Secret(o.slack.AppToken()), APIURL: o.slack.APIURL(),
		},
	}
	for _, name := range []string{"payments", "platform"} {
		channel := model.Receiver{Kind: model.SlackChannel, Channel: "#" + name, Mentions: []string{mention}}
		routing.Owners = append(routing.Owners, model.Owner{Name: name, Notify: true, Receivers: []model.Receiver{channel}})
	}
	routing.Owners[0].Receivers = append(routing.Owners[0].Receivers, alsoForPayments...)
	o.Notifier = rig.Must(notify.NewNotifier(notify.Options{
		Routing: routing, NewSender: receivers.New, History: o.history,
		Lead: func(ctx context.Context) {
			slack.Listen(ctx, routing.Slack, o.Notifier, nil, slog.New(slog.DiscardHandler))
		},
	}))(t)
	var running sync.WaitGroup
	running.Go(func() { o.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return o
}

// breach makes n more of an owner's queues critical; call publish afterwards.
func (o *slackEnv) breach(owner string, n int, uncovered bool) {
	for i := range n {
		s := model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: fmt.Sprintf("%s.q%d", owner, i)}
		o.tracker.Observe(time.Now(), model.Judgement{Subject: s, Judged: model.AllRules, Breaches: []model.Finding{{
			Rule: model.Backlog, Subject: s, Vhost: s.Vhost, Queue: s.Name, Owner: owner, Severity: model.Critical,
			Summary: "9,000 messages are ready, over the limit of 5,000", Fix: "Add consumers.", Uncovered: uncovered,
		}}})
	}
}

func (o *slackEnv) publish() {
	o.tracker.Fold()
	o.Publish("prod", notify.Update{Incidents: o.tracker.Incidents(), Tracker: o.tracker.State(), Swept: true})
}

func (o *slackEnv) recover() {
	for subject := range o.tracker.Subjects() {
		o.tracker.End(time.Now(), subject, model.Recovered)
	}
	o.publish()
}

// only waits until the channel has a message and has no other pending, and checks that it is the only one.
func (o *slackEnv) only(channel string, notifies bool, texts ...string) fakeslack.Message {
	o.t.Helper()
	rig.Eventually(o.t, channel+" has its message", func() bool {
		return len(o.slack.In(channel)) > 0 && !slices.ContainsFunc(o.Status().Receivers, func(r model.ReceiverStatus) bool {
			return "#"+r.Owner == channel && r.Pending > 0
		})
	})
	messages := o.slack.In(channel)
	if len(messages) != 1 || slices.Contains(messages[0].Notifies, mention) != notifies {
		o.t.Fatalf("%s has %d messages, and the first notifies %v", channel, len(messages), messages[0].Notifies)
	}
	for _, text := range texts {
		if !messages[0].Contains(text) {
			o.t.Fatalf("%q is not in:\n%s", text, messages[0].Shown)
		}
	}
	return messages[0]
}

func (o *slackEnv) awaitReply(to fakeslack.Message, text string) {
	o.t.Helper()
	rig.Eventually(o.t, "a reply says "+text, func() bool {
		return slices.ContainsFunc(o.slack.Replies(to), func(m fakeslack.Message) bool { return m.Contains(text) })
	})
}

func TestSlackTakesAStormAsOneDigestForEachOwner(t *testing.T) {
	o := newSlackEnv(t)
	o.breach("payments", 200, false)
	o.breach("platform", 2500, false)
	o.publish()
	digest := o.only("#payments", true, "200 incidents")
	o.only("#platform", true, "2,500 incidents")
	o.recover()
	o.awaitReply(digest, "200 incidents")
	for _, request := range o.slack.Requests() {
		if request.Error != "" {
			t.Errorf("Slack refused %s: %s", request.Method, request.Error)
		}
	}
}

func TestSlackGetsARestartAsOnePostWithNoMentionAndNoReply(t *testing.T) {
	o := newSlackEnv(t)
	subject := model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod restart"}
	restarted := func(summary string) {
		o.tracker.Observe(time.Now(), model.Judgement{Subject: subject, Judged: model.AllRules, Breaches: []model.Finding{{
			Rule: model.Restarted, Subject: subject, Owner: "platform", Severity: model.Info, Summary: summary,
		}}})
		o.publish()
	}
	restarted("rabbit@a restarted")
	o.only("#platform", false, "Notice", "rabbit@a restarted")
	restarted("rabbit@a, rabbit@b restarted")
	o.recover()

	// A later incident shows that the notifier has handled the end of the notice.
	o.breach("platform", 1, false)
	o.publish()
	rig.Eventually(t, "the later incident is posted", func() bool { return len(o.slack.In("#platform")) == 2 })
	rig.Eventually(t, "the notice has both nodes", func() bool { return o.slack.In("#platform")[0].Contains("rabbit@b") })
	notice := o.slack.In("#platform")[0]
	if notice.Contains("Recovered") || notice.Contains("Resolved") || len(o.slack.Replies(notice)) > 0 {
		t.Errorf("the notice has ended, or has a reply:\n%s", notice.Shown)
	}
}

func TestSlackGetsOneDigestOnAFirstStart(t *testing.T) {
	o := newSlackEnv(t)
	o.breach("platform", 300, true)
	o.publish()
	o.only("#platform", false, "Found when Thumper started", "300 incidents")
}

func TestSlackNotifiesTheDefaultOwnerOfAnArchivedChannel(t *testing.T) {
	o := newSlackEnv(t)
	o.slack.SetChannel("#payments", fakeslack.Archived)
	o.breach("payments", 1, false)
	o.publish()
	o.only("#platform", true, "payments.q0", "archived")
	o.slack.SetChannel("#payments", fakeslack.Joined)
	o.only("#payments", true, "payments.q0")
}

func TestSlackGetsALatePostForABreachThatEndedDuringA429(t *testing.T) {
	o := newSlackEnv(t)
	o.slack.Inject(fakeslack.Fault{Kind: fakeslack.RateLimit, Channel: "#payments"})
	o.breach("payments", 1, false)
	o.publish()
	rig.Eventually(t, "a post is refused", func() bool { return o.Status().Receivers[0].Failed > 0 })
	o.recover()
	failed := o.Status().Receivers[0].Failed
	rig.Eventually(t, "more are refused", func() bool { return o.Status().Receivers[0].Failed > failed+1 })
	o.slack.ClearFaults()
	o.only("#payments", false, "payments.q0")
	rig.Eventually(t, "it is shown as missed", func() bool {
		recent := rig.Must(o.history.Notifications(t.Context(), "", 10))(t)
		return len(recent) == 1 && recent[0].Kind == string(notify.Missed)
	})
}

func TestAnIncidentIsAcknowledgedInSlackAndResolvedThereAndInAlertmanager(t *testing.T) {
	manager := rig.NewAlertmanager(t, "")
	o := newSlackEnv(t, model.Receiver{Kind: model.Alertmanager, URLs: []model.Secret{model.Secret(manager.URL)}})
	o.breach("payments", 1, false)
	o.publish()
	message := o.only("#payments", true, "payments.q0")
	if held := rig.Must(manager.Alerts())(t); len(held) != 1 {
		t.Fatalf("Alertmanager holds %v", held)
	}
	rig.Eventually(t, "the buttons work", func() bool { return o.slack.Sockets() > 0 })
	rig.Check(t, o.slack.Press(message, "Acknowledge", "ana"))
	o.awaitReply(message, "Acknowledged")
	o.recover()
	o.awaitReply(message, "Recovered")
	rig.Eventually(t, "the message is edited, and the alert resolved", func() bool {
		return o.slack.In("#payments")[0].Contains("Recovered") && len(rig.Must(manager.Alerts())(t)) == 0
	})
}
