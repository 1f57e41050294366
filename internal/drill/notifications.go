package drill

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const pollInterval = 200 * time.Millisecond

// notificationCache fetches what the running Thumper has sent, once for all scenarios.
type notificationCache struct {
	server *client.Client
	// needsReceiver means that the owner has a receiver that accepts warnings, so a log line is not enough.
	needsReceiver bool

	mu        sync.Mutex
	fetchedAt time.Time
	sent      []model.Notification
	err       error
}

// prepareNotifyCheck sets r.notifications, or records in the report why notifications cannot be checked.
func (r *run) prepareNotifyCheck(ctx context.Context, report *Report) {
	if r.Server == nil {
		report.Notes = append(report.Notes, "As asked, the drill did not check that the owner is notified.")
		return
	}
	status, err := r.Server.Status(ctx, "")
	switch {
	case err != nil:
		report.NotifyCheckError = err.Error() +
			". Start thumper serve or name it with --server; --no-alerts checks only the messages"
	case !status.Leader:
		report.NotifyCheckError = "this replica of Thumper does not send notifications; name the leader with --server"
	}
	if report.NotifyCheckError != "" {
		r.logf("Cannot check that the owner is notified: %s.", report.NotifyCheckError)
		return
	}
	owner, _ := r.Routing.Owner(r.Owner)
	acceptsWarnings := func(to model.Receiver) bool { return to.MinSeverity.Rank() <= model.Warning.Rank() }
	needsReceiver := owner.Notify && slices.ContainsFunc(owner.Receivers, acceptsWarnings)
	r.notifications = &notificationCache{server: r.Server, needsReceiver: needsReceiver}
	r.logf("A drill that causes an alert waits up to %s for Thumper to notify %s.", display.Duration(r.Wait), r.Owner)
}

func (c *notificationCache) recent(ctx context.Context) ([]model.Notification, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.fetchedAt) >= pollInterval {
		c.sent, c.err = c.server.Notifications(ctx)
		c.fetchedAt = time.Now()
	}
	return c.sent, c.err
}

// awaitNotification waits until the owner has been notified of this scenario. It measures the time with the local
// clock, because the server's clock may differ.
func (s *scenarioRun) awaitNotification(ctx context.Context, failed time.Time) {
	if s.notifications == nil {
		return
	}
	isOwn := func(subject model.Subject) bool {
		return subject.Name == s.work || subject.Name == s.dlq || subject.Name == s.unrouted
	}
	reason := "check with thumper status that this cluster and vhost are watched, and not silenced"
	for time.Since(failed) < s.Wait {
		sent, err := s.notifications.recent(ctx)
		if err != nil {
			reason = err.Error()
		}
		var notified *model.Notification
		for i, n := range sent {
			switch {
			case !slices.ContainsFunc(n.Subjects, isOwn):
			case n.Owner != s.Owner:
				reason = n.Owner + " was notified instead"
			case n.Receiver == "" && s.notifications.needsReceiver:
				reason = "it reached the log, but no receiver accepted it; thumper status shows why"
			case notified == nil || notified.Receiver == "":
				notified = &sent[i]
			}
		}
		if notified != nil {
			s.result.NotifiedAfter = model.Some(time.Since(failed).Round(time.Millisecond).Seconds())
			s.result.NotifiedBy = cmp.Or(string(notified.Receiver), logOnly)
			return
		}
		if retry.Sleep(ctx, pollInterval/2) != nil {
			return
		}
	}
	s.result.addProblem("%s was not notified within %s: %s", s.Owner, display.Duration(s.Wait), reason)
}
