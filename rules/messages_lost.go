package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// maxLostSpan is the period in which max_lost messages may be lost.
	maxLostSpan = time.Hour
	// A loss stays in breach for lossHoldFactor times resolve_after, so that a slow series is one incident.
	lossHoldFactor = 4
)

// declaredDrops are accepted on a queue without a contract.
var declaredDrops = model.Contract{MayLose: []model.LossCause{model.LostByExpiry, model.LostByOverflow}}

// messagesLost reports the messages that left a queue unfinished, and reached no other queue.
func messagesLost(q *window.Queue) verdict {
	c := q.Contract
	if !c.MaxLost.Known || q.Type == model.Stream {
		return healthy
	}
	v := healthyIf(q.Accountable() && !q.Unexplained() && !q.PassesUnseen())
	v.breaches = lossFindings(q)
	return v
}

// deletedQueueLost is messagesLost for a queue that no longer exists.
func deletedQueueLost(q *window.Queue) verdict {
	if !q.Contract.MaxLost.Known {
		return healthy
	}
	return verdict{breaches: lossFindings(q)}
}

// awaitingAccount returns the rules whose findings must not end before it is known where the queue's messages went.
func awaitingAccount(q *window.Queue) model.RuleSet {
	if q.Unsettled() {
		return workRules &^ q.Contract.Disable
	}
	return 0
}

// lossFindings has one finding for each cause.
func lossFindings(q *window.Queue) (findings []model.Finding) {
	c, w, losses := q.Contract, q.Window, q.RecentLosses()
	if len(losses) == 0 {
		return nil
	}
	losses = slices.DeleteFunc(slices.Clone(losses), c.IntendsLoss)
	// Somebody declared the queue with that TTL or limit, and nobody has promised more.
	declared := func(l model.Loss) bool { return !q.HasContract && l.FullDLQ == "" && declaredDrops.IntendsLoss(l) }
	var counted int64
	for _, l := range losses {
		if !declared(l) && w.Since(l.To) <= maxLostSpan {
			counted += l.Count
		}
	}
	// The losses of a busy queue are proven some lags apart.
	hold := lossHoldFactor*c.ResolveAfter + 2*w.Lag()
	for _, cause := range model.LossCauses {
		ofCause := slices.DeleteFunc(slices.Clone(losses), func(l model.Loss) bool { return l.Cause != cause })
		switch {
		case len(ofCause) == 0:
		case declared(ofCause[len(ofCause)-1]):
			f := lossFinding(q, latestSeries(ofCause, window.Retention))
			makeAudit(&f)
			findings = append(findings, f)
		case counted > c.MaxLost.Value && w.Since(ofCause[len(ofCause)-1].Proven) <= hold:
			gap := hold + c.ResolveAfter
			if c.MaxLost.Value > 0 {
				gap = max(gap, maxLostSpan)
			}
			findings = append(findings, lossFinding(q, latestSeries(ofCause, gap)))
		}
	}
	return findings
}

// latestSeries adds up the latest losses that were proven at most gap apart. A finding's timer also runs from the
// proof, so a new finding does not include the losses of one that has ended.
func latestSeries(losses []model.Loss, gap time.Duration) model.Loss {
	sum := losses[len(losses)-1]
	for _, l := range slices.Backward(losses[:len(losses)-1]) {
		if cmp.Or(sum.FirstProven, sum.From).Sub(l.Proven) > gap {
			break
		}
		sum.Count, sum.From, sum.FirstProven = sum.Count+l.Count, l.From, l.FirstProven
		if !slices.Equal(sum.Possible, l.Possible) {
			sum.Possible = nil
		}
	}
	return sum
}

func lossFinding(q *window.Queue, l model.Loss) model.Finding {
	f := countFinding(q, model.MessagesLost, l.Count, q.Contract.MaxLost.Value)
	// A lost node does not explain it away: its owner must hear of it.
	f.Part, f.For, f.Host, f.From, f.To = string(l.Cause), 0, "", l.From, l.To
	how := display.LostBy(l.Cause)
	if l.Cause == model.LostByPurge && !q.Window.Snapshot.Plugin.InUse {
		how = "probably " + how
	}
	f.Summary = fmt.Sprintf("lost %s %s, %s", messages(l.Count), display.Period(l.From, l.To), how)
	if l.FullDLQ != "" {
		f.Summary += " of " + l.FullDLQ
	}
	if q.ID.Name != q.Subject.Name {
		f.Summary = q.ID.Name + " " + f.Summary
	}
	if l.Cause == model.LostByReject {
		f.Summary += failingShare(q)
	}
	f.Cause, f.Fix = explainLoss(q, l)
	if l.FullDLQ == "" && l.Cause != model.LostByUnknown {
		f.Fix += " If this is intended, add " + string(l.Cause) + " to may_lose in its contract."
	}
	return f
}

// failingShare ends a summary with the part of the queue's deliveries that fail, if that is known.
func failingShare(q *window.Queue) string {
	share := q.FailingShare()
	if share.Value < 0.001 { // it would read as 0%
		return ""
	}
	return fmt.Sprintf("; %s of the deliveries of %s fail", display.Value(model.Ratio, share.Value), q.ID.Name)
}

// explainLoss says why the messages are gone, and which change would have kept them.
func explainLoss(q *window.Queue, l model.Loss) (cause, fix string) {
	s := q.Effective
	noPath, addPath := "it has no dead-letter exchange", "Give it a dead-letter queue; thumper check prints the commands"
	if s.DeadLetterExchange.Known {
		noPath = "its dead-letter exchange " + cmp.Or(s.DeadLetterExchange.Value, "(the default)") + " has no route for them"
		addPath = "Repair its dead-letter path; thumper check shows where it is broken"
	}
	if _, drops := q.CycleDrops(); drops {
		noPath = "its dead-letter path leads back to it, where the broker drops all but rejected messages"
		addPath = "Send its dead letters to a queue that keeps them"
	} else if q.Role == model.DeadLetterRole && !s.DeadLetterExchange.Known {
		addPath = "Replay or export dead letters before that happens"
	}
	switch l.Cause {
	case model.LostByReject:
		return "Consumers rejected them, and " + noPath + ".", addPath + "."
	case model.LostByDeliveryLimit:
		return fmt.Sprintf("They were returned more than %s, and %s.", display.Plural(s.DeliveryLimit.Value, "time"), noPath),
			addPath + "."
	case model.LostByExpiry:
		ttl := "their own TTL"
		if s.MessageTTL.Known {
			ttl = "the TTL of " + display.Duration(time.Duration(s.MessageTTL.Value)*time.Millisecond)
		}
		return "No consumer took them within " + ttl + ", and " + noPath + ".", addPath + ". Or remove the TTL."
	case model.LostByOverflow:
		if l.FullDLQ != "" {
			return "Its dead-letter queue " + l.FullDLQ + " is at its length limit, so the broker drops dead letters.",
				"Remove the length limit of " + l.FullDLQ + ", and replay or export what it holds."
		}
		return "The queue was at its length limit, so the broker dropped the oldest, and " + noPath + ".",
			"Set overflow to reject-publish, so that publishers keep them. Or raise the limit, or add a dead-letter queue."
	case model.LostByPurge:
		return explainPurge(q)
	case model.LostByDeletion:
		if s.Expires.Known {
			return "The queue is gone. The broker deletes it, with its messages, once it is unused for " +
				display.Duration(time.Duration(s.Expires.Value)*time.Millisecond) + ".", "Remove expires from the queue."
		}
		return "Somebody deleted the queue with messages in it.",
			"Publish them again from their source. Delete queues with if-empty."
	case model.LostByRestart:
		const lastSeen = " The count is from the last sweep before the restart. " +
			"The broker keeps no record of a consumer that took some after that."
		if !q.Durable {
			return "The queue is not durable, so a restart of its node deletes it." + lastSeen,
				"Declare it as a durable or quorum queue."
		}
		return "They were transient, so a restart of the queue's node removed them." + lastSeen,
			"Publish with delivery mode 2 (persistent), or use a quorum queue."
	}
	fix = addPath + ". It keeps all but purged messages, and records why each one left."
	if !q.Window.Snapshot.Plugin.InUse {
		fix += " With the broker's Prometheus plugin, Thumper can tell more causes apart."
	}
	if len(l.Possible) > 0 {
		return "The broker's numbers fit more than one cause: " + display.Alternatives(l.Possible) + ".", fix
	}
	return "The broker's numbers fit more than one cause.", fix
}

// explainPurge names what the management API cannot tell from a purge.
func explainPurge(q *window.Queue) (cause, fix string) {
	const whoCan = " A purge needs the read permission; check who has it."
	snapshot := q.Window.Snapshot
	if snapshot.Plugin.InUse {
		return "Somebody purged the queue. The broker does not dead-letter purged messages.",
			"Publish them again from their source." + whoCan
	}
	cause = "They left the queue together, and no delivery was counted. That is usually a purge, " +
		"which the broker does not dead-letter. In the management API, a consumer that stays for only a few seconds " +
		"can look the same."
	if !q.Effective.DeadLetterExchange.Known {
		cause += " So can messages that each have a TTL."
	}
	if snapshot.Broker.Version.AtLeast(4, 2) {
		cause += " So can a local shovel that runs only briefly."
	}
	fix = "Publish them again from their source, unless they were processed." + whoCan
	if snapshot.Broker.Version.AtLeast(4, 0) {
		fix += " With the broker's Prometheus plugin, Thumper can tell these cases apart."
	}
	return cause, fix
}
