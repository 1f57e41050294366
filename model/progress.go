package model

import "time"

// Progress is what the rules remember of a queue across a restart.
type Progress struct {
	Queue QueueID `json:"queue"`
	// Stall still holds if the broker's Completed has not moved, and the depth is not below Depth.
	Stall     Stall   `json:"stall,omitzero"`
	Completed int64   `json:"completed,omitempty"`
	Rejects   Rejects `json:"rejects,omitzero"`
	// Plugin means that the counters here are those of the Prometheus plugin.
	Plugin bool `json:"plugin,omitempty"`
	// Depth and Seen, its time, are saved only for a queue whose counters
	// do not show its progress. Uncounted marks AMQP 1.0 consumers.
	Seen      time.Time `json:"seen,omitzero"`
	Depth     int64     `json:"depth,omitempty"`
	Uncounted bool      `json:"uncounted,omitempty"`
	// Stuck is how the first release stored a stall. It is only read.
	Stuck time.Duration `json:"stuck_ns,omitempty"`
	// Periodic marks a queue whose consumers come only now and then.
	Periodic bool `json:"periodic,omitempty"`
	// Waiting gives the ages of the ready messages, as of the broker's counters.
	Waiting     []Waiting `json:"waiting,omitempty"`
	Unacked     int64     `json:"unacked,omitempty"`
	Delivered   int64     `json:"delivered,omitempty"`
	Redelivered int64     `json:"redelivered,omitempty"`
	// Silent is the time without a publish. It still holds if Published has not moved.
	Silent    time.Duration `json:"silent_ns,omitempty"`
	Published int64         `json:"published,omitempty"`
	// Holding are the consumers' channels that hold messages and settle none.
	Holding []HoldingChannel `json:"holding,omitempty"`
	// Stream is set for a stream with a consumer that is behind and not advancing.
	Stream *StreamStall `json:"stream,omitempty"`

	// Expected marks a queue that should exist. MissingSince is when it disappeared.
	Expected     bool      `json:"expected,omitempty"`
	MissingSince time.Time `json:"missing_since,omitzero"`
	// Bound marks a queue that had a binding. PathWorked marks one whose dead letters had a route.
	Bound      bool `json:"bound,omitempty"`
	PathWorked bool `json:"path_worked,omitempty"`
	// Usage is saved for a queue whose role can depend on it.
	Usage Usage `json:"usage,omitempty"`
	// Consumed marks an alternate exchange's queue that has had a consumer.
	Consumed bool `json:"consumed,omitempty"`

	// LastArrival is when a DLQ last got a dead letter. Passing marks a DLQ that was
	// forwarding its dead letters. Deaths is what its tap has counted since it was last empty.
	LastArrival time.Time `json:"last_arrival,omitzero"`
	Passing     bool      `json:"passing,omitempty"`
	Deaths      []Deaths  `json:"deaths,omitempty"`
	// Sources is the same as Deaths, from the accounts of the source queues.
	Sources []Deaths `json:"sources,omitempty"`
	// Losses and Discards are the recent ones.
	Losses   []Loss `json:"losses,omitempty"`
	Discards []Loss `json:"discards,omitempty"`

	// Backlog lets the next process count the ready messages that are removed meanwhile.
	Backlog *BacklogLevel `json:"backlog,omitempty"`
	// Level lets the next process count the dead letters that arrive meanwhile.
	Level *DLQLevel `json:"level,omitempty"`
	// CountedVhosts is in a record of its own, which names no queue. In these vhosts, a DLQ without a Level was empty.
	CountedVhosts []string `json:"counted_vhosts,omitempty"`
}

// BacklogLevel says that at least Ready messages were ready when the broker's counters had these values.
type BacklogLevel struct {
	// At is when the numbers last changed, in Unix milliseconds.
	At        int64 `json:"at"`
	Ready     int64 `json:"ready"`
	Published int64 `json:"published,omitempty"`
	Delivered int64 `json:"delivered,omitempty"`
	Plugin    bool  `json:"plugin,omitempty"`
}

// DLQLevel says how far the arrivals in a DLQ have been counted.
type DLQLevel struct {
	// Depth is the depth that means no new arrivals, if Completed has not moved. Unknown means that there is none.
	Depth     int64 `json:"depth,omitempty"`
	Unknown   bool  `json:"unknown,omitempty"`
	Completed Count `json:"completed"`
	Published int64 `json:"published,omitempty"`
	Plugin    bool  `json:"plugin,omitempty"`
	// Pending have arrived, and are in no Report yet.
	Pending int64 `json:"pending,omitempty"`
}

// Baseline is what a queue held at the first sweep ever. It is dropped once the queue is empty or gets a new message.
type Baseline struct {
	Queue QueueID `json:"queue"`
	// Count is the number of messages that are left. Until it is known, At is the time of the first sweep.
	Count Count     `json:"count"`
	At    time.Time `json:"at,omitzero"`
	// Published is the broker's counter, and Plugin means that it is that of the Prometheus plugin.
	Published Count `json:"published"`
	Plugin    bool  `json:"plugin,omitempty"`
	// Failing means that a consumer was attached at the first sweep, or that a later one failed.
	Failing bool `json:"failing,omitempty"`
}

// HoldingChannel is a channel whose count of settled messages has stayed at Settled since Since.
type HoldingChannel struct {
	Name    string    `json:"name"`
	Settled int64     `json:"settled"`
	Since   time.Time `json:"since,omitzero"`
	// For is how the first release stored that time. It is only read.
	For time.Duration `json:"for_ns,omitempty"`
}

// Stall is a period in which a queue has had work and completed none.
type Stall struct {
	Since time.Time `json:"since"`
	// Late means that it has lasted for long enough to fire, whatever its cause.
	Late bool `json:"late,omitempty"`
	// Delivered and Redelivered count from Since. Rounds counts the sweeps that showed redeliveries.
	Delivered   int64     `json:"delivered,omitempty"`
	Redelivered int64     `json:"redelivered,omitempty"`
	Rounds      int32     `json:"rounds,omitempty"`
	LastRound   time.Time `json:"last_round,omitzero"`
	// An absence is a time in which work is ready and nobody takes any. AbsentSince is zero unless one is going on.
	AbsentSince time.Time `json:"absent_since,omitzero"`
	// Unattended is how long the work waited for its first consumer.
	Unattended time.Duration `json:"unattended_ns,omitempty"`
	// These describe the absences that have ended. CycleTime is the sum of Cycles times between two returns.
	LongestAbsence time.Duration `json:"longest_absence_ns,omitempty"`
	Cycles         int32         `json:"cycles,omitempty"`
	CycleTime      time.Duration `json:"cycle_time_ns,omitempty"`
	Returned       time.Time     `json:"returned,omitzero"`
}

// Rejects is what consumers have done since they last completed a message.
type Rejects struct {
	// Taken counts first deliveries, and Rejected those of them that are known to have left the queue.
	Taken    int64 `json:"taken"`
	Rejected int64 `json:"rejected,omitempty"`
	// First and Last are when Rejected first and last grew.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Waiting says that Count of a queue's ready messages had arrived by At, in Unix milliseconds.
type Waiting struct {
	At    int64 `json:"at"`
	Count int64 `json:"count"`
}
