package slack

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/model"
)

// ListenWithClock is Listen with the test's clock, and without pauses between the answers.
func ListenWithClock(
	ctx context.Context, app model.SlackApp, actions Actions, jobs DeadLetters, log *slog.Logger, now func() time.Time,
) error {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		return err
	}
	l, unlimited := newListener(a, actions, jobs, log), rate.NewLimiter(rate.Inf, 0)
	p := l.dlq.poster
	l.dlq.now, p.posts, p.edits, p.progress, p.progressPeriod = now, unlimited, unlimited, unlimited, 10*time.Millisecond
	l.run(ctx)
	return nil
}
