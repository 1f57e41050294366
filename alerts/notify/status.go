package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	mostRecent         = 50
	mostRecentSubjects = 50
	mostRecentText     = 4 << 10
	// stuckAfter is how long a receiver may fail before notifications count as not flowing.
	stuckAfter = time.Minute
)

// shown is what readers see, without a lock. It never changes.
type shown struct {
	at      time.Time
	status  model.NotifierStatus
	board   *board
	routing model.Routing
	flowing bool
}

// Status says how delivery is going. It costs nothing, and its lists must not be changed.
func (n *Notifier) Status() model.NotifierStatus { return n.shown.Load().status }

// show needs the lock.
func (n *Notifier) show(now time.Time) {
	p := n.planner
	p.desk.refresh(now, p.routing.Maintenance)
	s := &shown{at: now, board: p.desk.board, routing: p.routing, flowing: true}
	s.status = model.NotifierStatus{Leader: p.role != following, LedgerProblem: n.ledgerProblem, LedgerEntries: n.ledgerEntries, Recent: n.recent}
	if live := slices.IndexFunc(s.board.silences, func(s model.Silence) bool { return s.Ends.After(now) }); live >= 0 {
		s.status.Silences = s.board.silences[live:]
	}
	for _, r := range p.routes {
		if !r.logOnly() {
			s.status.Receivers = append(s.status.Receivers, r.status)
			s.flowing = s.flowing && !p.stuck(now, r)
		}
	}
	n.shown.Store(s)
}

// stuck reports whether posts wait on a route that keeps failing, with no default owner getting them instead.
func (p *planner) stuck(now time.Time, r *route) bool {
	if r.failures == 0 || r.status.Pending == 0 || !clock.Elapsed(now, r.failingSince, stuckAfter) {
		return false
	}
	takesAll := func(fallback *route) bool {
		return !fallback.logOnly() && fallback.receiver.MinSeverity.Rank() <= r.receiver.MinSeverity.Rank()
	}
	return !r.unreachable || r.owner.Name == p.routing.DefaultOwner || !slices.ContainsFunc(p.routesOf[p.routing.DefaultOwner], takesAll)
}

// remember puts an accepted post on the page, and in the log if the log is its only receiver.
func (n *Notifier) remember(j *job) {
	post := j.post
	note := model.Notification{At: post.At, Owner: post.Owner, Receiver: j.route.receiver.Kind, Kind: string(post.Kind)}
	tell := func(subject model.Subject, severity model.Severity) {
		note.Severity = model.Worse(note.Severity, severity)
		if len(note.Subjects) < mostRecentSubjects && !slices.Contains(note.Subjects, subject) {
			note.Subjects = append(note.Subjects, subject)
		}
	}
	for i := range post.Incidents {
		tell(post.Incidents[i].Subject, post.Incidents[i].Severity)
	}
	for _, f := range post.Audit {
		tell(f.Subject, f.Severity)
	}
	if n.options.Describe != nil {
		note.Text = display.Clip(n.options.Describe(post), mostRecentText)
	}
	n.locked(func(*planner) {
		n.recent = slices.Concat([]model.Notification{note}, n.recent[:min(len(n.recent), mostRecent-1)])
		n.show(time.Now())
	})
	switch j.kind {
	case Opened, Reopened, RuleAdded, Resolved:
		// The journal has these.
	default:
		if j.route.logOnly() {
			headline, _, _ := strings.Cut(note.Text, "\n")
			n.log.Info("notification", "owner", post.Owner, "kind", post.Kind, "text", headline)
		}
	}
}
