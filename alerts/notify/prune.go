package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// keepUnsent is how long a closed incident waits for a receiver that does not accept it.
	keepUnsent = 7 * day
	// maxClosedPerRecipient limits a recipient's closed incidents, posted or not.
	maxClosedPerRecipient = 10_000
	// keepAfterPost leaves time for the final edit of a message.
	keepAfterPost = time.Minute
)

// prune drops what can no longer lead to a post. Open incidents are never dropped.
func (p *planner) prune(now time.Time) {
	for _, r := range p.recipients {
		var closed []*delivery
		for _, d := range r.deliveries {
			if !d.closed() || d.sending || d.removed {
				continue
			}
			age := now.Sub(d.Incident.Closed).Abs()
			// A digest keeps its resolved lines while it has open ones.
			done := d.finished() && (d.Message == nil || d.Message.open == 0 || !r.traits.Threads) &&
				clock.Elapsed(now, d.Sent.At, keepAfterPost)
			if age >= keepUnsent || age >= reopenWindow && done {
				p.drop(d)
			} else {
				closed = append(closed, d)
			}
		}
		if excess := len(closed) - maxClosedPerRecipient; excess > 0 {
			slices.SortFunc(closed, func(a, b *delivery) int { return a.Incident.Closed.Compare(b.Incident.Closed) })
			for _, d := range closed[:excess] {
				p.drop(d)
			}
		}
	}
	p.recipients = slices.DeleteFunc(p.recipients, func(r *recipient) bool {
		return r.retired && len(r.deliveries) == 0 && r != p.leftOpenTo
	})
}

// drop removes a closed delivery. The next opening counts those that were never posted.
func (p *planner) drop(d *delivery) {
	if r := d.recipient; !d.finished() && p.role != following {
		clear(r.due) // the next pass lists the others again
		if d.Message == nil && !r.traits.Stateful {
			r.Dropped++
			p.saveRecipient(r)
		}
	}
	p.remove(d)
}
