package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// minNacks are enough for a finding, even if there are fewer than minFailures in all.
const minNacks = 3

// publishFailures reports publishes that did not reach a queue. Any return counts, because only a mistake
// causes one. An election or a reconnect also causes nacks and lost confirms, so there must be many of those.
// Returns get a finding of their own, because they have other causes and are counted over another period.
func publishFailures(a *window.App) verdict {
	returned := eachTarget(a, window.AllRecent, func(t window.Target) verdict {
		if t.Returned == 0 {
			return healthy
		}
		return failedPublishes(t, "returned", t.ReturnedKeys, []failure{
			{t.Returned, "returned", unroutableCause, "Add the binding or correct the key, then publish them again."},
		})
	})
	return returned.and(eachTarget(a, window.MinTraffic, func(t window.Target) verdict {
		failed := t.Nacked + t.Lost + t.Failed
		if t.Nacked < minNacks && failed < minFailures || failed <= t.Contract().MaxErrorRatio.Value*t.Published {
			return healthy
		}
		return failedPublishes(t, "refused", t.NackedKeys, []failure{
			{t.Nacked, "nacked", "A queue that the exchange routes to is full and refuses publishes, or has no leader.",
				"Drain or fix that queue, and make sure that the app publishes them again."},
			{t.Lost, "lost with their channel", "The channel closed before the broker confirmed them.",
				"Look for the reason in the broker's log, and make sure that the app publishes them again."},
			{t.Failed, "not sent", "The app has no open channel.",
				"Check that it reconnects, and that it publishes them again."},
		})
	}))
}

// failure counts the publishes that failed in one way.
type failure struct {
	count           float64
	how, cause, fix string
}

func failedPublishes(t window.Target, part string, keys []string, failures []failure) verdict {
	c := t.Contract()
	if !c.MaxErrorRatio.Known || c.Disable.Has(model.PublishFailures) {
		return healthy
	}
	f := t.Finding(c, model.PublishFailures)
	var counts []string
	for _, kind := range failures {
		if kind.count > 0 {
			f.Value += kind.count
			counts = append(counts, number(int64(kind.count))+" "+kind.how)
		}
	}
	worst := slices.MaxFunc(failures, func(a, b failure) int { return cmp.Compare(a.count, b.count) })
	f.Part, f.Unit, f.Cause, f.Fix = f.Part+" "+part, model.Messages, worst.cause, worst.fix
	f.Summary = fmt.Sprintf("of %s to %s in %s: %s",
		messages(int64(max(t.Published, f.Value))), t.Name(), display.Duration(t.Span), strings.Join(counts, ", "))
	if len(keys) > 0 {
		f.Summary += ", with key " + display.SomeOf(keys, shortList)
	}
	f.Summary += routedTo(t.Queues(keys))
	return breach(f)
}
