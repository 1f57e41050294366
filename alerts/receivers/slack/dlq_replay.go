package slack

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
)

const (
	// confirmTimeout is less than the time for which the server accepts a preview.
	confirmTimeout = 10 * time.Minute
	// After maxProgressAge, the progress is updated even if it is the same, because its time shows that Thumper runs.
	maxProgressAge = time.Minute
	// maxPreviewed limits the messages in all dry runs that wait. Each needs 8 bytes.
	maxPreviewed = 4_000_000

	askStatus      = "Nothing has moved yet. An operator can confirm within 10 minutes. Only these messages will move."
	nothingStatus  = "There is nothing to replay."
	expiredStatus  = "Nothing was moved, because this dry run has expired. Press Replay… for a new one."
	replacedStatus = "Nothing was moved, because a newer dry run has replaced this one."
	shutdownStatus = "Nothing was moved, because Thumper restarted or another replica took over. " +
		"Press Replay… for a new dry run."
)

type replayState int

const (
	reading replayState = iota
	waiting
	replaying
	ended
)

// replay is one dry run, and what follows it. dlqHandler.mu guards all but the first four fields.
type replay struct {
	// id is the value of its buttons. It is random, so a button from before a restart matches no replay.
	id     string
	target dlqTarget
	asked  dlqPress
	// decided is closed when the state stops being waiting.
	decided chan struct{}

	state  replayState
	readAt time.Time
	count  int
	// status says why it ended without a confirmation.
	status                 string
	confirmedBy, stoppedBy string
	stop                   context.CancelFunc
}

// dismiss ends a dry run that is waiting.
func (r *replay) dismiss(status string) {
	if r.state == waiting {
		r.state, r.status = ended, status
		close(r.decided)
	}
}

func (h *dlqHandler) startReplay(ctx context.Context, t dlqTarget, press dlqPress) string {
	switch last := h.replays[t.DLQ]; {
	case last == nil && len(h.replays) >= maxTracked:
		return tooManyAnswer
	case last == nil:
	case last.state == replaying:
		return escape(render.Phrase(last.confirmedBy)) + " is already replaying this queue."
	case last.state == reading, last.state == waiting && h.since(last.readAt) < cooldown:
		return escape(render.Phrase(last.asked.by)) + " has just asked for this dry run. It is in the alert's thread."
	case last.state == waiting:
		last.dismiss(replacedStatus)
	case last.count == 0: // prune removes it after the cooldown
		return "The last dry run of this queue had nothing to replay. For a new one, press again in 30 seconds."
	}
	jobCtx, stop := context.WithCancel(ctx)
	r := &replay{id: rand.Text(), target: t, asked: press, decided: make(chan struct{}), stop: stop}
	h.replays[t.DLQ] = r
	h.running.Go(func() {
		defer stop()
		h.runReplay(ctx, jobCtx, r)
	})
	return ""
}

// decide handles Confirm, Cancel and Stop.
func (h *dlqHandler) decide(
	routing model.Routing, event *slackapi.InteractionCallback, press dlqPress, verb, id string,
) string {
	var r *replay
	for _, other := range h.replays {
		if other.id == id {
			r = other
		}
	}
	if r == nil {
		return "Nothing was done, because this dry run or replay has ended, has expired, " +
			"or is from before a restart of Thumper. Press Replay… for a new dry run."
	}
	refusal := cmp.Or(checkOriginal(event, r.target), checkOperator(routing, r.target, press.user))
	if verb == confirmAction {
		refusal = cmp.Or(refusal, checkChannel(routing, r.target))
	}
	if h.since(r.readAt) > confirmTimeout {
		r.dismiss(expiredStatus)
	}
	switch {
	case refusal != "":
		return refusal
	case r.state == waiting && verb == confirmAction:
		r.state, r.confirmedBy = replaying, press.by
		close(r.decided)
	case r.state == waiting && verb == cancelAction:
		r.dismiss("Nothing was moved, because " + press.by + " pressed Cancel.")
	case r.state == replaying && verb == stopAction:
		r.stoppedBy = cmp.Or(r.stoppedBy, press.by)
		r.stop()
	case r.state == ended && verb == stopAction:
		return "Nothing was done, because this replay has already ended."
	case r.confirmedBy != "":
		return "Nothing more was done, because " + escape(render.Phrase(r.confirmedBy)) + " has already confirmed this."
	default:
		return escape(render.Phrase(r.status))
	}
	h.log.Info("Slack button pressed", "action", verb, "by", press.by)
	return ""
}

func (h *dlqHandler) locked(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// runReplay is the only writer of the replay's message. jobCtx also ends when someone presses Stop.
func (h *dlqHandler) runReplay(ctx, jobCtx context.Context, r *replay) {
	w, thread, by := h.writer(r.target), r.asked.thread, r.asked.by
	message, ok := h.poster.begin(ctx, r.asked, w.Reading(by))
	if !ok {
		h.locked(func() { delete(h.replays, r.target.DLQ) })
		return
	}
	dryRun, confirm := h.jobs.DryRun(jobCtx, r.target.DLQ, by)
	if confirm == nil {
		h.locked(func() { r.state, r.readAt = ended, h.now() })
		h.poster.replace(ctx, thread, message, w.DryRun(dryRun, by, nothingStatus))
		return
	}
	h.locked(func() {
		r.state, r.readAt, r.count = waiting, h.now(), dryRun.Total()
		h.limitPreviews()
	})
	message, ok = h.poster.replace(ctx, thread, message, w.DryRun(dryRun, by, askStatus),
		button(confirmAction, "Confirm", r.id).WithStyle(slackapi.StylePrimary), button(cancelAction, "Cancel", r.id))
	status := expiredStatus
	if ok {
		select {
		case <-r.decided:
		case <-time.After(confirmTimeout):
		case <-ctx.Done():
			status = shutdownStatus
		}
	}
	var confirmedBy string
	h.locked(func() {
		r.dismiss(status)
		status, confirmedBy = r.status, r.confirmedBy
	})
	if confirmedBy == "" {
		h.poster.replace(ctx, thread, message, w.DryRun(dryRun, by, status))
		return
	}
	result, stoppedBy := h.replayWithProgress(jobCtx, r, message, confirm, confirmedBy)
	h.poster.replace(ctx, thread, message, w.Replayed(result, dryRun.Total(), confirmedBy, stoppedBy))
}

// limitPreviews ends the oldest dry runs until the others fit in memory.
func (h *dlqHandler) limitPreviews() {
	for {
		var oldest *replay
		total := 0
		for _, r := range h.replays {
			if r.state != waiting {
				continue
			}
			if total += r.count; oldest == nil || r.readAt.Before(oldest.readAt) {
				oldest = r
			}
		}
		if total <= maxPreviewed {
			return
		}
		oldest.dismiss(expiredStatus)
	}
}

// replayWithProgress runs the job in another goroutine, so that a slow Slack does not slow it.
func (h *dlqHandler) replayWithProgress(
	ctx context.Context, r *replay, message notify.MessageRef, confirm Confirm, by string,
) (result render.Replay, stoppedBy string) {
	type position struct{ read, depth int }
	var latest atomic.Pointer[position]
	latest.Store(&position{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		result = confirm(ctx, by, func(read, depth int) { latest.Store(&position{read, depth}) })
		h.locked(func() {
			if r.state = ended; result.Problem == render.Interrupted {
				stoppedBy = r.stoppedBy
			}
		})
	}()
	var shown *position
	var shownAt time.Time
	for {
		// The first edit has the Stop button, so it does not wait for its turn.
		p, now := latest.Load(), h.now()
		outdated := p != shown || now.Sub(shownAt) >= maxProgressAge
		if shown == nil || outdated && h.poster.progress.Allow() {
			text := h.writer(r.target).Progress(now, r.count, p.read, p.depth, by)
			stop := button(stopAction, "Stop", r.id).WithStyle(slackapi.StyleDanger)
			if h.poster.tryEdit(ctx, message, text, stop) {
				shown, shownAt = p, now
			}
		}
		select {
		case <-done:
			return result, stoppedBy
		case <-time.After(h.poster.progressPeriod):
		}
	}
}
