package model

import "time"

// Progress is what the rules remember of a queue across a restart.
type Progress struct {
	Queue QueueID `json:"queue"`
	// Stuck and Silent are the watched time without a completion and without a
	// publish. They are still valid if the broker's Completed and Published have not changed.
	Stuck     time.Duration `json:"stuck_ns,omitempty"`
	Completed int64         `json:"completed,omitempty"`
	Silent    time.Duration `json:"silent_ns,omitempty"`
	Published int64         `json:"published,omitempty"`
	// Holding are the consumers' channels that hold messages and settle none.
	Holding []HoldingChannel `json:"holding,omitempty"`

	// Expected marks a queue that should exist. MissingSince is when it disappeared.
	Expected     bool      `json:"expected,omitempty"`
	MissingSince time.Time `json:"missing_since,omitzero"`
	// Bound marks a queue that had a binding. PathWorked marks one whose dead letters had a route.
	Bound      bool `json:"bound,omitempty"`
	PathWorked bool `json:"path_worked,omitempty"`
	// Consumed marks an alternate exchange's queue that has had a consumer.
	Consumed bool `json:"consumed,omitempty"`

	// LastArrival is when a DLQ last got a dead letter. Passing marks a DLQ that was
	// forwarding its dead letters. Deaths is what its tap has counted since it was last empty.
	LastArrival time.Time `json:"last_arrival,omitzero"`
	Passing     bool      `json:"passing,omitempty"`
	Deaths      []Deaths  `json:"deaths,omitempty"`
}

// HoldingChannel is a channel whose count of settled messages has stayed at Settled for the duration For.
type HoldingChannel struct {
	Name    string        `json:"name"`
	Settled int64         `json:"settled"`
	For     time.Duration `json:"for_ns"`
}
