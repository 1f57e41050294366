// Package clock compares times in a way that still works after the system clock was set back.
package clock

import "time"

// maxSkew is how far in the future a stored time may be before we conclude that the clock was set back.
const maxSkew = time.Minute

// Elapsed reports whether wait has passed since then. After the clock was set back, the
// real answer is unknown. It is then true, because an early alert is better than none.
func Elapsed(now, then time.Time, wait time.Duration) bool {
	gap := now.Sub(then)
	return gap >= wait || gap < -maxSkew
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
