package collector

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

type overviewReply struct {
	Version           field[string] `json:"rabbitmq_version"`
	ManagementVersion field[string] `json:"management_version"`
	StatsOff          field[bool]   `json:"disable_stats"`
	Totals            field[struct {
		Connections count `json:"connections"`
	}] `json:"object_totals"`
	Churn field[struct {
		Opened count `json:"connection_created"`
	}] `json:"churn_rates"`
}

// overview also reports whether the broker is known to keep counters.
func (a *api) overview(ctx context.Context) (broker model.Broker, counted bool, err error) {
	reply, err := getObject[overviewReply](ctx, a, request{path: "overview"})
	broker = model.Broker{
		StatsOff:          reply.StatsOff.value,
		Connections:       reply.Totals.value.Connections.Count,
		ConnectionsOpened: reply.Churn.value.Opened.Count,
	}
	var known bool
	broker.Version, known = model.ParseVersion(reply.Version.value)
	if !known {
		broker.Version, _ = model.ParseVersion(reply.ManagementVersion.value)
	}
	return broker, maybe(reply.StatsOff).Is(false), err
}

const nodeColumns = "columns=name,running,being_drained,mem_alarm,disk_free_alarm,uptime,partitions,mem_used,mem_limit,disk_free,disk_free_limit,fd_used,fd_total"

type nodeEntry struct {
	Name             string          `json:"name"`
	Running          field[bool]     `json:"running"`
	Draining         field[bool]     `json:"being_drained"`
	MemoryAlarm      field[bool]     `json:"mem_alarm"`
	DiskAlarm        field[bool]     `json:"disk_free_alarm"`
	Uptime           count           `json:"uptime"`
	Partitions       field[[]string] `json:"partitions"`
	MemoryUsed       count           `json:"mem_used"`
	MemoryLimit      count           `json:"mem_limit"`
	DiskFree         count           `json:"disk_free"`
	DiskLimit        count           `json:"disk_free_limit"`
	DescriptorsUsed  count           `json:"fd_used"`
	DescriptorsLimit count           `json:"fd_total"`
}

func (a *api) nodes(ctx context.Context) ([]model.Node, error) {
	nodes, err := getList(ctx, a, request{path: "nodes", query: nodeColumns}, nodeEntry.node)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, &model.Problem{Reason: "the broker lists no nodes", Fix: "It may be starting; if this lasts, run: rabbitmqctl cluster_status"}
	}
	slices.SortFunc(nodes, func(a, b model.Node) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(nodes, func(a, b model.Node) bool { return a.Name == b.Name }), nil
}

func (e nodeEntry) node() (model.Node, error) {
	node := model.Node{Name: e.Name, Running: maybe(e.Running), Draining: e.Draining.value}
	if e.Name == "" {
		return node, lacks("a node", "name")
	}
	if node.Running.Is(false) {
		return node, nil // Anything else about it is from before it stopped.
	}
	node.MemoryAlarm, node.DiskAlarm = maybe(e.MemoryAlarm), maybe(e.DiskAlarm)
	node.MemoryUsed, node.MemoryLimit = e.MemoryUsed.Count, e.MemoryLimit.Count
	node.DiskFree, node.DiskLimit = e.DiskFree.Count, e.DiskLimit.Count
	node.DescriptorsUsed, node.DescriptorsLimit = e.DescriptorsUsed.Count, e.DescriptorsLimit.Count
	node.Partitions, node.PartitionsKnown = e.Partitions.value, e.Partitions.known
	if e.Uptime.Known && e.Uptime.Value < math.MaxInt64/int64(time.Millisecond) {
		node.Uptime = model.Some(time.Duration(e.Uptime.Value) * time.Millisecond)
	}
	return node, nil
}
