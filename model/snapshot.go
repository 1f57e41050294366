package model

import (
	"time"
)

// Snapshot is one sweep of a cluster.
type Snapshot struct {
	Broker Broker
	// Queues are sorted by ID, and hold every queue of every visible vhost.
	Queues []Queue
	// Reads are the queues that have a lock or a read marker. Locks and markers are not in Queues.
	Reads map[QueueID]DLQRead
	// StreamConsumers are set if they were read. LagProblem says why no source had the lag of streams.
	StreamConsumers map[QueueID][]StreamConsumer
	LagProblem      *Problem
	// Vhosts are the watched vhosts, sorted. They include those that cannot be seen.
	Vhosts []Vhost
	// Nodes are sorted by name. If they could not be read, NodesProblem says why.
	Nodes        []Node
	NodesProblem *Problem
	// OverviewProblem and VhostsProblem say why Broker and Vhosts are from an earlier sweep, and have no counters.
	OverviewProblem, VhostsProblem *Problem
	Plugin                         PluginStatus
	// NodeTotals is nil unless this sweep read them. They are newer than the queues' numbers.
	NodeTotals NodeTotals
	// DeletedCounters are the plugin's last counters of the queues that have just been deleted.
	DeletedCounters map[QueueID]Counters
}

// PluginStatus says whether a sweep's numbers come from the broker's Prometheus plugin, or from the management API.
type PluginStatus struct {
	// InUse means that the counters are the plugin's. With a Problem too, this sweep has no numbers.
	InUse bool
	// Since is when the plugin was last taken into use. Its counters start again then.
	Since time.Time
	// Problem says why the plugin was not read.
	Problem *Problem
	// Expected means that a Problem is a failure, because the plugin is configured or has worked.
	Expected bool
	// Sizes means that the sizes of the queues' messages were read. On a large broker, most sweeps leave them out.
	Sizes bool
	Took  time.Duration
}

// LacksStatistics reports whether the management statistics are off, and the plugin does not replace them.
func (s *Snapshot) LacksStatistics() bool { return s.Broker.StatsOff && !s.Plugin.InUse }

// Broker is what the overview says about the whole cluster.
type Broker struct {
	Version Version `json:"version"`
	// StatsOff means that the management API has no counters, consumers, channels or node resources.
	StatsOff bool `json:"statistics_off"`
	// RatesOff means that management.rates_mode is none, so queues have depths but no counters.
	RatesOff bool `json:"rates_off"`
	// StatsInterval is how often the broker updates its statistics; 0 is not known yet.
	StatsInterval time.Duration `json:"-"`
	Connections   Count         `json:"connections"`
	// These two are counters.
	ConnectionsOpened Count `json:"connections_opened"`
	ChannelsClosed    Count `json:"-"`
}

// Vhost is a virtual host.
type Vhost struct {
	Name string
	// Problem says why its queues cannot be seen. Do not treat such a vhost as empty.
	Problem *Problem
	// Dropped and Returned are counters of unroutable publishes.
	Dropped  Count
	Returned Count
	// UnroutableByExchange has their sum for each exchange that has any. It is nil unless the plugin has counted them.
	UnroutableByExchange map[string]int64
	// Delivered counts the deliveries of all its queues, also of those that have been deleted.
	Delivered Count
}

// Node is a member of a cluster.
type Node struct {
	Name    string      `json:"name"`
	Running Maybe[bool] `json:"running"`
	// Draining means that it is in maintenance mode.
	Draining    bool                 `json:"draining"`
	MemoryAlarm Maybe[bool]          `json:"memory_alarm"`
	DiskAlarm   Maybe[bool]          `json:"disk_alarm"`
	Uptime      Maybe[time.Duration] `json:"uptime_ns"`
	Logins      Maybe[Logins]        `json:"-"`
	// Partitions are the nodes that this one reports as unreachable.
	Partitions      []string `json:"partitions"`
	PartitionsKnown bool     `json:"-"`

	MemoryUsed       Count `json:"memory_used"`
	MemoryLimit      Count `json:"memory_limit"`
	DiskFree         Count `json:"disk_free"`
	DiskLimit        Count `json:"disk_limit"`
	DescriptorsUsed  Count `json:"descriptors_used"`
	DescriptorsLimit Count `json:"descriptors_limit"`
}

// DLQRead is what a sweep saw of the thumper dlq commands on one queue.
type DLQRead struct {
	// Running means that the lock exists.
	Running bool
	// Markers are the names of the read markers.
	Markers []string
}
