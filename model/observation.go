package model

import "time"

// Source is one way to get data about a cluster. Each source has its own period.
type Source string

// The sources.
const (
	SweepSource Source = "sweep"
	// PluginSource is a part of the sweep, and has no observations of its own.
	PluginSource   Source = "plugin"
	TopologySource Source = "topology"
	AlarmsSource   Source = "alarms"
	ProbeSource    Source = "live"
	TapSource      Source = "tap"
	AppSource      Source = "app"
)

// Observation is one result from a source. It has either a Problem or the field for that source.
type Observation struct {
	Source Source
	// App is the app's name, for AppSource.
	App string
	// At is when the answer arrived, and Took how long it took.
	At   time.Time
	Took time.Duration
	// Period is the source's current period. Its data is stale after three periods.
	Period  time.Duration
	Problem *Problem
	// Requests counts the attempts that this observation took. Failed counts those that failed, also if a retry worked.
	Requests, Failed int

	Snapshot *Snapshot
	Topology *Topology
	// Alarms are all active alarms.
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

// Alarm is an active resource alarm.
type Alarm struct {
	Node string
	// Rule is MemoryAlarm or DiskAlarm.
	Rule Rule
}

// Probe is the answer to a passive declare. There is no Probe for a queue whose declare failed.
type Probe struct {
	Queue     QueueID
	Ready     int64
	Consumers int64
}

// TapReading is the state of one tap, and the dead letters since its last reading.
type TapReading struct {
	// Queue is the dead-letter queue.
	Queue QueueID
	// Problem says why the tap is not in place. It is nil while the tap works.
	Problem *Problem
	Deaths  []Deaths
}

// ProbePlan lists what the collector reads in addition to the sweep.
type ProbePlan struct {
	// Probes are sorted.
	Probes []QueueID
	Taps   []TapPlan
	// DeadLetterExchanges are the exchanges that the dead letters of CriticalQueues pass through.
	// The bindings of both are also read between two full reads of the topology.
	DeadLetterExchanges []ExchangeID
	CriticalQueues      []QueueID
	// ByteLimits means that some queue has a length limit in bytes, so that every sweep needs the sizes.
	ByteLimits bool
}

// TapPlan is a tap that is safe to place.
type TapPlan struct {
	Queue QueueID
	// Bindings are the dead-letter queue's own, which the tap copies.
	Bindings []Binding
}
