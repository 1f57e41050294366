package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/display"
)

// escalate passes on a critical incident that nobody has acknowledged.
func (p *planner) escalate(now time.Time, d *delivery) {
	owner := &d.recipient.owner
	if owner.EscalateAfter <= 0 || owner.EscalateTo == "" || !owner.Notify || d.Opening != Opened ||
		!d.needsAttention(now) || !clock.Elapsed(now, d.AlertedAt, owner.EscalateAfter) {
		return
	}
	if to := p.ownerOrDefault(owner.EscalateTo); to != d.Owner && to != d.For {
		note := fmt.Sprintf("%s has not acknowledged this in %s.", owner.Name, display.Duration(owner.EscalateAfter))
		p.deliver(now, d.For, to, view{Incident: d.Incident, symptoms: d.symptoms}, Escalated, note)
	}
}

// fallBack sends the default owner the posts that cannot reach their own owner. The failing receiver is still retried.
func (p *planner) fallBack(now time.Time, d *delivery) {
	reason, to := d.refusal, p.routing.DefaultOwner
	// A receiver that has had nothing to retry for a while may have been fixed.
	if d.recipient.unreachable && !clock.Elapsed(now, d.recipient.retryAt, sendTimeout) {
		reason = d.recipient.status.Problem
	}
	if reason == "" || d.Owner == to || d.Forwarded {
		return
	}
	if kind := d.pending(now); kind == "" || kind == Acknowledged || kind == Silenced || kind == Resolved && d.posted() {
		return
	}
	note := fmt.Sprintf("Sent to the default owner, because %s cannot be reached on %s: %s",
		d.Owner, d.Receiver, reason)
	p.deliver(now, d.For, to, view{Incident: d.Incident, symptoms: d.symptoms}, d.Opening, note)
	d.Forwarded = !d.Incident.Open()
	if d.Forwarded {
		p.markChanged(d)
	}
}
