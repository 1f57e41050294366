package management

import (
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	// majorityTimeout allows for the 5 s that a node spends trying to reach the nodes that it has lost.
	majorityTimeout = 10 * time.Second
	// majorityWait is how long a sweep waits for findMajority. A later result applies to the next sweep.
	majorityWait = 250 * time.Millisecond
)

var nodesRequest = request{path: "nodes", query: "columns=name,running,being_drained,mem_alarm,disk_free_alarm," +
	"uptime,partitions,mem_used,mem_limit,disk_free,disk_free_limit,fd_used,fd_total"}

var errNoNodes = problem.New("It may be starting; if this lasts, run: rabbitmqctl cluster_status",
	"the broker lists no nodes")

type nodeEntry struct {
	Name             string            `json:"name"`
	Running          model.Maybe[bool] `json:"running"`
	Draining         bool              `json:"being_drained"`
	MemoryAlarm      model.Maybe[bool] `json:"mem_alarm"`
	DiskAlarm        model.Maybe[bool] `json:"disk_free_alarm"`
	Uptime           model.Count       `json:"uptime"`
	Partitions       []string          `json:"partitions"`
	MemoryUsed       model.Count       `json:"mem_used"`
	MemoryLimit      model.Count       `json:"mem_limit"`
	DiskFree         model.Count       `json:"disk_free"`
	DiskLimit        model.Count       `json:"disk_free_limit"`
	DescriptorsUsed  model.Count       `json:"fd_used"`
	DescriptorsLimit model.Count       `json:"fd_total"`
}

// nodes lists the nodes, at an address that sees a majority if there is one.
func (c *Client) nodes(ctx context.Context) ([]model.Node, error) {
	nodes, err := get(ctx, c, nodesRequest, decodeNodes)
	if inMinority(nodes) && c.findMajority(ctx) {
		return get(ctx, c, nodesRequest, decodeNodes)
	}
	return nodes, err
}

func decodeNodes(body io.Reader) ([]model.Node, error) {
	nodes, err := listOf(nodeEntry.node)(body)
	slices.SortFunc(nodes, func(a, b model.Node) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(nodes, func(a, b model.Node) bool { return a.Name == b.Name }), err
}

func (e nodeEntry) node() (model.Node, error) {
	node := model.Node{Name: e.Name, Running: e.Running, Draining: e.Draining}
	if e.Name == "" {
		return node, missing("a node", "name")
	}
	if node.Running.Is(false) {
		return node, nil // The other fields are from before it stopped.
	}
	node.MemoryAlarm, node.DiskAlarm = e.MemoryAlarm, e.DiskAlarm
	node.MemoryUsed, node.MemoryLimit = e.MemoryUsed, e.MemoryLimit
	node.DiskFree, node.DiskLimit = e.DiskFree, e.DiskLimit
	node.DescriptorsUsed, node.DescriptorsLimit = e.DescriptorsUsed, e.DescriptorsLimit
	if e.Partitions != nil && !slices.Contains(e.Partitions, "") {
		node.Partitions, node.PartitionsKnown = e.Partitions, true
	}
	if e.Uptime.Known && e.Uptime.Value < math.MaxInt64/int64(time.Millisecond) {
		node.Uptime = model.Some(time.Duration(e.Uptime.Value) * time.Millisecond)
	}
	return node, nil
}

// hasLostNode reports whether some node is down, or did not give its statistics.
func hasLostNode(snapshot *model.Snapshot) bool {
	return len(snapshot.Nodes) > 1 && slices.ContainsFunc(snapshot.Nodes, func(node model.Node) bool {
		return node.Running.Is(false) || !snapshot.Broker.StatsOff && !node.MemoryUsed.Known
	})
}

// inMinority reports whether the node that gave this list sees no majority of running nodes.
func inMinority(nodes []model.Node) bool {
	return len(nodes) > 0 && !topology.IsMajority(topology.RunningNodes(nodes), len(nodes))
}

// findMajority asks the other addresses for their nodes, and switches to one that sees a majority.
// It reports whether it has done so within majorityWait. A node that is cut off answers as if
// all the others had stopped, although they are still working and need to be watched.
func (c *Client) findMajority(ctx context.Context) bool {
	if len(c.urls.All) == 1 || !c.searchingMajority.CompareAndSwap(false, true) {
		return false
	}
	from, found := c.urls.Current.Load(), make(chan struct{}, len(c.urls.All))
	var asking sync.WaitGroup
	for i, base := range c.urls.All {
		asking.Go(func() {
			if int64(i) != from && c.seesMajority(ctx, base) && c.urls.Current.CompareAndSwap(from, int64(i)) {
				found <- struct{}{}
			}
		})
	}
	go func() {
		asking.Wait()
		c.searchingMajority.Store(false)
	}()
	select {
	case <-found:
		return true
	case <-time.After(majorityWait):
		return false
	}
}

func (c *Client) seesMajority(ctx context.Context, base string) bool {
	var nodes []model.Node
	req := nodesRequest
	req.timeout = majorityTimeout
	failed := c.sendTo(ctx, base, req, func(call *call) (err error) {
		nodes, err = fetch(call, decodeNodes)
		return err
	})
	return failed == nil && len(nodes) > 0 && !inMinority(nodes)
}
