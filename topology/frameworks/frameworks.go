// Package frameworks knows the conventions of messaging frameworks: their failure, delay and temporary queues, how
// their workers take messages, and the headers that they put on a failed message.
//
// Each framework is one row in table.go. The package does no I/O.
package frameworks

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// Framework is one row of the table. Every field but Name is optional.
type Framework struct {
	Name string

	// The framework is in use in a vhost that has one of these exchanges, or a queue that the row recognises.
	exchanges []string
	// needsExchange means that it cannot be in use without one of them. This saves time.
	needsExchange bool
	// work recognises a work queue. otherWork is weaker, and counts only where the framework is in use.
	work, otherWork condition
	failure, delay  []convention
	// auditQueue keeps a copy of each processed message.
	auditQueue string
	temporary  []temporary
	workers    model.Workers
	// broadcasts are the exchanges that it publishes to even if nobody listens.
	broadcasts []string

	// AcksEarly means that by default it acks before the handler runs.
	AcksEarly bool
	// FailuresGoTo says where it records a failure, if that is not in a queue.
	FailuresGoTo string
	// WrapsFailures means that its failure queue holds error reports, which a work queue's consumer cannot read.
	WrapsFailures bool

	headers messageHeaders
}

// convention describes a failure queue or a delay queue.
type convention struct {
	// name is the queue's name, or "{queue}" and a suffix. If it is empty,
	// the convention is for any queue that dead-letters its messages after a TTL.
	name string
	// workQueue is for a name that is more complex than that. It returns "" for a name that does not match.
	workQueue func(name string) string
	is        condition
	// ifInUse and ifWorkIsKnown are for a queue that cannot be recognised by itself. They require
	// the framework to be in use in the vhost, or the row to have recognised the work queue.
	ifInUse, ifWorkIsKnown bool
	filled                 filledBy
	// held marks a delay queue whose consumer holds each message unacknowledged until it is due.
	held bool
	// byCC marks a delay queue whose messages return to their work queue by a key in their CC header.
	byCC bool
}

// filledBy says how messages get into a failure queue.
type filledBy uint8

const (
	byBroker filledBy = iota
	byApp
	// byAppOnFirstUse means that the queue does not exist until the first failure.
	byAppOnFirstUse
)

// Named returns the row with that name, or nil.
func Named(name string) *Framework {
	if i := slices.IndexFunc(table, func(f Framework) bool { return f.Name == name }); i >= 0 {
		return &table[i]
	}
	return nil
}

// IsBroadcast reports whether a framework publishes to the exchange even if nobody listens.
func IsBroadcast(exchange string) bool {
	for i := range table {
		if slices.Contains(table[i].broadcasts, exchange) {
			return true
		}
	}
	return false
}

// DeclaredOnFirstUse reports whether a framework declares this failure queue only at the work queue's first failure.
func DeclaredOnFirstUse(failureQueue, workQueue string) bool {
	for i := range table {
		for _, c := range table[i].failure {
			if c.filled == byAppOnFirstUse && parseTemplate(c.name).gives(workQueue, failureQueue) {
				return true
			}
		}
	}
	return false
}
