package rules

import (
	"fmt"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// publishFailures reports publishes that did not reach a queue. Any return
// counts, because only a mistake causes one. Nacks and lost confirms also come
// with an election or a reconnect, so they must be many.
func publishFailures(a *app) verdict {
	v := a.eachTarget(allRecent, func(t target) verdict {
		if t.Returned == 0 {
			return ok
		}
		t.claim(func(v *vhost) *tally { return &v.returned })
		t.Nacked, t.Lost, t.Failed = 0, 0, 0
		return t.failing("returned", t.ReturnedKeys)
	})
	return v.and(a.eachTarget(enoughPublished, func(t target) verdict {
		failed := t.Nacked + t.Lost + t.Failed
		if t.Nacked < 3 && failed < enoughFailures || failed <= t.contract().MaxErrorRatio.Value*t.Published {
			return ok
		}
		t.Returned = 0
		return t.failing("refused", t.NackedKeys)
	}))
}

// failing tells of returns apart from the other failures, since their causes and their spans differ.
func (t target) failing(part string, keys []string) verdict {
	c := t.contract()
	if !c.MaxErrorRatio.Known || c.Disable.Has(model.PublishFailures) {
		return ok
	}
	f := t.finding(c, model.PublishFailures)
	f.Part += " " + part
	var parts []string
	var most float64
	for _, kind := range []struct {
		n                float64
		word, cause, fix string
	}{
		{t.Returned, "returned", unroutableCause, "Add the binding or correct the key, then publish them again."},
		{t.Nacked, "nacked", "A queue behind the exchange is full and refuses publishes, or has no leader.", "Drain or mend that queue, and make sure that the app publishes them again."},
		{t.Lost, "lost with their channel", "The channel closed before the broker confirmed them.", "Look for the reason in the broker's log, and make sure that the app publishes them again."},
		{t.Failed, "not sent", "The app has no open channel.", "Check that it reconnects, and that it publishes them again."},
	} {
		if kind.n > 0 {
			f.Value += kind.n
			parts = append(parts, number(int64(kind.n))+" "+kind.word)
		}
		if kind.n > most {
			most, f.Cause, f.Fix = kind.n, kind.cause, kind.fix
		}
	}
	f.Unit = model.Messages
	f.Summary = fmt.Sprintf("of %s to %s in %s: %s", messages(int64(max(t.Published, f.Value))), t.name(), display.Duration(t.span), strings.Join(parts, ", "))
	if len(keys) > 0 {
		f.Summary += ", with key " + display.SomeOf(keys, 3)
	}
	f.Summary += naming(t.behind(keys))
	return breach(f)
}
