package notify

// state is what an address shows about an incident. docs/architecture.md draws the transitions.
type state string

const (
	// unsent means that no post about this opening can have arrived.
	unsent state = "unsent"
	// opening and resolving mean that such a post may have arrived: it is in flight, or its result is unknown.
	opening   state = "opening"
	open      state = "open"
	resolving state = "resolving"
	resolved  state = "resolved"
)

// attempted returns the state once a post about an open or a closed incident has started.
// If the receiver surely did not accept the post, the former state returns.
func (s state) attempted(closed bool) state {
	switch {
	case closed:
		return resolving
	case s == open:
		return open
	}
	return opening
}

// accepted returns the state once the receiver has accepted the post.
func (s state) accepted() state {
	switch s {
	case opening:
		return open
	case resolving:
		return resolved
	}
	return s
}

// reopened returns the state once a closed incident is open again.
func (s state) reopened() state {
	if s == resolved {
		return unsent
	}
	return s
}

// mayShowOpen reports whether the address needs a resolution when the incident ends.
func (s state) mayShowOpen() bool { return s != unsent && s != resolved }
