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

// desk records what the buttons ask for, and the listener's log.
type desk struct {
	// ready holds up every call until it is closed.
	ready chan struct{}
	err   error

	mu       sync.Mutex
	acks     []string
	silences []model.Silence
	log      strings.Builder
}

func (d *desk) Acknowledge(key, by string) error {
	if d.ready != nil {
		<-d.ready
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.acks = append(d.acks, key+" by "+by)
	return d.err
}

func (d *desk) Silence(s model.Silence) (model.Silence, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silences = append(d.silences, s)
	return s, d.err
}

func (d *desk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(p)
}

func (d *desk) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return holds()
	})
}

func (w *workspace) listen(d *desk) {
	ctx, stop := context.WithCancel(w.t.Context())
	var listening sync.WaitGroup
	listening.Go(func() { slack.Listen(ctx, w.app, d, slog.New(slog.NewTextHandler(d, nil))) })
	w.t.Cleanup(func() {
		stop()
		listening.Wait()
		if log := d.log.String(); strings.Contains(log, w.Token()) || strings.Contains(log, w.AppToken()) || strings.Contains(log, "ticket") {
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
	w, d := newWorkspace(t), &desk{ready: make(chan struct{})}
	w.listen(d)
	w.press("Acknowledge", orders()) // answered while the desk is still busy
	close(d.ready)
	w.press("Silence 1d", orders())
	d.await(t, "the silence", func() bool { return len(d.silences) == 1 })
	key, s := orders().Subject.Key(), d.silences[0]
	if !slices.Equal(d.acks, []string{key + " by oncall (UONCALL)"}) || s.Subject != key || s.By != "oncall (UONCALL)" || s.Ends.Sub(s.Starts) != 24*time.Hour {
		t.Errorf("got %q and %+v", d.acks, s)
	}
}

func TestOneButtonAcknowledgesAWholeDigest(t *testing.T) {
	w, d := newWorkspace(t), &desk{}
	w.listen(d)
	w.press("Acknowledge all", append(many(250), rig.Ended(orders(), now, model.Recovered))...)
	d.await(t, "the press is served", func() bool { return strings.Contains(d.log.String(), "incidents=250") })
	for i, in := range many(250) {
		if !strings.HasPrefix(d.acks[i], in.Subject.Key()+" ") {
			t.Fatalf("acknowledgement %d is %q", i, d.acks[i])
		}
	}
}

func TestAKeyLongerThanAButtonsValue(t *testing.T) {
	w, d := newWorkspace(t), &desk{}
	w.listen(d)
	in, long := orders(), strings.Repeat("🔥", 63)
	in.Subject = model.Subject{Kind: model.QueueSubject, Cluster: long, Vhost: long, Name: long}
	w.press("Acknowledge", in)
	d.await(t, "the whole key arrives", func() bool { return slices.Contains(d.acks, in.Subject.Key()+" by oncall (UONCALL)") })

	for range 200 {
		in.Subject.Cluster += rand.Text()
	}
	if m := w.send(w.channel, postOf(notify.Opened, in)); len(m.Buttons) > 0 || !m.Contains("acknowledge it on Thumper's page") {
		t.Errorf("a key that cannot be packed gives:\n%s", m.Shown)
	}
}

func TestThePresserIsToldOfAFailure(t *testing.T) {
	for err, want := range map[error]string{silence.ErrNotFound: "no longer open", errors.New("<!here> is busy"): "did not work (0 of 1 done): &lt;!here&gt; is busy"} {
		w := newWorkspace(t)
		w.listen(&desk{err: err})
		w.press("Acknowledge", orders())
		rig.Eventually(t, "an answer", func() bool { return len(w.Ephemerals()) == 1 })
		if got := w.Ephemerals()[0]; got.User != "UONCALL" || got.Channel != "#payments" || !strings.Contains(got.Text, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestADamagedValueChangesNothing(t *testing.T) {
	w, d := newWorkspace(t), &desk{}
	w.listen(d)
	m := w.send(w.channel, postOf(notify.Digest, many(250)...))
	m.Buttons[0].Value = m.Buttons[0].Value[:100]
	rig.Eventually(t, "the app connects", func() bool { return w.Sockets() == 1 })
	rig.Check(t, w.Press(m, "Acknowledge", "oncall"))
	rig.Eventually(t, "an answer", func() bool { return len(w.Ephemerals()) == 1 })
	if got := w.Ephemerals()[0].Text; !strings.Contains(got, "does not know this button") || len(d.acks) > 0 {
		t.Errorf("answered %q, acknowledged %v", got, d.acks)
	}
}

func TestTheSocketOutlastsABadTokenAndADrop(t *testing.T) {
	w, d := newWorkspace(t), &desk{}
	w.SetRevoked(true)
	w.listen(d)
	d.await(t, "the reason is logged", func() bool { return strings.Contains(d.log.String(), "slack.app_token no longer works") })
	w.SetRevoked(false)
	w.press("Acknowledge", orders())
	w.DropSockets()
	w.press("Acknowledge", orders())
	d.await(t, "both presses", func() bool { return len(d.acks) == 2 })
}
