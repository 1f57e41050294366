package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// queueDown reports a queue that cannot be used, or that is short of replicas for no reason that a node explains.
func queueDown(q *queue) verdict {
	s := &q.stats
	down := s.Down()
	short := q.Type != model.Classic && s.Online < s.Members
	switch {
	case q.bestEffort():
		return ok
	case !down && !short && !q.inMinority():
		return verdict{unknown: s.State == "" && !s.Ready.Known}
	}
	f := q.finding(model.QueueDown)
	f.Command = "rabbitmqctl cluster_status"
	switch {
	case q.inMinority():
		f.Summary = "it has no majority of its replicas, so it takes and delivers nothing"
		if s.Members > 0 {
			f.Summary = fmt.Sprintf("%d of its %d replicas are online, which is no majority, so it takes and delivers nothing", s.Online, s.Members)
		}
		f.Cause, f.Fix = "Nodes that hold its replicas are down or cut off.", "Bring those nodes back. The queue then recovers by itself."
	case down:
		f.Summary = "the queue is " + s.State + ", so it takes and delivers nothing"
		f.Cause, f.Fix = "The node that holds it is down, or its process crashed.", "Bring the node back, or look in its log for the crash."
		if host := q.w.nodes[s.Node]; host != nil && host.drained {
			f.Severity = atMost(f.Severity, model.Warning) // someone is doing this on purpose
		}
	case q.w.anyNodeDown():
		return ok // node-down tells of it, once
	default:
		f.Severity, f.For = atMost(f.Severity, model.Warning), q.w.patienceWithNodes()
		f.Summary = fmt.Sprintf("%d of its %d replicas are online, although every node runs", s.Online, s.Members)
		f.Cause, f.Fix = "A replica crashed, or lies on a node that has left the cluster.", "Remove that member, and add it again."
		f.Command = fmt.Sprintf("rabbitmq-queues quorum_status --vhost %s %s", display.ShellQuote(q.ID.Vhost), display.ShellQuote(q.ID.Name))
	}
	return breach(f)
}

func (q *queue) inMinority() bool {
	s := &q.stats
	return s.State == "minority" || q.Type != model.Classic && s.Members > 0 && 2*int(s.Online) <= int(s.Members)
}
