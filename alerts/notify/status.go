package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	maxRecent         = 50
	maxRecentSubjects = 50
	maxRecentText     = 4 << 10
	// stuckAfter is how long a receiver may fail before notifications count as stuck.
	stuckAfter = time.Minute
)

// snapshot is what readers see without a lock. It never changes.
type snapshot struct {
	at       time.Time
	status   model.NotifierStatus
	silences *silence.Snapshot
	routing  model.Routing
	// Each of these stops the heartbeat.
	stuck, blindUnreported, restarting bool
}

// Status returns the state of delivery. It is cheap to call, and its lists must not be changed.
func (n *Notifier) Status() model.NotifierStatus { return n.snapshot.Load().status }

// updateSnapshot must be called with the lock held.
func (n *Notifier) updateSnapshot(now time.Time) {
	p := n.planner
	p.silences.Refresh(now, p.routing.Maintenance)
	s := &snapshot{at: now, status: n.status, silences: p.silences.Snapshot(), routing: p.routing}
	s.status.Leader, s.status.Silences = p.role != following, s.silences.NotEnded(now)
	s.blindUnreported = p.blindUnreported()
	s.restarting = p.restarting && now.Sub(p.processStart) < stableAfter
	for _, r := range p.recipients {
		if !r.logOnly() && !r.retired {
			r.status.Owner, r.status.Kind = r.Owner, r.Receiver
			s.status.Receivers = append(s.status.Receivers, r.status)
			s.stuck = s.stuck || p.stuck(now, r)
		}
	}
	n.snapshot.Store(s)
}

// stuck reports whether posts wait for a receiver that keeps failing, and the default owner does not get them instead.
func (p *planner) stuck(now time.Time, r *recipient) bool {
	if !r.backedUp() || !clock.Elapsed(now, r.failingSince, stuckAfter) {
		return false
	}
	fallback := p.routing.DefaultOwner
	return !r.unreachable || r.owner.Name == fallback || !p.canNotify(fallback, r.receiver.MinSeverity)
}

// canNotify reports whether the owner has a receiver, other than the log, that accepts the severity.
func (p *planner) canNotify(owner string, severity model.Severity) bool {
	accepts := func(r *recipient) bool { return !r.logOnly() && r.accepts(severity) }
	return slices.ContainsFunc(p.recipientsOf[owner], accepts)
}

// addRecent puts an accepted post on the page, and in the log if the log is its only receiver.
func (n *Notifier) addRecent(j *job) {
	post := j.post
	recent := model.Notification{
		At: post.At, Owner: post.Owner, Receiver: j.receiver, Kind: string(post.Kind),
	}
	add := func(subject model.Subject, severity model.Severity) {
		recent.Severity = model.Worse(recent.Severity, severity)
		if len(recent.Subjects) < maxRecentSubjects && !slices.Contains(recent.Subjects, subject) {
			recent.Subjects = append(recent.Subjects, subject)
		}
	}
	for i := range post.Incidents {
		add(post.Incidents[i].Subject, post.Incidents[i].Severity)
	}
	for _, f := range post.Audit {
		add(f.Subject, f.Severity)
	}
	if n.options.Describe != nil {
		recent.Text = display.Clip(n.options.Describe(post), maxRecentText)
	}
	n.locked(func(*planner) {
		earlier := n.status.Recent
		n.status.Recent = slices.Concat([]model.Notification{recent}, earlier[:min(len(earlier), maxRecent-1)])
		n.updateSnapshot(time.Now())
	})
	inIncidentLog := slices.Contains([]Kind{Opened, Reopened, RuleAdded, Resolved}, j.kind)
	if j.receiver == "" && !inIncidentLog {
		headline, _, _ := strings.Cut(recent.Text, "\n")
		n.log.Info("notification", "owner", post.Owner, "kind", post.Kind, "text", headline)
	}
}
