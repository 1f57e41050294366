package model

import (
	"cmp"
	"fmt"
	"time"
)

// Snapshot is one sweep of a cluster.
type Snapshot struct {
	Broker Broker
	// Queues are sorted by ID, and hold every queue of every visible vhost.
	Queues []Queue
	// Reads are the queues that have a lock or a read marker. Those two are not in Queues.
	Reads map[QueueID]DLQRead
	// Vhosts are those that the cluster's config watches, sorted, hidden ones too.
	Vhosts []Vhost
	// Nodes are sorted by name. If they could not be read, NodesProblem says why.
	Nodes        []Node
	NodesProblem *Problem
}

// Broker is what the overview says about the whole cluster.
type Broker struct {
	Version Version `json:"version"`
	// StatsOff means no counters, consumers, channels or node resources.
	StatsOff    bool  `json:"statistics_off"`
	Connections Count `json:"connections"`
	// ConnectionsOpened is a counter.
	ConnectionsOpened Count `json:"connections_opened"`
}

// Version is a RabbitMQ version. The zero Version is unknown.
type Version struct {
	Major, Minor, Patch int
}

// ParseVersion reads "4.2", "3.13.7" or "4.0.0-rc.1".
func ParseVersion(text string) (Version, bool) {
	var v Version
	n, _ := fmt.Sscanf(text, "%d.%d.%d", &v.Major, &v.Minor, &v.Patch) // the count tells enough
	if n < 2 || v.Major <= 0 || v.Minor < 0 {
		return Version{}, false
	}
	return v, true
}

// AtLeast reports whether v is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(v.Major, major), cmp.Compare(v.Minor, minor)) >= 0
}

func (v Version) String() string {
	if v == (Version{}) {
		return "unknown"
	}
	return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// MarshalText writes the version as people do.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (v *Version) UnmarshalText(text []byte) error {
	*v, _ = ParseVersion(string(text))
	return nil
}

// Vhost is a virtual host.
type Vhost struct {
	Name string
	// Problem says why its queues cannot be seen. Such a vhost is not an empty one.
	Problem *Problem
	// Dropped and Returned are counters of unroutable publishes.
	Dropped  Count
	Returned Count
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
	// Partitions are the nodes that this one says it is cut off from.
	Partitions      []string `json:"partitions"`
	PartitionsKnown bool     `json:"-"`

	MemoryUsed       Count `json:"memory_used"`
	MemoryLimit      Count `json:"memory_limit"`
	DiskFree         Count `json:"disk_free"`
	DiskLimit        Count `json:"disk_limit"`
	DescriptorsUsed  Count `json:"descriptors_used"`
	DescriptorsLimit Count `json:"descriptors_limit"`
}
