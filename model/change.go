package model

// Change is what an audit finding's command does on the broker. The changes of several
// findings can be combined into one command. It is comparable.
type Change struct {
	// Policy is set for this queue only. Its Name is "" if no policy changes.
	Policy PolicyChange
	// Alone means that Policy must not be combined with those of other queues. Either it exists
	// already, or several findings have it, whose commands must not set two policies for this queue.
	Alone bool
	// Shared is the queue's current policy with Policy's definition, and SharedBy is the number of queues that it
	// applies to. Both are zero if changing that policy could affect any other queue.
	Shared   PolicyChange
	SharedBy int
	// Queue and Binding are to be declared. Each is "", or a JSON object as in a definitions file.
	Queue, Binding string
}

// PolicyChange is a policy to set. Its Definition is JSON.
type PolicyChange struct {
	Vhost, Name, Pattern, ApplyTo string
	Priority                      int
	Definition                    string
}
