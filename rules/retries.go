package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// retries reports that too large a share of an app's deliveries are second or later attempts.
// It judges only work queues, because in a retry or dead-letter queue all deliveries are.
func retries(q *window.Queue) verdict {
	if q.Role != model.WorkRole {
		return clearlyHealthy
	}
	retried := func(c model.Consuming) float64 { return c.Retried.Value }
	return overRatio(q, model.Retries, q.Contract.MaxRetryRatio, retried, func(f *model.Finding, _ model.Consuming) {
		f.Summary = f.Part + " was retrying " + f.Summary
		f.Cause = "First attempts are failing, often because something that the handler calls is slow or down."
		f.Fix = "Find the failure in its logs before the messages reach their last attempt."
	})
}
