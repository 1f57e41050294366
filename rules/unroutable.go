package rules

import (
	"fmt"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	unroutableCause = "A publisher uses a routing key that no binding matches, or a binding is missing."
	unroutableFix   = "Add the binding or correct the key. Publish with mandatory, so that the publisher gets them back."
)

// vhostUnroutable reports publishes that the broker dropped or returned.
func vhostUnroutable(v *window.Vhost) verdict {
	if !v.Window.Sweep.Up || !v.Dropped.Known || !v.Returned.Known {
		return unknown
	}
	now, limit := v.Window.Now, v.Strictest.MaxUnroutable
	count, total := v.CountUnroutable()
	unexplained := v.Dropped.Unexplained(now) || v.Returned.Unexplained(now)
	f := v.Finding(v.Strictest, model.Unroutable)
	switch {
	case v.Strictest.Disable.Has(model.Unroutable):
		return healthy
	case limit.Known && count > limit.Value:
		f.Value, f.Limit, f.Unit = float64(count), model.Some(float64(limit.Value)), model.Messages
		f.Summary = messages(count) + toExchanges(v.UnroutableExchanges(window.Recent)) +
			" reached no queue in the last " + display.Duration(window.Recent)
	case !limit.Known && unexplained:
		exchanges := v.UnroutableExchanges(window.Retention)
		counted := number(v.Dropped.Raw()) + " dropped and " + number(v.Returned.Raw()) + " returned"
		if v.HasBroadcasts() {
			if len(exchanges) == 0 && !v.HasUnnamedUnroutable(window.Retention) {
				return healthy
			}
			counted = "at least " + number(total)
		}
		makeAudit(&f)
		f.Summary = "publishes" + toExchanges(exchanges) + " reached no queue: " + counted +
			" since the broker began to count"
	default:
		return healthy
	}
	f.Cause, f.Fix = unroutableCause, unroutableFix
	if channels := v.Window.UnroutableChannels[v.Name]; len(channels) > 0 && !v.HasBroadcasts() {
		f.Cause += " They come from " + nameChannels(v.Window, &f, channels) + "."
	}
	return breach(f)
}

// toExchanges is empty if the exchanges are not known.
func toExchanges(names []string) string {
	if len(names) == 0 {
		return ""
	}
	if i := slices.Index(names, ""); i >= 0 {
		names[i] = "amq.default"
	}
	return " to exchange " + display.SomeOf(names, shortList)
}

// queueUnroutable reports the messages that an alternate exchange has put into a queue that nobody consumes.
func queueUnroutable(q *window.Queue) verdict {
	limit, depth := q.Contract.MaxUnroutable, q.Stats.Depth()
	switch {
	case !q.CollectsUnroutable() || q.BestEffort() && !limit.Known:
		return healthy
	case depth.Value <= limit.Value:
		return healthyIf(depth.Known)
	}
	f := countFinding(q, model.Unroutable, depth.Value, limit.Value)
	if limit.Known {
		f.Trend = q.Trend(f.Value, depthOf)
	} else {
		makeAudit(&f)
	}
	f.Summary = "holds " + messages(depth.Value) + " from an alternate exchange"
	f.Cause, f.Fix = unroutableCause, "Look at their routing keys, then add the binding or correct the key."
	return breach(f)
}

// appUnroutable reports an app's routing keys that match no binding. publish-failures reports its returns.
func appUnroutable(a *window.App) verdict {
	return eachTarget(a, window.AllRecent, func(t window.Target) verdict {
		keys := t.UnroutableKeys()
		switch {
		case !t.Exchange.Known || t.Published == 0 || t.Returned > 0:
			return healthy
		case len(keys) == 0:
			return healthyIf(a.Window.TopologyCurrent() && (t.ID.Known || !a.Window.Hidden(t.Vhost)))
		}
		f := t.Finding(t.Contract(), model.Unroutable)
		f.Summary = fmt.Sprintf("publishes to %s match no binding, with key %s%s",
			t.Name(), display.SomeOf(keys, shortList), routedTo(t.Queues(nil)))
		f.Cause, f.Fix = unroutableCause, unroutableFix
		return breach(f)
	})
}
