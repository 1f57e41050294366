package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

// stuckAfter is how long a receiver may fail before notifications count as stuck.
const stuckAfter = time.Minute

// snapshot is what readers see without a lock. It never changes.
type snapshot struct {
	at        time.Time
	status    model.NotifierStatus
	silences  *silence.Snapshot
	routing   model.Routing
	leaderIDs map[model.Subject]string
	// Each of these stops the heartbeat.
	stuck, blindUnreported, restarting bool
}

// Status returns the state of delivery. It is cheap to call, and its lists must not be changed.
func (n *Notifier) Status() model.NotifierStatus {
	status := n.snapshot.Load().status
	if n.options.History != nil {
		status.HistoryProblem = n.options.History.Problem()
	}
	return status
}

// updateSnapshot must be called with the lock held.
func (n *Notifier) updateSnapshot(now time.Time) {
	p := n.planner
	p.silences.Refresh(now, p.routing.Maintenance)
	s := &snapshot{at: now, status: n.status, silences: p.silences.Snapshot(), routing: p.routing, leaderIDs: n.leaderIDs}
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
