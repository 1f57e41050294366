package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// queueLinkDown reports a shovel or federation link of this queue that is not running.
func queueLinkDown(q *window.Queue) verdict {
	w, links := q.Window, q.Window.Links[q.ID]
	if len(links) == 0 {
		return healthyIf(w.Topology != nil && w.Topology.LinksKnown)
	}
	return linksDown(w, links, q.Finding(model.LinkDown))
}

// vhostLinkDown reports the links that serve no watched queue.
func vhostLinkDown(v *window.Vhost) verdict {
	w := v.Window
	if w.Topology == nil || v.Problem != nil {
		return unknown
	}
	var links []model.Link
	for _, link := range w.Topology.Links {
		if link.Vhost == v.Name && w.Queue(model.QueueID{Vhost: link.Vhost, Name: link.Queue}) == nil {
			links = append(links, link)
		}
	}
	return linksDown(w, links, v.Finding(w.Contracts.Defaults, model.LinkDown))
}

func linksDown(w *window.Window, links []model.Link, f model.Finding) (v verdict) {
	if !w.TopologyCurrent() || !w.Topology.LinksKnown {
		return unknown
	}
	for _, link := range links {
		if !link.Running.Is(false) {
			v = v.and(healthyIf(link.Running.Known))
			continue
		}
		f.Part = link.Kind + " " + link.Name
		f.Summary = f.Part + " is " + link.State + ", so it moves no messages"
		f.Cause = "It cannot connect or log in to its source or its destination."
		if link.Reason != "" {
			f.Cause = "The broker reports: " + link.Reason
		}
		f.Fix = "Check its addresses and credentials, and that the other broker is up."
		f.Command = "rabbitmqctl " + link.Kind + "_status"
		v = v.and(breach(f))
	}
	return v
}
