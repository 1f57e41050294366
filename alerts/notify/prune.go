package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// keepUntold is how long a closed incident waits for a receiver that does not take it.
	keepUntold = 7 * 24 * time.Hour
	// mostClosedPerRoute bounds a route's closed incidents, told or not.
	mostClosedPerRoute = 10_000
)

// prune drops what can no longer lead to a post. Open incidents are never dropped.
func (p *planner) prune(now time.Time) {
	lingers := map[*message]bool{}
	for _, m := range p.messages {
		if len(m.members) > 1 && m.anyOpen() {
			lingers[m] = true
		}
	}
	for _, r := range p.routes {
		var closed []*delivery
		for _, d := range r.held {
			switch age := now.Sub(d.Incident.Closed).Abs(); {
			case d.now.Closed == 0 || d.busy:
			case age >= keepUntold,
				// A digest keeps its resolved lines while it has others to edit.
				age >= relapseWindow && d.owed(now) == "" && !lingers[d.Message] && clock.Elapsed(now, d.Posted, time.Minute):
				p.drop(d)
			default:
				closed = append(closed, d)
			}
		}
		if excess := len(closed) - mostClosedPerRoute; excess > 0 {
			slices.SortFunc(closed, func(a, b *delivery) int { return a.Incident.Closed.Compare(b.Incident.Closed) })
			for _, d := range closed[:excess] {
				p.drop(d)
			}
		}
	}
	if p.role != following && clock.Elapsed(now, p.deskPruned, time.Minute) {
		p.deskPruned = now
		p.desk.prune(now, p.openSubjects)
	}
}

// drop removes a closed delivery. If it was never told, the next opening says how many were.
func (p *planner) drop(d *delivery) {
	if r := d.route; !d.told() && !r.traits.Stateful && p.role != following {
		r.memory.Dropped++
		p.saveRoute(r)
	}
	p.remove(d)
}
