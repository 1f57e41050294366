package slack_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestAMentionIsByIDInTheTopLevelTextOfANewMessage(t *testing.T) {
	w := newWorkspace(t)
	mentions := []string{"S0123ABCD", "U0AAA", "here"}
	r := model.Receiver{Channel: "#payments", Mentions: mentions}
	sender := rig.Must(slack.NewChannel(model.Routing{Slack: w.app}, r))(t)
	post := postOf(notify.Opened, orders())
	if m := w.send(sender, post); len(m.Notifies) > 0 {
		t.Errorf("a post without Mention notifies %v", m.Notifies)
	}
	post.Mention = true
	m := w.send(sender, post)
	if !strings.HasPrefix(m.Text, "<!subteam^S0123ABCD> <@U0AAA> <!here> ") || !slices.Equal(m.Notifies, mentions) {
		t.Errorf("%q notifies %v", m.Text, m.Notifies)
	}
}

func TestAMentionThatIsNotAnIDIsRefused(t *testing.T) {
	r := model.Receiver{URLs: []model.Secret{"https://example.com"}, Mentions: []string{"@payments"}}
	_, err := slack.NewWebhook(model.Routing{}, r)
	if err == nil || !strings.Contains(err.Error(), `"@payments" is not a Slack user or group ID`) {
		t.Errorf("got %v", err)
	}
}

func TestAnIncidentHasOneMessageAndOneThread(t *testing.T) {
	w := newWorkspace(t)
	ref := rig.Must(w.channel.Send(t.Context(), postOf(notify.Opened, orders())))(t)
	for _, kind := range []notify.Kind{notify.Refreshed, notify.Resolved, notify.Reopened} {
		post := postOf(kind, orders())
		post.Message, post.Began, post.Incidents[0].Findings[0].Summary = ref, notify.Opened, "13,000 messages ready"
		if got := rig.Must(w.channel.Send(t.Context(), post))(t); got != ref {
			t.Errorf("%s returns %v, not the head of the thread", kind, got)
		}
	}
	heads := w.In("#payments")
	if len(heads) != 1 || len(heads[0].Edits) != 1 || !heads[0].Contains("13,000 messages") {
		t.Fatalf("the channel has %+v", heads)
	}
	if replies := w.Replies(heads[0]); len(replies) != 2 || replies[0].Broadcast || !replies[1].Broadcast {
		t.Errorf("want only the second reply to also show in the channel, got %+v", replies)
	}
}

func TestButtonsNeedAnAppTokenAndABot(t *testing.T) {
	w := newWorkspace(t)
	w.app.AppToken = ""
	plain := rig.Must(slack.NewChannel(model.Routing{Slack: w.app}, model.Receiver{Channel: "#payments"}))(t)
	for sender, want := range map[notify.Sender]int{w.channel: 3, plain: 0, w.webhook: 0} {
		if m := w.send(sender, postOf(notify.Opened, orders())); len(m.Buttons) != want {
			t.Errorf("%T has buttons %v", sender, m.Buttons)
		}
	}
}

func TestEachFailureIsClassifiedAndExplained(t *testing.T) {
	state := func(s fakeslack.ChannelState) func(*workspace) {
		return func(w *workspace) { w.SetChannel("#payments", s) }
	}
	fault := func(kind fakeslack.FaultKind) func(*workspace) {
		return func(w *workspace) { w.Inject(fakeslack.Fault{Kind: kind, RetryAfter: 7 * time.Second}) }
	}
	revoke := func(w *workspace) { w.SetRevoked(true) }
	for _, c := range []struct {
		name             string
		setUp            func(*workspace)
		want             notify.Failure
		channel, webhook string
	}{
		{"archived", state(fakeslack.Archived), notify.Unreachable, "#payments is archived", "channel_is_archived"},
		{"missing", state(fakeslack.Missing), notify.Unreachable, "#payments does not exist", "channel_not_found"},
		{"not joined", state(fakeslack.NotJoined), notify.Unreachable, "/invite it", ""},
		{"revoked", revoke, notify.Unreachable, "slack.token no longer works", "webhook_url was removed"},
		{"no scope", func(w *workspace) { w.SetScopes() }, notify.Unreachable, "it needs chat:write", ""},
		{"rate limit", fault(fakeslack.RateLimit), notify.Retry, "429", "rate_limited"},
		{"unavailable", fault(fakeslack.Unavailable), notify.Retry, "503", "503"},
		{"accepted, then failed", fault(fakeslack.AcceptThenFail), notify.Uncertain, "500", "500"},
		{"empty reply", fault(fakeslack.EmptyReply), notify.Uncertain, "cannot be read", `not "ok"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorkspace(t)
			c.setUp(w)
			for sender, reason := range map[notify.Sender]string{w.channel: c.channel, w.webhook: c.webhook} {
				if reason == "" {
					continue
				}
				_, err := sender.Send(t.Context(), postOf(notify.Opened, orders()))
				got := sendError(t, err)
				if got.Failure != c.want || !strings.Contains(got.Reason, reason) ||
					(got.RetryAfter == 7*time.Second) != (c.name == "rate limit") {
					t.Errorf("%T: got %+v", sender, *got)
				}
			}
		})
	}
}

func TestAPostThatHangsMayHaveBeenAccepted(t *testing.T) {
	w := newWorkspace(t)
	w.Inject(fakeslack.Fault{Kind: fakeslack.AcceptThenHang})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() {
		_, err := w.channel.Send(ctx, postOf(notify.Opened, orders()))
		result <- err
	}()
	rig.Eventually(t, "Slack has the message", func() bool { return len(w.Messages()) == 1 })
	cancel()
	if got := sendError(t, <-result); got.Failure != notify.Uncertain {
		t.Errorf("got %+v", *got)
	}
}

func TestADeletedMessageIsGone(t *testing.T) {
	w := newWorkspace(t)
	m := w.send(w.channel, postOf(notify.Opened, orders()))
	w.Delete(m.Timestamp)
	for _, kind := range []notify.Kind{notify.Refreshed, notify.Resolved} {
		post := postOf(kind, orders())
		post.Message = refOf(m)
		if _, err := w.channel.Send(t.Context(), post); sendError(t, err).Failure != notify.MessageGone {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
