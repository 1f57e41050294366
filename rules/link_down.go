package rules

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// queueLinkDown reports a shovel or federation link of this queue that is not running.
func queueLinkDown(q *queue) verdict {
	if q.attached == nil || len(q.attached.links) == 0 {
		return verdict{unknown: q.w.topology == nil || !q.w.topology.LinksKnown}
	}
	return q.w.linksDown(q.attached.links, q.finding(model.LinkDown))
}

// vhostLinkDown reports the links that serve no watched queue.
func vhostLinkDown(v *vhost) verdict {
	if v.w.topology == nil || v.problem != nil {
		return unknown
	}
	var links []model.Link
	for _, link := range v.w.topology.Links {
		if link.Vhost == v.name && v.w.queues[model.QueueID{Vhost: link.Vhost, Name: link.Queue}] == nil {
			links = append(links, link)
		}
	}
	return v.w.linksDown(links, v.finding(v.w.defaults, model.LinkDown))
}

func (w *Window) linksDown(links []model.Link, f model.Finding) (v verdict) {
	if !w.up(topologyID) || !w.up(sweepID) || !w.topology.LinksKnown {
		return unknown
	}
	for _, link := range links {
		if !link.Running.Is(false) {
			v.unknown = v.unknown || !link.Running.Known
			continue
		}
		f.Part = link.Kind + " " + link.Name
		f.Summary = fmt.Sprintf("%s is %s, so it moves no messages", f.Part, link.State)
		f.Cause = "It cannot reach or log in to one of its ends."
		if link.Reason != "" {
			f.Cause = "The broker says: " + link.Reason
		}
		f.Fix = "Check its addresses and credentials, and that the other broker is up."
		f.Command = "rabbitmqctl " + link.Kind + "_status"
		v.breaches = append(v.breaches, f)
	}
	return v
}
