package rules

import (
	"fmt"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	unroutableCause = "A publisher uses a routing key that no binding matches, or a binding is missing."
	unroutableFix   = "Add the binding or correct the key. Publish with mandatory, so that the publisher learns of it."
)

// vhostUnroutable reports publishes that the broker dropped or returned.
func vhostUnroutable(v *vhost) verdict {
	if !v.w.up(sweepID) || !v.dropped.known || !v.returned.known {
		return unknown
	}
	now, c := v.w.clock.now, v.strictest
	count := v.dropped.growth.sum(now, recently) + v.returned.growth.sum(now, recently)
	f := v.finding(c, model.Unroutable)
	switch {
	case c.Disable.Has(model.Unroutable):
		return ok
	case c.MaxUnroutable.Known && count > c.MaxUnroutable.Value:
		f.Value, f.Limit, f.Unit = float64(count), model.Some(float64(c.MaxUnroutable.Value)), model.Messages
		f.Summary = fmt.Sprintf("%s reached no queue in the last %s", messages(count), display.Duration(recently))
	case !c.MaxUnroutable.Known && (v.unclaimed(&v.dropped) || v.unclaimed(&v.returned)):
		asAudit(&f)
		f.Summary = fmt.Sprintf("publishes reached no queue: %s dropped and %s returned since the broker began to count",
			number(v.dropped.raw()), number(v.returned.raw()))
	default:
		return ok
	}
	f.Cause, f.Fix = unroutableCause+v.strayChannels(), unroutableFix
	return breach(f)
}

// unclaimed reports whether the counter grew in the last day, other than while an app was seen to be the cause.
func (v *vhost) unclaimed(t *tally) bool {
	return v.w.clock.since(t.grew) < remembered && t.grew.Sub(t.claimed) > bucketSpan
}

// claim notes that the app's owner hears of the vhost's unroutable publishes, so nobody else need.
func (t target) claim(counter func(*vhost) *tally) {
	if v := t.app.w.vhosts[t.Vhost]; v != nil {
		counter(v).claimed = t.app.w.clock.now
	}
}

func (v *vhost) strayChannels() string {
	stray := v.w.strays[v.name]
	if len(stray) == 0 {
		return ""
	}
	return " They come from channel " + channelNames(stray) + "."
}

// caughtUnroutable reports what an alternate exchange has put into a queue that nobody consumes.
func caughtUnroutable(q *queue) verdict {
	limit, depth := q.Contract.MaxUnroutable, q.stats.Depth()
	switch {
	case !q.catching() || q.bestEffort() && !limit.Known:
		return ok
	case depth.Value <= limit.Value:
		return verdict{unknown: !depth.Known}
	}
	f := q.counting(model.Unroutable, depth.Value, limit.Value, depthOf)
	if !limit.Known {
		asAudit(&f)
		f.Trend = nil
	}
	f.Summary = fmt.Sprintf("holds %s that an alternate exchange caught", messages(depth.Value))
	f.Cause, f.Fix = unroutableCause, "Look at their routing keys, then add the binding or correct the key."
	return breach(f)
}

// appUnroutable reports keys that an app publishes with, and that the topology
// leads nowhere or only to an alternate exchange. Returns are publish-failures.
func appUnroutable(a *app) verdict {
	return a.eachTarget(allRecent, func(t target) verdict {
		switch {
		case !t.Exchange.Known || t.Published == 0 || t.Returned > 0:
			return ok
		case !a.w.up(topologyID) || !a.w.up(sweepID) || !t.id.Known && a.w.hidden(t.Vhost):
			return unknown
		case !t.id.Known:
			return ok
		}
		lost := slices.DeleteFunc(slices.Clone(t.RoutingKeys), func(key string) bool { return !t.strays(key) })
		c := t.contract()
		if len(lost) == 0 || c.Tier == model.BestEffortTier {
			return ok
		}
		t.claim(func(v *vhost) *tally { return &v.dropped })
		f := t.finding(c, model.Unroutable)
		f.Summary = fmt.Sprintf("publishes to %s match no binding, with key %s%s", t.name(), display.SomeOf(lost, 3), naming(t.behind(nil)))
		f.Cause, f.Fix = unroutableCause, unroutableFix
		return breach(f)
	})
}

// strays needs the broker's word as well as the topology's, which can be a minute old.
func (t target) strays(key string) bool {
	w := t.app.w
	route := w.estate.Router.Route(t.id.Value, model.Some(key))
	if route.Reach == model.ReachNever {
		return w.vhosts[t.id.Value.Vhost].dropped.growth.sum(w.clock.now, recently) > 0
	}
	return route.Reach == model.ReachAlways && !slices.ContainsFunc(route.Queues, func(id model.QueueID) bool {
		q := w.queues[id]
		return q == nil || !q.catching() || q.stats.Depth().Value == 0
	})
}

// asAudit makes a finding one for the digest.
func asAudit(f *model.Finding) {
	f.Audit, f.For, f.ResolveAfter, f.Severity = true, 0, 0, atMost(f.Severity, model.Warning)
}
