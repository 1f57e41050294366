package slack_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var _ slack.Actions = (*notify.Notifier)(nil)

// recorder records what the buttons ask for, and the listener's log.
type recorder struct {
	// ready blocks every call until it is closed.
	ready chan struct{}
	err   error

	mu       sync.Mutex
	acks     []string
	silences []model.Silence
	log      strings.Builder
}

func (r *recorder) Acknowledge(key, owner, by, _ string) error {
	if r.ready != nil {
		<-r.ready
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acks = append(r.acks, key+" for "+owner+" by "+by)
	return r.err
}

func (r *recorder) Silence(s model.Silence) (model.Silence, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silences = append(r.silences, s)
	return s, r.err
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *recorder) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return done()
	})
}

func (w *workspace) listen(r *recorder) {
	ctx, stop := context.WithCancel(w.t.Context())
	var listening sync.WaitGroup
	listening.Go(func() { slack.Listen(ctx, w.app, r, nil, slog.New(slog.NewTextHandler(r, nil))) })
	w.t.Cleanup(func() {
		stop()
		listening.Wait()
		log := r.log.String()
		if strings.Contains(log, w.Token()) || strings.Contains(log, w.AppToken()) || strings.Contains(log, "ticket") {
			w.t.Errorf("a credential is in the log:\n%s", log)
		}
	})
}

func (w *workspace) press(label string, incidents ...model.Incident) {
	w.t.Helper()
	rig.Eventually(w.t, "the app connects", func() bool { return w.Sockets() == 1 })
	rig.Check(w.t, w.Press(w.send(w.channel, postOf(notify.Opened, incidents...)), label, "oncall"))
}

func TestButtonsRecordWhoPressedThem(t *testing.T) {
	w, r := newWorkspace(t), &recorder{ready: make(chan struct{})}
	w.listen(r)
	w.press("Acknowledge", orders()) // answered while the recorder is still busy
	close(r.ready)
	w.press("Silence 1d", orders())
	r.await(t, "the silence", func() bool { return len(r.silences) == 1 })
	key, s := orders().Subject.Key(), r.silences[0]
	if !slices.Equal(r.acks, []string{key + " for payments by oncall (UONCALL)"}) || s.Subject != key ||
		!slices.Equal(s.Owners, []string{"payments"}) ||
		s.By != "oncall (UONCALL)" || s.Ends.Sub(s.Starts) != 24*time.Hour {
		t.Errorf("got %q and %+v", r.acks, s)
	}
}

func TestAButtonActsOnlyForTheOwnerOfItsIncident(t *testing.T) {
	const awkward = "a b|c/%2F"
	key, cause, other := orders().Subject.Key(), memoryAlarm().Subject.Key(), many(1)[0]
	other.Owners = []string{awkward}
	escalated := func(p *notify.Post) { p.Owner = "managers" }
	for name, c := range map[string]struct {
		post notify.Post
		want []string
	}{
		"escalated": {with(postOf(notify.Escalated, orders()), escalated), []string{key + " for payments"}},
		"two owners": {
			postOf(notify.Digest, orders(), other), []string{key + " for payments", other.Subject.Key() + " for " + awkward},
		},
		"affected":               {affected(notify.Affected, memoryAlarm()), []string{cause + " for payments"}},
		"affected, and reminded": {affected(notify.Reminder, memoryAlarm()), []string{cause + " for payments"}},
		"affected, and escalated": {
			with(affected(notify.Escalated, memoryAlarm()), escalated), []string{cause + " for payments"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := newWorkspace(t), &recorder{}
			w.listen(r)
			rig.Eventually(t, "the app connects", func() bool { return w.Sockets() == 1 })
			m := w.send(w.channel, c.post)
			rig.Check(t, errors.Join(w.Press(m, "Acknowledge", "oncall"), w.Press(m, "Silence", "oncall")))
			r.await(t, "both presses", func() bool { return strings.Count(r.log.String(), "button pressed") == 2 })
			rig.Want(t, "changes", len(r.acks)+len(r.silences), 2*len(c.want))
			for i, want := range c.want {
				rig.Want(t, "acknowledged", r.acks[i], want+" by oncall (UONCALL)")
				rig.Want(t, "silenced", r.silences[i].Subject+" for "+strings.Join(r.silences[i].Owners, ","), want)
			}
		})
	}
}

func TestAButtonWithoutAnOwnerChangesNothing(t *testing.T) {
	w, r := newWorkspace(t), &recorder{}
	w.listen(r)
	rig.Eventually(t, "the app connects", func() bool { return w.Sockets() == 1 })
	m := w.send(w.channel, postOf(notify.Opened, orders()))
	for i := range m.Buttons {
		m.Buttons[i].Value = orders().Subject.Key()
		rig.Check(t, w.Press(m, m.Buttons[i].Label, "oncall"))
	}
	rig.Eventually(t, "the answers", func() bool { return len(w.Ephemerals()) == len(m.Buttons) })
	rig.WantText(t, w.Ephemerals()[0].Text, "older version")
	rig.Want(t, "changes", len(r.acks)+len(r.silences), 0)
}

func TestOneButtonAcknowledgesAWholeDigest(t *testing.T) {
	w, r := newWorkspace(t), &recorder{}
	w.listen(r)
	w.press("Acknowledge all", append(many(250), rig.Ended(orders(), now, model.Recovered))...)
	r.await(t, "the press is handled", func() bool { return strings.Contains(r.log.String(), "incidents=250") })
	for i, in := range many(250) {
		if !strings.HasPrefix(r.acks[i], in.Subject.Key()+" ") {
			t.Fatalf("acknowledgement %d is %q", i, r.acks[i])
		}
	}
}

func TestAKeyLongerThanAButtonsValue(t *testing.T) {
	w, r := newWorkspace(t), &recorder{}
	w.listen(r)
	in, long := orders(), strings.Repeat("🔥", 63)
	in.Subject = model.Subject{Kind: model.QueueSubject, Cluster: long, Vhost: long, Name: long}
	w.press("Acknowledge", in)
	want := in.Subject.Key() + " for payments by oncall (UONCALL)"
	r.await(t, "the whole key arrives", func() bool { return slices.Contains(r.acks, want) })

	for range 200 {
		in.Subject.Cluster += rand.Text()
	}
	m := w.send(w.channel, postOf(notify.Opened, in))
	if len(m.Buttons) > 0 || !m.Contains("thumper acknowledge") {
		t.Errorf("a key that cannot be packed gives:\n%s", m.Shown)
	}
}

func TestAFailedPressIsReportedToTheUser(t *testing.T) {
	for err, want := range map[error]string{
		silence.ErrNotFound:           "no longer open",
		errors.New("<!here> is busy"): "did not work (0 of 1 done): &lt;!here&gt; is busy",
	} {
		w := newWorkspace(t)
		w.listen(&recorder{err: err})
		w.press("Acknowledge", orders())
		rig.Eventually(t, "an answer", func() bool { return len(w.Ephemerals()) == 1 })
		got := w.Ephemerals()[0]
		if got.User != "UONCALL" || got.Channel != "#payments" || !strings.Contains(got.Text, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestADamagedValueChangesNothing(t *testing.T) {
	w, r := newWorkspace(t), &recorder{}
	w.listen(r)
	m := w.send(w.channel, postOf(notify.Digest, many(250)...))
	m.Buttons[0].Value = m.Buttons[0].Value[:100]
	rig.Eventually(t, "the app connects", func() bool { return w.Sockets() == 1 })
	rig.Check(t, w.Press(m, "Acknowledge", "oncall"))
	rig.Eventually(t, "an answer", func() bool { return len(w.Ephemerals()) == 1 })
	if got := w.Ephemerals()[0].Text; !strings.Contains(got, "does not know this button") || len(r.acks) > 0 {
		t.Errorf("answered %q, acknowledged %v", got, r.acks)
	}
}

func TestTheListenerReconnectsAfterABadTokenAndAClosedSocket(t *testing.T) {
	w, r := newWorkspace(t), &recorder{}
	w.SetRevoked(true)
	w.listen(r)
	const reason = "slack.app_token no longer works"
	r.await(t, "the reason is logged", func() bool { return strings.Contains(r.log.String(), reason) })
	w.SetRevoked(false)
	w.press("Acknowledge", orders())
	w.DropSockets()
	w.press("Acknowledge", orders())
	r.await(t, "both presses", func() bool { return len(r.acks) == 2 })
}
