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

func TestASlowAnswerIsASuccess(t *testing.T) {
	w := newWorkspace(t)
	w.Inject(fakeslack.Fault{Kind: fakeslack.Slow, Delay: 20 * time.Millisecond})
	ref := rig.Must(w.channel.Send(t.Context(), postOf(notify.Opened, orders())))(t)
	rig.Want(t, "message", ref, refOf(w.Messages()[0]))
}

func TestAReplyToADeletedMessageReplacesIt(t *testing.T) {
	w := newWorkspace(t)
	post := postOf(notify.Refreshed, orders())
	post.Message, post.Began = refOf(w.send(w.channel, postOf(notify.Opened, orders()))), notify.Opened
	w.Delete(post.Message.Timestamp)
	if _, err := w.channel.Send(t.Context(), post); sendError(t, err).Failure != notify.MessageGone {
		t.Errorf("an edit: %v", err)
	}
	post.Kind = notify.Reminder
	post.Message = rig.Must(w.channel.Send(t.Context(), post))(t)
	reply := w.In("#payments")[0]
	rig.Want(t, "the new message", post.Message, refOf(reply))
	rig.WantText(t, reply.Shown, "orders.created · backlog", "owner payments · cluster prod")
	post.Kind = notify.Refreshed
	rig.WantText(t, w.send(w.channel, post).Shown, "Next step", "Runbook")
}

func TestEveryMentionInAReplyNotifies(t *testing.T) {
	for _, c := range []struct {
		mentions          []string
		mention, inThread bool
	}{
		{[]string{"here"}, true, false},
		{[]string{"U0AAA", "channel"}, true, false},
		{[]string{"S0123ABCD", "U0AAA"}, true, true},
		{[]string{"here"}, false, true},
	} {
		w := newWorkspace(t)
		r := model.Receiver{Channel: "#payments", Mentions: c.mentions}
		sender := rig.Must(slack.NewChannel(model.Routing{Slack: w.app}, r))(t)
		first := w.send(sender, postOf(notify.Opened, orders()))
		for _, kind := range []notify.Kind{notify.Worsened, notify.Reminder, notify.Reopened, notify.RuleAdded} {
			post := postOf(kind, orders())
			post.Message, post.Mention = refOf(first), c.mention
			before := len(w.Requests())
			rig.Want(t, "message", rig.Must(sender.Send(t.Context(), post))(t), post.Message)
			m := w.Messages()[before]
			thread := "https://slack.com/archives/" + first.ChannelID + "/p" + strings.Replace(first.Timestamp, ".", "", 1)
			if slices.Equal(m.Notifies, c.mentions) != c.mention || (m.Thread != "") != c.inThread ||
				slices.Contains(m.Links, thread) == c.inThread || !m.Contains("orders.created") {
				t.Errorf("%+v, %s: got %+v", c, kind, m)
			}
		}
	}
}

func TestAnEditKeepsTheMention(t *testing.T) {
	w := newWorkspace(t)
	post := postOf(notify.Opened, orders())
	post.Mention = true
	first := w.send(w.channel, post)
	post.Kind, post.Began, post.Message = notify.Refreshed, notify.Opened, refOf(first)
	edited := w.send(w.channel, post)
	if len(edited.Edits) != 1 || edited.Text != first.Text || edited.Blocks != first.Blocks {
		t.Errorf("got %+v", edited)
	}
}

func TestErrorCodesAreClassified(t *testing.T) {
	w := newWorkspace(t)
	post := postOf(notify.Refreshed, orders())
	post.Message = refOf(w.send(w.channel, postOf(notify.Opened, orders())))
	for code, want := range map[string]notify.Failure{
		"is_inactive": notify.MessageGone, "update_failed": notify.Retry, "external_channel_migrating": notify.Retry,
		"team_not_found": notify.Unreachable, "internal_error": notify.Uncertain, "ratelimited": notify.Retry,
	} {
		w.Inject(fakeslack.Fault{Kind: fakeslack.ErrorCode, Code: code, Times: 1})
		_, err := w.channel.Send(t.Context(), post)
		got := sendError(t, err)
		if got.Failure != want || strings.Contains(got.Reason, "its ID") != (code == "team_not_found") {
			t.Errorf("%s: got %+v", code, *got)
		}
	}
}

func TestAWorkflowsAnswerIsUnderstood(t *testing.T) {
	for _, kind := range []string{"triggers", "workflows"} {
		w := newWorkspace(t)
		r := model.Receiver{URLs: []model.Secret{model.Secret(w.WorkflowURL(kind, "#payments"))}}
		sender := rig.Must(slack.NewWebhook(model.Routing{}, r))(t)
		rig.WantText(t, w.send(sender, postOf(notify.Opened, orders())).Text, "orders.created · backlog")
		w.Inject(fakeslack.Fault{Kind: fakeslack.ErrorCode, Code: "trigger_not_found"})
		_, err := sender.Send(t.Context(), postOf(notify.Opened, orders()))
		if got := sendError(t, err); got.Failure != notify.Unreachable || !strings.Contains(got.Reason, "trigger_not_found") {
			t.Errorf("%s: got %+v", kind, *got)
		}
	}
}
