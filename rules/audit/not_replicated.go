package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// majorityOfThree is the fewest members of which a majority outlives one.
const majorityOfThree = 3

// notReplicated reports a queue that is promised to outlive a node, and would not.
func notReplicated(a *auditor, q *queue) {
	if q.Contract.Survives != model.SurvivesNodeLoss {
		return
	}
	switch q.Type {
	case model.Classic:
		a.judgeMirrors(q)
	case model.Quorum, model.Stream:
		a.judgeMembers(q)
	default:
		a.cannotTell()
	}
}

func (a *auditor) judgeMirrors(q *queue) {
	const migrate = "Move to a quorum queue (x-queue-type: quorum), or set survives: restart in its contract."
	mirrored := q.stats.Members > 1 || q.AppliedPolicy != nil && q.AppliedPolicy.Definition.Text("ha-mode").Known
	switch {
	case mirrored && a.version.AtLeast(4, 0):
		a.breach(q, "it relies on classic mirroring, which RabbitMQ 4 does not have", migrate)
	case q.stats.Online > 1:
	case q.stats.Members > 1:
		f := a.breach(q, "none of its mirrors is synchronised, so losing its node loses messages", "Synchronise its mirrors, and set ha-sync-mode: automatic.")
		if a.commands(q) {
			f.Command = rabbitmqctl.SyncQueue(q.ID)
		}
	case q.stats.Members == 1:
		a.breach(q, "its policy asks for mirrors, but it has none", migrate)
	case mirrored || q.UnresolvedReason != "" && !a.version.AtLeast(4, 0):
		a.cannotTell()
	default:
		a.breach(q, "it is a classic queue, whose messages are on one node only", migrate)
	}
}

func (a *auditor) judgeMembers(q *queue) {
	members := int64(q.stats.Members)
	if members == 0 {
		// A definitions file tells only what was asked for, and the default is three.
		if q.stats == noStats || q.stats.State != "" || q.stats.Node != "" {
			a.cannotTell()
			return
		}
		members = q.Effective.InitialReplicas.Or(majorityOfThree)
	}
	if members >= majorityOfThree {
		return
	}
	summary := "it has " + display.Plural(members, "replica") + ", and needs three to keep a majority without one"
	if nodes := len(a.Snapshot.Nodes); nodes > 0 && nodes < majorityOfThree {
		a.breach(q, summary, "Grow the cluster to three nodes and add replicas, or set survives: restart in its contract.")
	} else if q.Type == model.Stream {
		a.breach(q, summary, "Add replicas on other nodes with rabbitmq-streams add_replica.")
	} else {
		a.breach(q, summary, "Add replicas on other nodes with rabbitmq-queues add_member.")
	}
}
