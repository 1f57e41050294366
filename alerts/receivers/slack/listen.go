package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// Actions are what the buttons do.
type Actions interface {
	Acknowledge(subjectKey, owner, by, reason string) error
	Silence(model.Silence) (model.Silence, error)
}

const (
	// maxQueuedPresses limits the presses that wait while Actions is slow.
	maxQueuedPresses = 100
	maxFrameBytes    = 1 << 20
	// answerTimeout limits the answer to one press, because the next press waits for it.
	answerTimeout = 10 * time.Second

	unknownButton = "Thumper does not know this button."
)

var reconnect = retry.Backoff{Min: 500 * time.Millisecond, Max: time.Minute}

type listener struct {
	api     api
	actions Actions
	dlq     *dlqHandler
	log     *slog.Logger
	presses chan slackapi.InteractionCallback
}

// Listen handles button presses over Socket Mode, and reconnects, until ctx ends. Without an app token it only waits.
// It returns once its jobs have stopped, and have said in Slack how far they got.
func Listen(ctx context.Context, app model.SlackApp, actions Actions, deadLetters DeadLetters, log *slog.Logger) {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		log.Error("Slack buttons are off", "reason", err)
	}
	if err != nil || app.AppToken == "" {
		<-ctx.Done()
		return
	}
	newListener(a, actions, deadLetters, log).run(ctx)
}

func newListener(a api, actions Actions, deadLetters DeadLetters, log *slog.Logger) *listener {
	presses := make(chan slackapi.InteractionCallback, maxQueuedPresses)
	return &listener{api: a, actions: actions, dlq: newDLQHandler(a, deadLetters, log), log: log, presses: presses}
}

func (l *listener) run(ctx context.Context) {
	defer l.dlq.running.Wait()
	var working sync.WaitGroup
	defer working.Wait()
	defer close(l.presses)
	working.Go(func() {
		for press := range l.presses {
			l.handle(ctx, &press)
		}
	})
	for failures := 1; ; failures++ {
		began := time.Now()
		failure := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > reconnect.Max { // the connection worked for a while
			failures = 1
		}
		wait := reconnect.Delay(failures)
		if failure != nil {
			wait = max(wait, failure.RetryAfter)
			l.log.Warn("Slack buttons are not connected", "reason", failure.Reason, "retry_in", wait)
		}
		if retry.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// connect runs one connection, and returns an error if it could not be opened. It stops the library's own
// reconnection, which gives up after a bad token and does not wait when a socket keeps closing.
func (l *listener) connect(ctx context.Context) *notify.SendError {
	noLog := socketmode.OptionLog(stdlog.New(io.Discard, "", 0))
	socket := socketmode.New(l.api.Client, socketmode.OptionReadLimit(maxFrameBytes), noLog)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- socket.RunContext(ctx) }()
	for {
		select {
		case err := <-stopped:
			return l.connectError(err)
		case event := <-socket.Events:
			switch data := event.Data.(type) {
			case *slackapi.ConnectionErrorEvent:
				return l.connectError(data.ErrorObj)
			case *slackapi.ConnectingEvent:
				if data.ConnectionCount > 0 {
					return nil
				}
			case *socketmode.ConnectedEvent:
				l.log.Info("Slack buttons are connected")
			case slackapi.InteractionCallback:
				// Slack waits only 3 s for the ack. If there is none, it shows the user an error.
				select {
				case l.presses <- data:
					_ = socket.AckCtx(ctx, event.Request.EnvelopeID, nil) // fails only when ctx has ended
				default:
					l.log.Warn("Too many Slack button presses are waiting; one was dropped")
				}
			}
		}
	}
}

func (l *listener) connectError(err error) *notify.SendError {
	_, failed := errors.AsType[*notify.SendError](err)
	_, refused := errors.AsType[slackapi.SlackErrorResponse](err)
	if failed || refused {
		return l.api.sendError(err, "slack.app_token", "")
	}
	// The socket's URL is a credential, and err may contain it.
	return l.api.http.Fail(notify.Retry, "cannot open the WebSocket; a proxy or firewall may be blocking it")
}

func (l *listener) handle(ctx context.Context, press *slackapi.InteractionCallback) {
	by := press.User.ID
	if press.User.Name != "" {
		by = press.User.Name + " (" + by + ")"
	}
	for _, action := range press.ActionCallback.BlockActions {
		var answer string
		if strings.HasPrefix(action.ActionID, dlqActionPrefix) {
			answer = l.dlq.handle(ctx, press, action, by)
		} else {
			answer = escape(render.Phrase(l.act(action, by)))
		}
		if answer != "" {
			channel := cmp.Or(press.Channel.ID, press.Container.ChannelID)
			l.api.answer(ctx, l.log, channel, press.Container.ThreadTs, press.User.ID, answer)
		}
	}
}

// answer shows mrkdwn to one user only.
func (a api) answer(ctx context.Context, log *slog.Logger, channel, thread, user, text string) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := a.PostEphemeralContext(ctx, channel, user, slackapi.MsgOptionText(text, false), slackapi.MsgOptionTS(thread))
	if err != nil {
		log.Warn("Cannot answer a Slack button press", "answer", text,
			"reason", a.sendError(err, "slack.token", "the channel").Reason)
	}
}

// act performs a button's action, and returns an answer that only this user sees.
// A success needs no answer, because the notifier posts it in the thread.
func (l *listener) act(action *slackapi.BlockAction, by string) string {
	duration, isSilence := silenceDurations[action.ActionID]
	targets := unpack(action.Value)
	switch {
	case action.ActionID == trialAction:
		return "The buttons work: a running Thumper got your press."
	case len(targets) == 0 || !isSilence && action.ActionID != acknowledgeAction:
		return unknownButton
	case slices.ContainsFunc(targets, func(t target) bool { return t.owner == "" }): // it would act for every owner
		return "Nothing was changed, because this button is from an older version of Thumper. " +
			"Use a newer message, or the commands thumper acknowledge and thumper silence."
	}
	done, now := 0, time.Now()
	for _, t := range targets {
		var err error
		if isSilence {
			s := model.Silence{By: by, Reason: "pressed Silence in Slack", Starts: now, Ends: now.Add(duration)}
			s.Subject, s.Owners = t.subjectKey, []string{t.owner}
			_, err = l.actions.Silence(s)
		} else {
			err = l.actions.Acknowledge(t.subjectKey, t.owner, by, "")
		}
		if err == nil {
			done++
		} else if !errors.Is(err, silence.ErrNotFound) {
			l.log.Warn("A Slack button failed", "action", action.ActionID, "by", by, "reason", err)
			return fmt.Sprintf("That did not work (%d of %d done): %v", done, len(targets), err)
		}
	}
	l.log.Info("Slack button pressed", "action", action.ActionID, "by", by, "incidents", done)
	if done == 0 {
		return "Nothing was changed, because the incident is no longer open, or now has another owner."
	}
	return ""
}
