package drill

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const pollEvery = 200 * time.Millisecond

// listener asks the running Thumper what it has sent, once for all scenarios.
type listener struct {
	server *client.Client
	// receivers means that the owner has one that takes a drill, so a line in the log is not enough.
	receivers bool

	mu    sync.Mutex
	asked time.Time
	sent  []model.Notification
	err   error
}

// listen sets the listener up, or says in the report why nobody will be heard.
func (r *run) listen(ctx context.Context, report *Report) {
	if r.Server == nil {
		report.Notes = append(report.Notes, "As asked, the drill did not check that the owner is told.")
		return
	}
	status, err := r.Server.Status(ctx, "")
	switch {
	case err != nil:
		report.Unheard = fmt.Sprintf("%v. Start thumper serve or name it with --server; --no-alerts checks the messages alone", err)
	case !status.Leader:
		report.Unheard = "this replica of Thumper leaves notifying to another; name that one with --server"
	}
	if report.Unheard != "" {
		r.say("Cannot check that the owner is told: %s.", report.Unheard)
		return
	}
	owner, _ := r.Routing.Owner(r.Owner)
	r.listener = &listener{server: r.Server, receivers: owner.Notify && slices.ContainsFunc(owner.Receivers, func(to model.Receiver) bool {
		return to.MinSeverity.Rank() <= model.Warning.Rank()
	})}
	r.say("Waiting up to %s for Thumper to tell %s.", display.Duration(r.Wait), r.Owner)
}

func (l *listener) recent(ctx context.Context) ([]model.Notification, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.asked) >= pollEvery {
		l.sent, l.err = l.server.Notifications(ctx)
		l.asked = time.Now()
	}
	return l.sent, l.err
}

// awaitOwner waits until the owner has been told of this stage. The time is by
// our clock, which need not agree with the server's.
func (s *stage) awaitOwner(ctx context.Context, failed time.Time) {
	if s.listener == nil {
		return
	}
	ours := func(subject model.Subject) bool {
		return subject.Name == s.work || subject.Name == s.dead || subject.Name == s.unrouted
	}
	instead := "is this cluster and vhost watched, and nothing silenced? thumper status tells"
	for time.Since(failed) < s.Wait {
		sent, err := s.listener.recent(ctx)
		if err != nil {
			instead = err.Error()
		}
		var told *model.Notification
		for i, n := range sent {
			switch {
			case !slices.ContainsFunc(n.Subjects, ours):
			case n.Owner != s.Owner:
				instead = fmt.Sprintf("%s was told instead", n.Owner)
			case n.Receiver == "" && s.listener.receivers:
				instead = "it reached the log, but no receiver accepted it; thumper status tells why"
			case told == nil || told.Receiver == "":
				told = &sent[i]
			}
		}
		if told != nil {
			s.result.ToldAfter, s.result.ToldBy = model.Some(time.Since(failed).Round(time.Millisecond).Seconds()), string(told.Receiver)
			if told.Receiver == "" {
				s.result.ToldBy = logOnly
			}
			return
		}
		if retry.Sleep(ctx, pollEvery/2) != nil {
			return
		}
	}
	s.result.Problems = append(s.result.Problems, fmt.Sprintf("%s was not told within %s: %s", s.Owner, display.Duration(s.Wait), instead))
}
