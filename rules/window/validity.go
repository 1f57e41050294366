package window

import "time"

// Validity says since when an input has been read without a break. A restart, a gap, a counter reset, a leader
// change and a role change move that time. The engine compares it with how far back each rule looks.
// The zero Validity has no break.
type Validity struct{ ValidSince time.Time }

func (v *Validity) invalidate(now time.Time) { v.ValidSince = now }
