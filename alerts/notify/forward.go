package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/display"
)

// escalate passes on a critical incident that nobody has acknowledged.
func (p *planner) escalate(now time.Time, d *delivery) {
	owner := &d.route.owner
	if owner.EscalateAfter <= 0 || owner.EscalateTo == "" || !owner.Notify || d.Opening != Opened ||
		!d.pressing(now) || !clock.Elapsed(now, d.Alerted, owner.EscalateAfter) {
		return
	}
	if to := p.reader(owner.EscalateTo); to != d.Owner && to != d.For {
		note := fmt.Sprintf("%s has not acknowledged this in %s.", owner.Name, display.Duration(owner.EscalateAfter))
		p.offer(now, d.For, to, view{Incident: d.Incident, symptoms: d.symptoms}, Escalated, note)
	}
}

// fallBack gives the default owner what cannot reach its own. The failing receiver is still retried.
func (p *planner) fallBack(now time.Time, d *delivery) {
	reason, to := d.refused, p.routing.DefaultOwner
	// A route that has been free to try again for a while, with nothing to send, may have been fixed.
	if d.route.unreachable && !clock.Elapsed(now, d.route.retryAt, sendTimeout) {
		reason = d.route.status.Problem
	}
	if reason == "" || d.Owner == to || d.Forwarded {
		return
	}
	switch d.owed(now) {
	case "", Acknowledged, Silenced:
		return
	case Resolved:
		if d.told() {
			return
		}
	}
	note := fmt.Sprintf("Sent to the default owner, because %s cannot be reached on %s: %s", d.Owner, d.Receiver, reason)
	p.offer(now, d.For, to, view{Incident: d.Incident, symptoms: d.symptoms}, d.Opening, note)
	d.Forwarded = !d.Incident.Open()
	if d.Forwarded {
		p.touch(d)
	}
}
