package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// refusedRetryDelay is how long a refused post waits, so that the others can go.
const refusedRetryDelay = 5 * time.Minute

// buildIndex lists the deliveries under their recipients and messages, and lists the posts that are due.
func (p *planner) buildIndex(now time.Time) {
	clear(p.messages)
	p.messages = p.messages[:0]
	p.indexVersion++
	for _, r := range p.recipients {
		clear(r.due)
		clear(r.deliveries)
		r.deliveries, r.status.Pending = r.deliveries[:0], 0
	}
	for subject, all := range p.deliveries {
		live := slices.DeleteFunc(all, func(d *delivery) bool { return d.removed })
		if len(live) == 0 {
			delete(p.deliveries, subject)
		} else if len(live) != len(all) {
			p.deliveries[subject] = live
		}
		for _, d := range live {
			p.addToIndex(now, d)
		}
	}
	for _, m := range p.messages {
		if len(m.members) > 1 {
			var waiting uint64
			if slices.ContainsFunc(m.members, func(d *delivery) bool { return d.closed() && !d.finished() }) {
				waiting = 1
			}
			m.resolutions = m.resolutions.collect(now, waiting, false)
		}
	}
	for _, r := range p.recipients {
		r.due[Resolved] = slices.DeleteFunc(r.due[Resolved], func(d *delivery) bool {
			return !r.traits.Stateful && d.Message.open > 0 && !d.Message.resolutions.due(now, Resolved)
		})
		for _, kind := range []Kind{FirstStart, Standing} {
			growing := kind == FirstStart && len(r.due[kind]) > 0 && p.leftoversPending()
			r.Digests[kind] = r.Digests[kind].collect(now, uint64(len(r.due[kind])), growing)
		}
	}
}

func (p *planner) addToIndex(now time.Time, d *delivery) {
	r := d.recipient
	r.deliveries = append(r.deliveries, d)
	if m := d.Message; m != nil {
		if m.indexVersion != p.indexVersion {
			m.indexVersion, m.members, m.open = p.indexVersion, m.members[:0], 0
			p.messages = append(p.messages, m)
		}
		m.members = append(m.members, d)
		if !d.closed() {
			m.open++
		}
	}
	kind := d.plan(now)
	if kind == "" || p.role == following {
		return
	}
	if r.abandoned(now) {
		r, kind = p.leftOpenTo, LeftOpen
	} else if kind == Missed {
		kind = Opened // closed incidents share a digest with open ones
	}
	if kind != Standing {
		r.status.Pending++
	}
	if !d.sending && (d.refusal == "" || clock.Elapsed(now, d.refusedAt, refusedRetryDelay)) {
		r.due[kind] = append(r.due[kind], d)
	}
}

// leftoversPending reports whether any leftover has yet to fire.
func (p *planner) leftoversPending() bool {
	pending := func(t tracker.Timer) bool { return t.Leftover && t.State == model.Pending }
	for _, c := range p.clusters {
		for _, s := range c.Tracker.Subjects {
			if slices.ContainsFunc(s.Timers, pending) {
				return true
			}
		}
	}
	return false
}
