package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// unowned reports a queue that no contract covers. Its retry and dead-letter queues are not reported again.
func unowned(a *auditor, q *queue) {
	if q.HasContract || q.isMember {
		return
	}
	const effect = ", so its alerts go to the default owner"
	summary := "no contract covers it" + effect
	fix := "Add it to a contract that names its owner; thumper init drafts them."
	if len(q.SourceQueues) > 1 {
		summary = "it serves " + display.Plural(int64(len(q.SourceQueues)), "queue") + " that have no single owner" + effect
		fix = "Name it exactly, with no glob, in the contract of the team that is responsible for it."
	}
	a.breach(q, summary, fix).Severity = model.Info
}
