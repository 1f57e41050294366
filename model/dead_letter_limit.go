package model

import "time"

// DeadLetterLimit is max_dead_letters: a count, a rate or a share. The zero value is off.
type DeadLetterLimit struct {
	// Count limits the dead letters that are held. With Per, it limits those that arrive in that period.
	Count Count
	Per   time.Duration
	// Share limits the part of the source queues' finished messages that are dead letters.
	Share Maybe[float64]
}

// On reports whether there is a limit.
func (l DeadLetterLimit) On() bool { return l.Count.Known || l.Share.Known }

// OfArrivals reports whether the limit is a rate or a share. Those ignore what a queue already holds.
func (l DeadLetterLimit) OfArrivals() bool { return l.Per > 0 || l.Share.Known }
