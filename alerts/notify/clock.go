package notify

import "time"

// clockSlack is how far ahead a remembered time may lie before we conclude that the clock was set back.
const clockSlack = time.Minute

// past reports whether wait has gone by since then. After the clock was set
// back nobody can say, and to be early beats staying silent until it catches up.
func past(now, then time.Time, wait time.Duration) bool {
	gap := now.Sub(then)
	return gap >= wait || gap < -clockSlack
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
