package rules

import "github.com/thumper/thumper/model"

// retries reports that too large a share of an app's deliveries are second or later attempts.
// In a retry or dead-letter queue, all of them are.
func retries(q *queue) verdict {
	if q.Role != model.WorkRole {
		return ok
	}
	retried := func(c model.Consuming) float64 { return c.Retried.Value }
	return q.overRatio(model.Retries, q.Contract.MaxRetryRatio, retried, func(f *model.Finding, share string, _ model.Consuming) {
		f.Summary = f.Part + " was retrying " + share
		f.Cause = "First attempts are failing, often because something that the handler calls is slow or down."
		f.Fix = "Find the failure in its logs before the retries run out."
	})
}
