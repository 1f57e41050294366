package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// consumerErrors reports that an app fails too large a share of a queue's messages.
func consumerErrors(q *queue) verdict {
	if q.Role == model.DeadLetterRole {
		return ok
	}
	failed := func(c model.Consuming) float64 { return c.Failed }
	return q.overRatio(model.ConsumerErrors, q.Contract.MaxErrorRatio, failed, func(f *model.Finding, share string, c model.Consuming) {
		f.Summary = f.Part + " failed " + share
		f.Cause = "Its handler returns errors, panics or rejects."
		classes := slices.SortedFunc(maps.Keys(c.Classes), func(a, b string) int {
			return cmp.Or(cmp.Compare(c.Classes[b], c.Classes[a]), cmp.Compare(a, b))
		})
		if len(classes) > 0 && c.Classes[classes[0]] > 0 {
			f.Cause = fmt.Sprintf("The commonest error is %s (%s).", classes[0], number(int64(c.Classes[classes[0]])))
		}
		f.Fix = "Look at its logs, its last deployment, and what it depends on."
	})
}
