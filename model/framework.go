package model

import "strings"

// QueuePlaceholder stands for a work queue's name in the name of another queue.
const QueuePlaceholder = "{queue}"

// Workers says how a framework's workers treat a queue's messages.
type Workers struct {
	// Poll means that they use basic.get, so the queue has no consumers.
	Poll bool
	// HoldDelayed means that they hold a delayed message unacknowledged until it is due.
	HoldDelayed bool
	// RejectAfterCopy means that they publish a copy of a failed message, and then reject the original.
	RejectAfterCopy bool
}

// AppDeadLetterQueues names the queues that the application itself moves the queue's failures to: the contract's
// dead_letter_queue, or else those of its framework. They may not exist.
func (p *Profile) AppDeadLetterQueues() []string {
	if len(p.Contract.DeadLetterQueues) == 0 {
		return p.FrameworkDLQs
	}
	var names []string
	for _, name := range p.Contract.DeadLetterQueues {
		names = append(names, strings.ReplaceAll(name, QueuePlaceholder, p.ID.Name))
	}
	return names
}
