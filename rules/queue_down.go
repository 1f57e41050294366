package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// queueDown reports a queue that cannot be used, or that is missing a replica although every node is running.
func queueDown(q *window.Queue) verdict {
	s := &q.Stats
	missingReplica := q.Type != model.Classic && s.Online < s.Members
	switch {
	case q.BestEffort():
		return healthy
	case !s.Down() && !missingReplica && !q.InMinority():
		return healthyIf(s.State != "" || s.Ready.Known)
	}
	const unusable = ", so it accepts and delivers nothing"
	f := q.Finding(model.QueueDown)
	f.Command = "rabbitmqctl cluster_status"
	online := fmt.Sprintf("%d of its %d replicas are online", s.Online, s.Members)
	switch {
	case q.InMinority():
		f.Summary = "it has no majority of its replicas" + unusable
		if s.Members > 0 {
			f.Summary = online + ", which is not a majority" + unusable
		}
		f.Cause = "Nodes that hold its replicas are down or cut off."
		f.Fix = "Bring those nodes back. The queue then recovers by itself."
	case s.Down():
		f.Summary = "the queue is " + s.State + unusable
		f.Cause = "The node that holds it is down, or its process crashed."
		f.Fix = "Bring the node back, or look in its log for the crash."
		if s.State == model.Unresponsive {
			f.Cause, f.Fix = "Its process is blocked or overloaded.",
				"Look at the node's log and load. If it lasts, restart the node."
		}
		if host := q.Window.Nodes[s.Node]; host != nil && host.Drained {
			capAtWarning(&f) // this is planned maintenance
		}
	case q.Window.AnyNodeDown:
		return healthy // node-down reports it once for all queues
	default:
		capAtWarning(&f)
		f.For, f.Summary = restartTime(q.Window), online+", although every node is running"
		f.Cause = "A replica crashed, or is on a node that has left the cluster."
		f.Fix = "Remove that member, and add it again."
		f.Command = fmt.Sprintf("rabbitmq-queues quorum_status --vhost %s %s",
			display.ShellQuote(q.ID.Vhost), display.ShellQuote(q.ID.Name))
	}
	return breach(f)
}
