package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// queueMissing reports that a queue which must exist does not.
func queueMissing(m window.MissingQueue) verdict {
	f := m.Contract.Finding(model.QueueMissing, m.Subject)
	f.Vhost, f.Queue = m.ID.Vhost, m.ID.Name
	f.Summary = "the queue does not exist, so messages for it are dropped or returned"
	f.Cause = "Its consumer has never declared it, or the contract at " + m.Contract.Source + " misspells it."
	if m.Existed {
		f.Cause = "It was deleted, or it expired."
	}
	f.Fix = "Declare it again, with its bindings. If it is no longer needed, remove it from its contract."
	return breach(f)
}
