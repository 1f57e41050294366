package rules

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// backlog reports more ready messages than the contract allows.
func backlog(q *queue) verdict {
	limit, ready := q.Limits().Ready, q.ready()
	switch {
	case !limit.Known:
		return ok
	case !ready.Known:
		return unknown
	case ready.Value <= limit.Value:
		return ok
	}
	f := q.counting(model.Backlog, ready.Value, limit.Value, readyOf)
	f.Summary = fmt.Sprintf("%s ready, over the limit of %s", messages(ready.Value), number(limit.Value))
	f.Cause, f.Fix = q.whyBehind()
	return breach(f)
}
