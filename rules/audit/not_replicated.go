package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// minReplicas is the smallest number of replicas that keeps a majority after losing one.
const minReplicas = 3

// notReplicated reports a queue that promises to survive the loss of a node, but would not.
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
		a.markUnknown()
	}
}

func (a *auditor) judgeMirrors(q *queue) {
	const migrate = "Move to a quorum queue (x-queue-type: quorum), or set survives: restart in its contract."
	mirrors := func(p *model.Policy) bool { return p != nil && p.Definition.Text("ha-mode").Known }
	// Amazon MQ mirrors classic queues with an operator policy.
	mirrored := q.stats.Members > 1 || mirrors(q.AppliedPolicy) || mirrors(q.AppliedOperatorPolicy)
	switch {
	case mirrored && a.version.AtLeast(4, 0):
		a.reportUnreplicated(q, "it relies on classic mirroring, which RabbitMQ 4 does not have", migrate)
	case q.stats.Online > 1:
	case q.stats.Members > 1:
		f := a.breach(q, "none of its mirrors is synchronised, so losing its node loses messages",
			"Synchronise its mirrors, and set ha-sync-mode: automatic.")
		if a.canSuggestCommand(q) {
			f.Command = rabbitmqctl.SyncQueue(q.ID)
		}
	case q.stats.Members == 1:
		a.reportUnreplicated(q, "its policy asks for mirrors, but it has none", migrate)
	case mirrored || q.UnresolvedReason != "" && !a.version.AtLeast(4, 0):
		a.markUnknown()
	default:
		a.reportUnreplicated(q, "it is a classic queue, whose messages are on one node only", migrate)
	}
}

func (a *auditor) judgeMembers(q *queue) {
	members := int64(q.stats.Members)
	if members == 0 {
		// A definitions file shows only the requested number, and the default is three.
		if q.stats == noStats || q.stats.State != "" || q.stats.Node != "" {
			a.markUnknown()
			return
		}
		members = q.Effective.InitialReplicas.Or(minReplicas)
	}
	if members >= minReplicas {
		return
	}
	fix := "Add replicas on other nodes with rabbitmq-queues add_member."
	if q.Type == model.Stream {
		fix = "Add replicas on other nodes with rabbitmq-streams add_replica."
	}
	summary := "it has " + display.Plural(members, "replica") + ", and needs three to keep a majority if one is lost"
	a.reportUnreplicated(q, summary, fix)
}

// reportUnreplicated records a breach. In a cluster that is too small, all queue types get the same cause and fix.
func (a *auditor) reportUnreplicated(q *queue, summary, fix string) {
	f := a.breach(q, summary, fix)
	if nodes := len(a.Snapshot.Nodes); nodes > 0 && nodes < minReplicas {
		f.Cause = "The cluster has only " + display.Plural(int64(nodes), "node") + "."
		f.Fix = "Grow the cluster to three nodes, and use quorum queues or streams with three replicas. " +
			"Or set survives: restart, in the contract or under defaults."
	}
}
