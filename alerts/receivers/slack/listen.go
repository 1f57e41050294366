package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// Desk is what the buttons act on.
type Desk interface {
	Acknowledge(subjectKey, by string) error
	Silence(model.Silence) (model.Silence, error)
}

const (
	shortestPause = 500 * time.Millisecond
	longestPause  = time.Minute
	// mostWaiting bounds the presses that wait for a slow desk.
	mostWaiting  = 100
	largestFrame = 1 << 20
)

type listener struct {
	api     api
	desk    Desk
	log     *slog.Logger
	presses chan slackapi.InteractionCallback
}

// Listen serves the buttons over Socket Mode until ctx ends, reconnecting for
// as long as it takes. Without an app token it only waits.
func Listen(ctx context.Context, app model.SlackApp, desk Desk, log *slog.Logger) {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		log.Error("Slack buttons are off", "reason", err)
	}
	if err != nil || app.AppToken == "" {
		<-ctx.Done()
		return
	}
	l := &listener{api: a, desk: desk, log: log, presses: make(chan slackapi.InteractionCallback, mostWaiting)}
	var working sync.WaitGroup
	defer working.Wait()
	defer close(l.presses)
	working.Go(func() {
		for press := range l.presses {
			l.serve(ctx, &press)
		}
	})
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		failure := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > longestPause {
			pause = shortestPause
		}
		wait := pause
		if failure != nil {
			wait = max(wait, failure.RetryAfter)
			log.Warn("Slack buttons are not connected", "reason", failure.Reason, "retry_in", wait)
		}
		if retry.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// connect serves one connection, and says why if there was none. Left to
// itself, the library would give up on a bad token, and redial without a
// pause a socket that keeps dropping.
func (l *listener) connect(ctx context.Context) *notify.SendError {
	socket := socketmode.New(l.api.Client, socketmode.OptionReadLimit(largestFrame), socketmode.OptionLog(stdlog.New(io.Discard, "", 0)))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- socket.RunContext(ctx) }()
	for {
		select {
		case err := <-stopped:
			return l.explain(err)
		case event := <-socket.Events:
			switch data := event.Data.(type) {
			case *slackapi.ConnectionErrorEvent:
				return l.explain(data.ErrorObj)
			case *slackapi.ConnectingEvent:
				if data.ConnectionCount > 0 {
					return nil
				}
			case *socketmode.ConnectedEvent:
				l.log.Info("Slack buttons are connected")
			case slackapi.InteractionCallback:
				l.accept(ctx, socket, event.Request.EnvelopeID, data)
			}
		}
	}
}

func (l *listener) explain(err error) *notify.SendError {
	_, failed := errors.AsType[*notify.SendError](err)
	if _, refused := errors.AsType[slackapi.SlackErrorResponse](err); failed || refused {
		return l.api.explain(err, place{token: "slack.app_token"})
	}
	// The socket's URL is a credential too, and may be in the error.
	return l.api.http.Fail(notify.Retry, "cannot open the WebSocket; a proxy or firewall may be in the way")
}

// accept answers the envelope at once, as Slack waits only 3 s. A press that
// there is no room for goes unanswered, which Slack shows to the presser.
func (l *listener) accept(ctx context.Context, socket *socketmode.Client, envelope string, press slackapi.InteractionCallback) {
	select {
	case l.presses <- press:
		_ = socket.AckCtx(ctx, envelope, nil) // fails only when ctx has ended
	default:
		l.log.Warn("Too many Slack button presses are waiting; one was dropped")
	}
}

func (l *listener) serve(ctx context.Context, press *slackapi.InteractionCallback) {
	by := press.User.ID
	if name := press.User.Name; name != "" {
		by = name + " (" + by + ")"
	}
	for _, action := range press.ActionCallback.BlockActions {
		answer := l.act(action, by)
		if answer == "" {
			continue
		}
		_, err := l.api.PostEphemeralContext(ctx, cmp.Or(press.Channel.ID, press.Container.ChannelID), press.User.ID,
			slackapi.MsgOptionText(defuse(phrase(answer)), false), slackapi.MsgOptionTS(press.Container.ThreadTs))
		if err != nil {
			l.log.Warn("Cannot answer a Slack button press", "answer", answer,
				"reason", l.api.explain(err, place{token: "slack.token", channel: "the channel"}).Reason)
		}
	}
}

// act does what a button says, and returns what to tell the presser alone.
// A success needs no answer: the notifier posts it for all to see.
func (l *listener) act(action *slackapi.BlockAction, by string) string {
	length, silences := silenceLengths[action.ActionID]
	keys := unpack(action.Value)
	switch {
	case action.ActionID == trialAction:
		return "The buttons work: a running Thumper got your press."
	case len(keys) == 0 || !silences && action.ActionID != acknowledgeAction:
		return "Thumper does not know this button."
	}
	done := 0
	for _, key := range keys {
		var err error
		if now := time.Now(); silences {
			_, err = l.desk.Silence(model.Silence{
				Selector: model.Selector{Subject: key}, By: by, Reason: "pressed Silence in Slack", Starts: now, Ends: now.Add(length),
			})
		} else {
			err = l.desk.Acknowledge(key, by)
		}
		if err == nil {
			done++
		} else if !errors.Is(err, silence.ErrNotFound) {
			l.log.Warn("A Slack button failed", "action", action.ActionID, "by", by, "reason", err)
			return fmt.Sprintf("That did not work (%d of %d done): %v", done, len(keys), err)
		}
	}
	l.log.Info("Slack button pressed", "action", action.ActionID, "by", by, "incidents", done)
	if done == 0 {
		return "Nothing was changed: that is no longer open."
	}
	return ""
}
