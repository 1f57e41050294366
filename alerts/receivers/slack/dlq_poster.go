package slack

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/retry"
)

// Alerts share Slack's rate limits: a post a second in a channel, and 50 edits a minute for the whole app.
// All answers together use at most about half of each.
const (
	editPeriod     = 4 * time.Second
	editBurst      = 12
	postPeriod     = 2 * time.Second
	postBurst      = 2
	progressPeriod = 5 * time.Second

	// resultTimeout is how long a result is retried, and shutdownTimeout how long after the listener has stopped.
	resultTimeout   = 10 * time.Minute
	shutdownTimeout = 5 * time.Second
)

var resend = retry.Backoff{Min: time.Second, Max: 30 * time.Second}

// poster posts and edits the answers in threads.
type poster struct {
	api                    api
	log                    *slog.Logger
	posts, edits, progress *rate.Limiter
	progressPeriod         time.Duration
	// noProgressUntil is when Slack's latest Retry-After ends, in Unix nanoseconds.
	noProgressUntil atomic.Int64
}

func newPoster(a api, log *slog.Logger) *poster {
	return &poster{
		api: a, log: log, progressPeriod: progressPeriod, progress: rate.NewLimiter(rate.Every(progressPeriod), 1),
		posts: rate.NewLimiter(rate.Every(postPeriod), postBurst), edits: rate.NewLimiter(rate.Every(editPeriod), editBurst),
	}
}

func content(m *render.Message, buttons ...slackapi.BlockElement) slackapi.MsgOption {
	var blocks []slackapi.Block
	for _, p := range m.Paragraphs {
		blocks = append(blocks, paragraphBlock(p, nil))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slackapi.NewActionBlock("", buttons...))
	}
	return slackapi.MsgOptionCompose(slackapi.MsgOptionText(notificationText(m), false),
		slackapi.MsgOptionBlocks(blocks...), slackapi.MsgOptionParse(false))
}

func inThread(thread notify.MessageRef) slackapi.MsgOption {
	return slackapi.MsgOptionCompose(slackapi.MsgOptionTS(thread.Timestamp),
		slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
}

// begin posts the message that a job later edits. If that fails, it tells the user.
func (p *poster) begin(ctx context.Context, press dlqPress, m *render.Message) (notify.MessageRef, bool) {
	postCtx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = p.posts.Wait(postCtx) // if the wait is too long, Slack's own limit decides
	message, failure := p.send(postCtx, press.thread.Channel, false, content(m), inThread(press.thread))
	if failure != nil {
		p.log.Warn("Cannot answer a Slack button press", "reason", failure.Reason)
		p.api.answer(ctx, p.log, press.thread.Channel, "", press.user,
			escape("Nothing was done, because Thumper cannot post in the thread. "+failure.Reason))
	}
	return message, failure == nil
}

// replace edits a message, or posts a new one if it was deleted. It goes on for a short time after ctx has ended.
func (p *poster) replace(
	ctx context.Context, thread, message notify.MessageRef, m *render.Message, buttons ...slackapi.BlockElement,
) (notify.MessageRef, bool) {
	_ = p.edits.Wait(ctx) // at a shutdown there is no time to wait
	sendCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resultTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownTimeout, cancel) })()

	text := content(m, buttons...)
	_, failure := p.send(sendCtx, message.Channel, true, text, slackapi.MsgOptionUpdate(message.Timestamp))
	if failure != nil && failure.Failure == notify.MessageGone {
		message, failure = p.send(sendCtx, thread.Channel, false, text, inThread(thread))
	}
	if failure != nil {
		p.log.Warn("Cannot show the result of a Slack button press", "result", m.Title, "reason", failure.Reason)
	}
	return message, failure == nil
}

// tryEdit makes at most one attempt, and reports whether it worked.
func (p *poster) tryEdit(
	ctx context.Context, message notify.MessageRef, m *render.Message, buttons ...slackapi.BlockElement,
) bool {
	if time.Now().UnixNano() < p.noProgressUntil.Load() {
		return false
	}
	// An edit that is cancelled could still arrive after the result, and overwrite it. So Stop does not cancel it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_, failure := p.call(ctx, message.Channel, content(m, buttons...), slackapi.MsgOptionUpdate(message.Timestamp))
	return failure == nil
}

// send retries until ctx ends. A post that may have arrived is not sent again, but an edit is.
func (p *poster) send(
	ctx context.Context, channel string, isEdit bool, options ...slackapi.MsgOption,
) (notify.MessageRef, *notify.SendError) {
	for failures := 1; ; failures++ {
		message, failure := p.call(ctx, channel, options...)
		again := failure != nil && (failure.Failure == notify.Retry || failure.Failure == notify.Uncertain && isEdit)
		if !again || retry.Sleep(ctx, max(resend.Delay(failures), failure.RetryAfter)) != nil {
			return message, failure
		}
	}
}

func (p *poster) call(
	ctx context.Context, channel string, options ...slackapi.MsgOption,
) (notify.MessageRef, *notify.SendError) {
	id, timestamp, err := p.api.PostMessageContext(ctx, channel, options...)
	if err == nil && id != "" && timestamp != "" {
		return notify.MessageRef{Channel: id, Timestamp: timestamp}, nil
	}
	failure := p.api.sendError(err, "slack.token", "the channel")
	if failure.RetryAfter > 0 {
		p.noProgressUntil.Store(time.Now().Add(failure.RetryAfter).UnixNano())
	}
	return notify.MessageRef{}, failure
}
