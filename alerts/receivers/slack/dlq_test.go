package slack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestWhereTheDeadLetterButtonsAppear(t *testing.T) {
	w := newWorkspace(t)
	queues := func(n int) (incidents []model.Incident) {
		for i := range n {
			incidents = append(incidents, deadLettersOf("payments", fmt.Sprint("q", i)))
		}
		return incidents
	}
	one, twoDLQs, off := queues(1)[0], queues(1)[0], queues(1)[0]
	twoDLQs.Findings = append(twoDLQs.Findings, queues(2)[1].Findings...)
	off.Findings[0].Actions = false
	added := func(rule model.Rule) notify.Post {
		return with(postOf(notify.RuleAdded, one), func(p *notify.Post) { p.Rules = model.Rules(rule) })
	}
	for name, c := range map[string]struct {
		post notify.Post
		want string
	}{
		"one alert":             {postOf(notify.Opened, one), "Why?"},
		"two DLQs":              {postOf(notify.Opened, twoDLQs), "Why? q0.dlq,Why? q1.dlq"},
		"the rule is added":     {added(model.DeadLetters), "Why?"},
		"another rule is added": {added(model.Backlog), ""},
		"a small digest":        {postOf(notify.Digest, orders(), one), "Why? q0.dlq"},
		"a large digest":        {postOf(notify.Digest, queues(6)...), ""},
		"leftovers":             {postOf(notify.FirstStart, one), "Why?"},
		"the daily list":        {postOf(notify.Standing, queues(2)...), "Why? q0.dlq,Why? q1.dlq"},
		"no tools login":        {postOf(notify.Opened, off), ""},
		"ended":                 {postOf(notify.Missed, rig.Ended(one, now, model.Recovered)), ""},
		"acknowledged":          {postOf(notify.Acknowledged, one), ""},
		"another owner's cause": {affected(notify.Affected, one), ""},
	} {
		m := w.send(w.channel, c.post)
		var labels []string
		for _, b := range m.Buttons {
			if strings.HasPrefix(b.Label, "Why?") {
				labels = append(labels, b.Label)
			}
		}
		rig.Want(t, name, strings.Join(labels, ","), c.want)
		rig.Want(t, name+": the advice names the buttons", m.Contains("Press Why?"), c.want != "")
	}
	const page = "https://thumper.example.com/dead-letters?cluster=prod&vhost=%2F&name=q0.dlq"
	for _, kind := range []notify.Kind{notify.Opened, notify.Standing} {
		m := w.send(w.webhook, postOf(kind, one))
		if !slices.Contains(m.Links, page) || len(m.Buttons) > 0 || !m.Contains("Dead letters page") {
			t.Errorf("a webhook gets %q in:\n%s", m.Links, m.Shown)
		}
	}
}

func TestWhyShowsErrorsOnlyWhereTheOwnerAllowsIt(t *testing.T) {
	f := newDLQFixture(t)
	f.change(func() { f.routing.Owners[0].ShowErrors = true })
	f.MakePrivate("#platform")
	for _, c := range []struct {
		channel, owner string
		errors         bool
	}{
		{"#payments", "payments", true}, {"#payments", "billing", false},
		{"#managers", "payments", false}, {"#platform", "payments", false},
	} {
		alert := f.alertIn(c.channel, c.owner)
		f.click(alert, "Why?", "guest")
		m := f.awaitReply(alert, "9 dead letters in orders.dlq")
		f.change(func() { rig.Want(t, "the job's owner", f.owners[len(f.owners)-1], c.owner) })
		rig.Want(t, fmt.Sprint(c, " shows errors"), strings.Contains(m.Blocks+m.Text, "4111"), c.errors)
		if c.errors {
			rig.WantText(t, m.Shown, "3 from orders · error · card 4111 declined", "<!here> *timeout*")
		} else {
			rig.WantText(t, m.Shown, "5 from orders · error\n4 from orders · rejected", "2 different errors", "Dead letters")
		}
	}
}

func TestAPressFromTheWrongPlaceReadsNothing(t *testing.T) {
	f := newDLQFixture(t)
	alert := f.alertIn("#payments", "payments")
	f.MakePrivate("#private")
	elsewhere, damaged := f.alertIn("#random", "payments"), f.alertIn("#payments", "payments")
	copied := elsewhere
	copied.Buttons = alert.Buttons
	for i, label := range []string{"Why?", "Replay…"} {
		f.refused(f.Share(alert, "#random"), label, "ana", "only in the channel where Thumper posted it")
		f.refused(f.Share(alert, "#private"), label, "ana", "only in the channel where Thumper posted it")
		f.refused(copied, label, "ana", "only in the channel where Thumper posted it")
		f.refused(elsewhere, label, "ana", "no longer go to this channel")
		f.refused(f.alertIn("#payments", "old-name"), label, "ana", "no owner old-name")
		damaged.Buttons[i].Value = strings.Replace(damaged.Buttons[i].Value, " payments ", "  ", 1)
		f.refused(damaged, label, "ana", "does not know this button")
	}
	f.refused(alert, "Replay…", "pat", "Only the operators of payments may do this: <@UANA>, <@UBEN>")
	f.refused(f.alertIn("#payments", "billing"), "Replay…", "ana", "add Slack user IDs")
	rig.Want(t, "readings", f.readings.Load(), 0)
}

func TestRepeatedPressesOfWhyGiveOneMessage(t *testing.T) {
	f := newDLQFixture(t)
	alert := f.alertIn("#payments", "payments")
	f.click(alert, "Why?", "guest")
	for range 5 {
		f.refused(alert, "Why?", "guest", "Thumper")
	}
	f.awaitReply(alert, "9 dead letters")
	rig.Want(t, "readings", f.readings.Load(), 1)

	f.change(func() { f.failures.Groups = f.failures.Groups[:1] })
	rig.Eventually(t, "a press after the cooldown reads again", func() bool {
		f.elapsed.Add(int64(time.Minute))
		f.refused(alert, "Why?", "guest", "Thumper")
		return f.readings.Load() > 1
	})
	f.awaitReply(alert, "4 dead letters")
	rig.Want(t, "replies", len(f.Replies(alert)), 1)
}

func TestAReplayActsOnceAndSurvivesADroppedSocket(t *testing.T) {
	f := newDLQFixture(t)
	alert := f.alertIn("#payments", "payments")
	ask := rig.Must(f.Payload(alert, "Replay…", "ana"))(t)
	rig.Check(t, f.Deliver(ask))
	f.refused(alert, "Replay…", "ben", "ana (UANA) has just asked")
	dryRun := f.awaitReply(alert, "[Confirm]")
	rig.WantText(t, dryRun.Shown, "9 to orders", "1: replayed too often")
	f.refused(dryRun, "Confirm", "guest", "Only the operators")
	f.click(dryRun, "Confirm", "ben")
	f.refused(dryRun, "Confirm", "ana", "ben (UBEN) has already confirmed")
	f.refused(dryRun, "Cancel", "ana", "ben (UBEN) has already confirmed")
	running := f.awaitReply(alert, "Read 4 of the 10 messages")
	f.refused(running, "Stop", "guest", "Only the operators")
	rig.WantText(t, running.Shown, "Last updated", "Thumper has stopped")
	f.elapsed.Add(int64(time.Minute))
	rig.Eventually(t, "the time is updated although the progress is the same", func() bool {
		return f.awaitReply(alert, "Read 4 of the 10 messages").Shown != running.Shown
	})

	f.DropSockets()
	f.awaitSocket()
	f.refused(alert, "Replay…", "ana", "already replaying")
	f.click(alert, "Acknowledge", "guest")
	f.recorder.await(t, "another button works", func() bool { return len(f.recorder.acks) == 1 })
	f.Inject(fakeslack.Fault{Kind: fakeslack.RateLimit, Method: "chat.update", Times: 1})
	close(f.finish)
	result := f.awaitReply(alert, "Replayed 9 messages")
	rig.WantText(t, result.Shown, "Confirmed by ben (UBEN)")
	rig.Check(t, f.Deliver(ask))
	f.refused(running, "Stop", "ana", " ended")
	f.stop()
	rig.Want(t, "replies, buttons, dry runs and replays",
		fmt.Sprint(len(f.Replies(alert)), len(result.Buttons), f.readings.Load(), f.replays.Load()), "1 0 1 1")
}

func TestAConfirmationThatIsNoLongerValidDoesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		event           func(f *dlqFixture, alert, dryRun fakeslack.Message)
		answer, message string
	}{
		"cancelled": {
			func(f *dlqFixture, _, m fakeslack.Message) { f.click(m, "Cancel", "ben") },
			"pressed Cancel", "ben (UBEN) pressed Cancel",
		},
		"old": {
			func(f *dlqFixture, _, _ fakeslack.Message) { f.elapsed.Add(int64(11 * time.Minute)) }, "expired", "expired",
		},
		"replaced": {func(f *dlqFixture, alert, _ fakeslack.Message) {
			f.elapsed.Add(int64(time.Minute))
			f.click(alert, "Replay…", "ben")
		}, "Nothing was done", "a newer dry run"},
		"restarted": {func(f *dlqFixture, _, _ fakeslack.Message) {
			f.stop()
			f.start()
		}, "before a restart", "Thumper restarted"},
		"no longer an operator": {func(f *dlqFixture, _, _ fakeslack.Message) {
			f.change(func() { f.routing.Owners[0].Operators = []string{"UBEN"} })
		}, "Only the operators", "[Confirm]"},
		"too many previews": {func(f *dlqFixture, _, _ fakeslack.Message) {
			f.elapsed.Add(int64(time.Second))
			f.change(func() { f.dryRun.Moved = []render.ReplayCount{{Queue: "orders", Count: 4_000_000}} })
			other := f.alertIn("#platform", "platform")
			f.click(other, "Replay…", "pat")
			f.awaitReply(other, "[Confirm]")
		}, "expired", "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newDLQFixture(t)
			alert, dryRun := f.preview()
			c.event(f, alert, dryRun)
			f.refused(dryRun, "Confirm", "ana", c.answer)
			f.awaitReply(alert, c.message)
			f.stop()
			rig.Want(t, "replays", f.replays.Load(), 0)
		})
	}
}

func TestAReplayThatEndsEarlySaysHowFarItGot(t *testing.T) {
	for want, end := range map[string]func(*dlqFixture, fakeslack.Message){
		"Stopped by ben (UBEN)": func(f *dlqFixture, m fakeslack.Message) { f.click(m, "Stop", "ben") },
		"shutting down":         func(f *dlqFixture, _ fakeslack.Message) { f.stop() },
		"Confirmed by ana": func(f *dlqFixture, m fakeslack.Message) {
			f.Delete(m.Timestamp)
			f.stop()
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newDLQFixture(t)
			alert, dryRun := f.preview()
			f.click(dryRun, "Confirm", "ana")
			end(f, f.awaitReply(alert, "[Stop]"))
			rig.WantText(t, f.awaitReply(alert, "Replayed 4 of 9 messages").Shown, want)
		})
	}
}

func TestADryRunWithNothingToMoveHasNoButtons(t *testing.T) {
	f := newDLQFixture(t)
	f.change(func() { f.dryRun = render.Replay{Problem: render.UnsafeTarget} })
	alert := f.alertIn("#payments", "payments")
	f.click(alert, "Replay…", "ana")
	rig.Want(t, "buttons", len(f.awaitReply(alert, "could drop the messages").Buttons), 0)
	f.refused(alert, "Replay…", "ana", "press again in 30 seconds")
}

func TestAnswersWith400GroupsOfAwkwardTextFit(t *testing.T) {
	f := newDLQFixture(t)
	awkward := strings.Repeat("<!here>&@channel *a*", 12)
	f.change(func() {
		f.routing.Owners[0].ShowErrors, f.failures.Groups, f.dryRun = true, nil, render.Replay{}
		for i := range 400 {
			name := fmt.Sprint(i, awkward)
			f.failures.Groups = append(f.failures.Groups,
				render.FailureGroup{Source: name, Reason: "error", Error: name + name, Count: 1, Newest: now})
			f.dryRun.Moved = append(f.dryRun.Moved, render.ReplayCount{Queue: name, Count: 1})
			f.dryRun.Left = append(f.dryRun.Left, render.ReplayCount{Queue: name, Why: "the queue is full", Count: 2})
		}
	})
	alert := f.send(f.channel, postOf(notify.Digest, deadLettersOf("payments", awkward), orders()))
	f.click(alert, "Why?", "ana")
	f.click(alert, "Replay…", "ana")
	rig.WantText(t, f.awaitReply(alert, "400 dead letters").Shown, "other groups", "Dead letters")
	rig.WantText(t, f.awaitReply(alert, "[Confirm]").Shown, "Would move · 400", "Would stay · 800", "Nothing has moved")
	for _, m := range f.Replies(alert) {
		if len(m.Notifies) > 0 || len(m.Markup) > 0 || m.Unfurls {
			t.Errorf("it notifies %q, and formats %q", m.Notifies, m.Markup)
		}
	}
}
