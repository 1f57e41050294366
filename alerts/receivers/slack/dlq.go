package slack

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
)

// DeadLetters runs the jobs of Why? and Replay…. A job is limited to one owner's messages, and stops when ctx ends.
type DeadLetters interface {
	// Routing is that of the running config.
	Routing() model.Routing
	Inspect(ctx context.Context, q render.DLQ, by string) render.Failures
	// DryRun returns a nil Confirm if nothing would move.
	DryRun(ctx context.Context, q render.DLQ, by string) (render.Replay, Confirm)
}

// Confirm replays the messages of one dry run, and no others. progress does not block.
type Confirm func(ctx context.Context, by string, progress func(read, depth int)) render.Replay

const (
	// cooldown is how long after a reading of a queue a new press starts no other.
	cooldown = 30 * time.Second
	// summaryLifetime is how long Why? edits its earlier answer in a thread, and posts no new one.
	summaryLifetime = time.Hour
	// maxTracked limits the summaries, and the replays, that are kept in memory.
	maxTracked = 200
	// maxSeenPresses is how many presses are kept to recognize a repeated event.
	maxSeenPresses = 1000

	tooManyAnswer = "Thumper has too many requests for dead letters. Try again later."
)

// dlqHandler handles the buttons of dead letters. Each job has its own goroutine, so that no press waits for one.
type dlqHandler struct {
	jobs    DeadLetters
	poster  *poster
	log     *slog.Logger
	now     func() time.Time
	running sync.WaitGroup

	mu        sync.Mutex
	seen      []string
	summaries map[dlqTarget]*summary
	replays   map[render.DLQ]*replay
}

// dlqPress is one press of such a button.
type dlqPress struct {
	user, by string
	// thread is the first message of the thread in which the press is answered.
	thread notify.MessageRef
}

// summary is the latest answer to Why? for one queue in one channel.
type summary struct {
	thread, message notify.MessageRef
	// endedAt is zero while the queue is being read.
	endedAt time.Time
}

func newDLQHandler(a api, jobs DeadLetters, log *slog.Logger) *dlqHandler {
	return &dlqHandler{
		jobs: jobs, poster: newPoster(a, log), log: log, now: time.Now,
		summaries: map[dlqTarget]*summary{}, replays: map[render.DLQ]*replay{},
	}
}

// handle returns at once, with a private answer in mrkdwn, or "". The job that it may start stops when ctx ends.
func (h *dlqHandler) handle(
	ctx context.Context, event *slackapi.InteractionCallback, action *slackapi.BlockAction, by string,
) string {
	first := cmp.Or(event.Container.ThreadTs, event.Message.ThreadTimestamp, event.Container.MessageTs)
	press := dlqPress{user: event.User.ID, by: by, thread: notify.MessageRef{Channel: event.Channel.ID, Timestamp: first}}
	verb, _, _ := strings.Cut(action.ActionID, rowSeparator)
	routing := h.jobs.Routing()

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.repeated(press.user, action) {
		return ""
	}
	h.prune()
	if verb == confirmAction || verb == cancelAction || verb == stopAction {
		return h.decide(routing, event, press, verb, action.Value)
	}
	t, ok := unpackDLQ(action.Value)
	if !ok || verb != whyAction && verb != replayAction {
		return unknownButton
	}
	if refusal := cmp.Or(checkOriginal(event, t), checkChannel(routing, t)); refusal != "" {
		return refusal
	}
	if verb == whyAction {
		return h.startSummary(ctx, t, press)
	}
	if refusal := checkOperator(routing, t, press.user); refusal != "" {
		return refusal
	}
	return h.startReplay(ctx, t, press)
}

// repeated reports whether Slack has sent this press before.
func (h *dlqHandler) repeated(user string, action *slackapi.BlockAction) bool {
	key := user + " " + action.ActionID + " " + action.ActionTs
	if action.ActionTs != "" && slices.Contains(h.seen, key) {
		return true
	}
	h.seen = append(h.seen[max(0, len(h.seen)+1-maxSeenPresses):], key)
	return false
}

func (h *dlqHandler) since(at time.Time) time.Duration { return h.now().Sub(at) }

func (h *dlqHandler) prune() {
	older := func(at time.Time, age time.Duration) bool { return !at.IsZero() && h.since(at) > age }
	lifetime := summaryLifetime
	if len(h.summaries) >= maxTracked {
		lifetime = cooldown
	}
	maps.DeleteFunc(h.summaries, func(_ dlqTarget, s *summary) bool { return older(s.endedAt, lifetime) })
	maps.DeleteFunc(h.replays, func(_ render.DLQ, r *replay) bool {
		return r.state == ended && older(r.readAt, cooldown)
	})
}

func (h *dlqHandler) writer(t dlqTarget) render.DLQWriter {
	return render.DLQWriter{DLQ: t.DLQ, Links: h.jobs.Routing().Links}
}

func (h *dlqHandler) startSummary(ctx context.Context, t dlqTarget, press dlqPress) (answer string) {
	last, s := h.summaries[t], &summary{thread: press.thread}
	switch {
	case last == nil && len(h.summaries) >= maxTracked:
		return tooManyAnswer
	case last == nil:
	case last.endedAt.IsZero():
		return "Thumper is already reading this queue, and will answer in the thread of the first press."
	case h.since(last.endedAt) < cooldown:
		return "Thumper has just answered this in a thread of this channel. For new numbers, press again in 30 seconds."
	case last.thread == press.thread && last.message.Timestamp != "":
		s.message, answer = last.message, "Thumper is updating its earlier answer in the thread."
	}
	h.summaries[t] = s
	h.running.Go(func() {
		message := h.summarize(ctx, t, press, s.message)
		h.mu.Lock()
		defer h.mu.Unlock()
		s.message, s.endedAt = message, h.now()
	})
	return answer
}

// summarize reads the queue and shows the result in message, or in a new one if that is empty.
func (h *dlqHandler) summarize(
	ctx context.Context, t dlqTarget, press dlqPress, message notify.MessageRef,
) notify.MessageRef {
	if message.Timestamp == "" {
		var ok bool
		if message, ok = h.poster.begin(ctx, press, h.writer(t).Reading(press.by)); !ok {
			return message
		}
	}
	failures := h.jobs.Inspect(ctx, t.DLQ, press.by)
	text := h.writer(t).Failures(failures, showsErrors(h.jobs.Routing(), t), press.by, h.now())
	message, _ = h.poster.replace(ctx, press.thread, message, text)
	return message
}
