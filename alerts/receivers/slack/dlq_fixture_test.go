package slack_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// dlqFixture is a workspace with a listener, and the listener's job runner.
type dlqFixture struct {
	*workspace
	recorder *recorder
	// stop stops the listener, and waits for it.
	stop func()
	// A replay reports its progress, and then waits until finish is closed or it is stopped.
	finish            chan struct{}
	elapsed           atomic.Int64
	readings, replays atomic.Int32

	mu       sync.Mutex
	routing  model.Routing
	failures render.Failures
	dryRun   render.Replay
	owners   []string
}

func owner(name, channel string, operators ...string) model.Owner {
	receivers := []model.Receiver{{Kind: model.SlackChannel, Channel: channel}}
	return model.Owner{Name: name, Receivers: receivers, Operators: operators}
}

func newDLQFixture(t *testing.T) *dlqFixture {
	t.Parallel()
	f := &dlqFixture{workspace: newWorkspace(t), recorder: &recorder{}, finish: make(chan struct{})}
	f.routing = model.Routing{Slack: f.app, Links: links, DefaultOwner: "platform", Owners: []model.Owner{
		owner("payments", "#payments", "UANA", "UBEN"), owner("billing", "#payments"),
		owner("platform", "#platform", "UPAT"), owner("managers", "#managers"),
	}}
	f.routing.Owners[0].EscalateTo = "managers"
	f.failures.Groups = []render.FailureGroup{
		{Source: "orders", Reason: "rejected", Count: 4},
		{Source: "orders", Reason: "error", Error: "card 4111 declined", Count: 3},
		{Source: "orders", Reason: "error", Error: "<!here> *timeout*", Count: 2},
	}
	f.dryRun = render.Replay{
		Moved: []render.ReplayCount{{Queue: "orders", Count: 9}},
		Left:  []render.ReplayCount{{Why: "replayed too often", Count: 1}},
	}
	f.start()
	return f
}

func (f *dlqFixture) start() {
	ctx, cancel := context.WithCancel(f.t.Context())
	clock := func() time.Time { return now.Add(time.Duration(f.elapsed.Load())) }
	done := make(chan error, 1)
	go func() { done <- slack.ListenWithClock(ctx, f.app, f.recorder, f, slog.New(slog.DiscardHandler), clock) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		rig.Check(f.t, <-done)
		f.DropSockets()
	})
	f.t.Cleanup(f.stop)
	f.awaitSocket()
}

func (f *dlqFixture) awaitSocket() {
	rig.Eventually(f.t, "the app connects", func() bool { return f.Sockets() == 1 })
}

func (f *dlqFixture) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routing.Owners = slices.Clone(f.routing.Owners)
	change()
}

func (f *dlqFixture) Routing() (routing model.Routing) {
	f.change(func() { routing = f.routing })
	return routing
}

func (f *dlqFixture) Inspect(_ context.Context, q render.DLQ, _ string) (failures render.Failures) {
	f.readings.Add(1)
	f.change(func() { failures, f.owners = f.failures, append(f.owners, q.Owner) })
	return failures
}

func (f *dlqFixture) DryRun(context.Context, render.DLQ, string) (dryRun render.Replay, _ slack.Confirm) {
	f.readings.Add(1)
	f.change(func() { dryRun = f.dryRun })
	if dryRun.Total() == 0 {
		return dryRun, nil
	}
	return dryRun, func(ctx context.Context, _ string, progress func(read, depth int)) render.Replay {
		f.replays.Add(1)
		progress(4, 10)
		select {
		case <-f.finish:
			return dryRun
		case <-ctx.Done():
			return render.Replay{Moved: []render.ReplayCount{{Queue: "orders", Count: 4}}, Problem: render.Interrupted}
		}
	}
}

func deadLettersOf(owner, queue string) model.Incident {
	in := rig.Incident(queue, began)
	f := &in.Findings[0]
	f.Rule, f.Queue, f.Owner, f.Actions, f.Fix = model.DeadLetters, queue+".dlq", owner, true, display.DeadLettersAdvice
	in.Owners = []string{owner}
	return in
}

// alertIn posts an alert about an owner's dead letters.
func (f *dlqFixture) alertIn(channel, owner string) fakeslack.Message {
	sender := rig.Must(slack.NewChannel(f.Routing(), model.Receiver{Channel: channel}))(f.t)
	return f.send(sender, postOf(notify.Opened, deadLettersOf(owner, "orders")))
}

func (f *dlqFixture) click(m fakeslack.Message, label, user string) {
	f.t.Helper()
	rig.Check(f.t, f.Press(m, label, user))
}

// refused presses a button, and checks the private answer.
func (f *dlqFixture) refused(m fakeslack.Message, label, user, want string) {
	f.t.Helper()
	before := len(f.Ephemerals())
	f.click(m, label, user)
	rig.Eventually(f.t, "a private answer", func() bool { return len(f.Ephemerals()) > before })
	rig.WantText(f.t, f.Ephemerals()[before].Text, want)
}

func (f *dlqFixture) awaitReply(to fakeslack.Message, text string) (found fakeslack.Message) {
	f.t.Helper()
	rig.Eventually(f.t, "the thread says "+text, func() bool {
		return slices.ContainsFunc(f.Replies(to), func(m fakeslack.Message) bool {
			found = m
			return m.Contains(text)
		})
	})
	return found
}

// preview returns an alert, and the dry run in its thread.
func (f *dlqFixture) preview() (alert, dryRun fakeslack.Message) {
	f.t.Helper()
	alert = f.alertIn("#payments", "payments")
	f.click(alert, "Replay…", "ana")
	return alert, f.awaitReply(alert, "[Confirm]")
}
