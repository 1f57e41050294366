package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// probe is a queue's latest probe.
type probe struct {
	model.Probe
	at time.Time
	// visited means that a probe has shown a consumer, or no ready message, since the latest sweep.
	visited bool
	// workAt is the first probe since the latest sample that showed more consumers, or fewer ready messages, than that.
	// It is not set after a pause in the probes, which a restart of the queue's node causes.
	workAt time.Time
	paused bool
	// consumerAt is the latest probe that showed a consumer, and joinedAt the latest that showed more than the one before.
	consumerAt, joinedAt time.Time
}

func (w *Window) hasProbes() bool { return len(w.Plan.Probes) > 0 && len(w.Cluster.AMQP) > 0 }

// observeProbes returns the groups in which a ready count has changed.
func (w *Window) observeProbes(o *model.Observation) (changed []*Group) {
	if !w.hasProbes() { // it was on its way when the last probe was removed
		return nil
	}
	w.record(&w.probeSource, o)
	for _, seen := range o.Probes {
		q := w.byID[seen.Queue]
		if q == nil || o.Problem != nil {
			continue
		}
		before := q.Ready()
		if q.probe == nil {
			q.probe, w.probed = &probe{Probe: seen}, append(w.probed, q)
		} else if w.Since(q.probe.at) > w.probeSource.StaleAfter() {
			q.probe.paused = true
		}
		if seen.Consumers > q.probe.Consumers {
			q.probe.joinedAt = w.Now
		}
		q.probe.Probe, q.probe.at = seen, w.Now
		q.probe.visited = q.probe.visited || q.Probed() && (q.Consumers().Value > 0 || seen.Ready == 0)
		q.observeProbedConsumers()
		if seen.Ready == 0 && q.Probed() {
			q.emptyAt = w.millis()
		}
		// Ready also rises when an inspection requeues messages, but not above the depth.
		// During our own read the sweep decides, because only the sweep can count our copies.
		a := q.arrivals
		if a != nil && q.read == nil && before.Known && seen.Ready > max(before.Value, q.Stats.Depth().Value, a.liveDepth) {
			a.recordLive(w.Now, seen.Ready)
		}
		q.updateBaseline()
		if q.Ready() != before {
			changed = append(changed, q.Group)
		}
	}
	return changed
}

func (q *Queue) observeProbedConsumers() {
	p, consumers := q.probe, q.userConsumers(model.Some(q.probe.Consumers)).Value
	if consumers > 0 {
		p.consumerAt = p.at
	}
	if p.workAt.IsZero() && !p.paused && (consumers > int64(q.account.consumers) || p.Ready < int64(q.Latest.Ready)) {
		p.workAt = p.at
	}
}

// probedWorkBeforeRestart reports whether a probe saw a consumer at work after the last sample,
// and before the queue's node started again. Later probes show the restart itself.
func (q *Queue) probedWorkBeforeRestart() bool {
	w, host := q.Window, q.Window.Nodes[q.Stats.Node]
	return q.probe != nil && !q.probe.workAt.IsZero() && host != nil && host.Uptime.Known &&
		w.Since(q.probe.workAt) > host.Uptime.Value
}

// probedBriefConsumer reports whether a probe saw a consumer in the last span that no sweep has seen, and that is gone.
func (q *Queue) probedBriefConsumer(span time.Duration) bool {
	if q.probe == nil || q.Probed() && q.Consumers().Value > 0 {
		return false
	}
	return q.account.consumers == 0 && q.Window.Since(q.probe.consumerAt) <= span && !q.consumersLeft(span+q.Window.Lag())
}

// Probed reports whether the queue has a probe's answer that can be used.
func (q *Queue) Probed() bool {
	source := &q.Window.probeSource
	return q.probe != nil && source.Up && q.Window.Since(q.probe.at) <= source.StaleAfter() && !q.probeUnconfirmed()
}

// probeUnconfirmed reports whether a probe's lower count must wait until a sweep agrees. The broker answers
// "no messages, no consumers" if a quorum queue's leader has not replied in 250 ms, and a leader that is cut off
// answers with old numbers.
func (q *Queue) probeUnconfirmed() bool {
	return q.Type == model.Quorum && q.probe.Ready < q.Stats.Ready.Or(1) &&
		(q.probe.Ready == 0 && q.probe.Consumers == 0 || q.Window.AnyNodeDown)
}

// Ready prefers a valid probe's count, because a sweep's count can be 9 s old.
func (q *Queue) Ready() model.Count {
	if q.Probed() {
		return model.Some(q.probe.Ready)
	}
	return q.Stats.Ready
}

// Consumers prefers a valid probe's count too. A probe counts consumers even with statistics off.
func (q *Queue) Consumers() model.Count {
	if q.Probed() {
		return q.userConsumers(model.Some(q.probe.Consumers))
	}
	return q.Stats.Consumers
}
