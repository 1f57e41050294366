package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func (q *queue) promisesConfirms() bool {
	return q.Contract.Publish == model.PublishConfirmed && !q.Unrouted &&
		(q.Role == model.WorkRole || q.Role == model.StreamRole)
}

// noConfirms reports publishers that cannot know whether a message arrived. The broker does not say which channel
// publishes to which queue, so a channel is reported only if no other one could be the publisher.
func noConfirms(a *auditor, q *queue) {
	if !q.promisesConfirms() {
		return
	}
	const fix = "Turn on publisher confirms (confirm.select), and publish again what is not confirmed. " +
		"If a loss is acceptable, set publish: fire-and-forget in its contract."
	apps := a.clients.appsWhere(q.ID, func(p *Publisher) bool { return p.Unconfirmed > 0 })
	channel, v, counters := a.clients.unconfirmed[q.ID], a.clients.vhosts[q.ID.Vhost], q.stats.Counters
	switch {
	case len(apps) > 0:
		a.breach(q, "it gets messages without confirms from "+display.SomeOf(apps, maxListed), fix)
	case channel != nil:
		a.channelBreach(q, "it gets messages without confirms from ", channel.Name, fix)
	case len(a.clients.apps[q.ID]) > 0:
	case !a.clients.seen || !counters.Known:
		a.markUnknown()
	case counters.Value.Published == 0:
	case v == nil || v.anyUnknown:
		a.markUnknown() // with v == nil, its publishers have disconnected
	case v.unconfirmed == "":
	case !v.anyConfirms && v.unexplained > 0:
		a.channelBreach(q, "no publisher in its vhost uses confirms, such as ", v.unconfirmed, fix)
	default:
		a.markUnknown()
	}
}

// channelBreach records a breach whose summary ends with the channel's connection.
func (a *auditor) channelBreach(q *queue, summary, channel, fix string) {
	f := a.breach(q, summary+display.Channels(a.Topology.Clients, []string{channel}, 1), fix)
	f.Connection = model.ConnectionOrNone(channel)
}
