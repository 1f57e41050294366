package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func (q *queue) promisesConfirms() bool {
	return q.Contract.Publish == model.PublishConfirmed && (q.Role == model.WorkRole || q.Role == model.StreamRole) && !q.Unrouted
}

// noConfirms reports publishers that cannot know whether a message arrived. The
// broker does not say which channel feeds which queue, so a channel is blamed
// only where no other could have.
func noConfirms(a *auditor, q *queue) {
	if !q.promisesConfirms() {
		return
	}
	const fix = "Turn on publisher confirms (confirm.select), and publish again what is not confirmed. " +
		"If a loss is acceptable, set publish: fire-and-forget in its contract."
	if apps := a.clients.appsThat(q.ID, func(p *Publisher) bool { return p.Unconfirmed > 0 }); len(apps) > 0 {
		a.breach(q, "it gets messages without confirms from "+display.SomeOf(apps, 3), fix)
		return
	}
	if ch := a.clients.unconfirmed[q.ID]; ch != nil {
		a.breach(q, "it gets messages without confirms from channel "+ch.Name, fix)
		return
	}
	v, counters := a.clients.vhosts[q.ID.Vhost], q.stats.Counters
	switch {
	case len(a.clients.apps[q.ID]) > 0:
	case !a.clients.seen || !counters.Known:
		a.cannotTell()
	case counters.Value.Published == 0:
	case v == nil || v.undecided > 0:
		a.cannotTell() // its publishers have left
	case len(v.careless) == 0:
	case v.confirming == 0 && v.unexplained > 0:
		a.breach(q, "no channel that publishes in its vhost uses confirms, such as "+v.careless[0], fix)
	default:
		a.cannotTell()
	}
}
