package model

import "time"

// Source is one way of looking at a cluster, with a pace of its own.
type Source string

// The lanes.
const (
	SweepSource    Source = "sweep"
	TopologySource Source = "topology"
	AlarmsSource   Source = "alarms"
	ProbeSource    Source = "live"
	TapSource      Source = "tap"
	AppSource      Source = "app"
)

// Observation is one report from a lane. It holds a Problem, or the field of its lane.
type Observation struct {
	Source Source
	// App is the app's name, in the app lane.
	App string
	// At is when the answer arrived, and Took how long it took.
	At   time.Time
	Took time.Duration
	// Period is the lane's present pace. Its data is stale after three of them.
	Period  time.Duration
	Problem *Problem

	Snapshot *Snapshot
	Topology *Topology
	// Alarms are all that are in effect.
	Alarms   []Alarm
	Probes   []Probe
	Tap      *TapReading
	Activity *Activity
}

// Problem says why something cannot be seen, and what to do. It holds no secret.
type Problem struct {
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

func (p *Problem) Error() string {
	if p.Fix == "" {
		return p.Reason
	}
	return p.Reason + ". " + p.Fix
}

// Alarm is a resource alarm in effect.
type Alarm struct {
	Node string
	// Rule is MemoryAlarm or DiskAlarm.
	Rule Rule
}

// Probe is the answer to a passive declare. A queue that did not answer has none.
type Probe struct {
	Queue     QueueID
	Ready     int64
	Consumers int64
}

// TapReading tells of one tap: its state, and the dead letters since its last reading.
type TapReading struct {
	// Queue is the dead-letter queue.
	Queue QueueID
	// Problem is why the tap is not in place; nil while it is.
	Problem *Problem
	Deaths  []Deaths
}

// Deaths counts dead letters of one source and reason.
type Deaths struct {
	// Source is the work queue; "" is unknown.
	Source string `json:"source"`
	// Reason is "rejected", "expired", "maxlen", "delivery_limit" or "unknown".
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// MessageIDs are a few of the latest.
	MessageIDs []string `json:"message_ids,omitempty"`
}

// ProbePlan tells the collector what deserves more than a sweep.
type ProbePlan struct {
	// Probes are sorted.
	Probes []QueueID
	Taps   []TapPlan
	// Paths are the exchanges that critical queues' dead letters pass through, and
	// Entries the critical queues: their bindings are read between topology passes.
	Paths   []ExchangeID
	Entries []QueueID
}

// TapPlan is a tap that is safe to place.
type TapPlan struct {
	Queue QueueID
	// Bindings are the dead-letter queue's own, which the tap copies.
	Bindings []Binding
}
