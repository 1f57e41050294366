package model

import "time"

// Progress is what the rules remember of a queue across a restart.
type Progress struct {
	Queue QueueID `json:"queue"`
	// Stuck and Silent are the watched time without a completion and without a
	// publish. They still hold if the broker's Completed and Published have not moved.
	Stuck     time.Duration `json:"stuck_ns,omitempty"`
	Completed int64         `json:"completed,omitempty"`
	Silent    time.Duration `json:"silent_ns,omitempty"`
	Published int64         `json:"published,omitempty"`
	// Holding are the consumers' channels that hold messages and settle none.
	Holding []HoldingChannel `json:"holding,omitempty"`

	// Expected marks a queue that ought to exist, and MissingSince when it went.
	Expected     bool      `json:"expected,omitempty"`
	MissingSince time.Time `json:"missing_since,omitzero"`
	// Bound marks a queue that had a binding, and PathWorked one whose dead letters had a route.
	Bound      bool `json:"bound,omitempty"`
	PathWorked bool `json:"path_worked,omitempty"`
	// Consumed marks an alternate exchange's queue that has had a consumer.
	Consumed bool `json:"consumed,omitempty"`

	// LastArrival is when a DLQ last got a dead letter, Passing marks one that was
	// passing them on, and Deaths is what its tap has counted since it was last empty.
	LastArrival time.Time `json:"last_arrival,omitzero"`
	Passing     bool      `json:"passing,omitempty"`
	Deaths      []Deaths  `json:"deaths,omitempty"`
}

// HoldingChannel is a channel that had settled that many messages, and no more for that long.
type HoldingChannel struct {
	Name    string        `json:"name"`
	Settled int64         `json:"settled"`
	For     time.Duration `json:"for_ns"`
}
