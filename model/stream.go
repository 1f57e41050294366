package model

import "time"

// StreamConsumer is a consumer that uses the stream protocol.
type StreamConsumer struct {
	// Connection names its connection, as in "10.0.0.1:4000 -> 10.0.0.2:5552".
	Connection string
	// Offset is how far the broker has sent it the stream, and Lag how many messages come after that.
	Offset, Lag int64
}

// StreamStall is how long a stream's consumers have been seen behind and not advancing.
type StreamStall struct {
	// Lag is the highest lag, and For the time in which its consumer has not advanced.
	Lag int64         `json:"lag"`
	For time.Duration `json:"for_ns"`
	// Offsets has that time for each offset at which a consumer has stopped, if the offsets are known.
	Offsets map[int64]time.Duration `json:"offsets,omitempty"`
}

// LagSample is a stream's lag at a time in Unix milliseconds. A negative lag is unknown.
type LagSample struct{ At, Lag int64 }
