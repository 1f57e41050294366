package plugin

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

// Request says what Read reads.
type Request struct {
	Broker model.Broker
	// Nodes are all members. Those that run are read.
	Nodes []model.Node
	// Sizes adds the sizes and the persistence of the queues' messages, which cost about twice as much as the rest.
	Sizes   bool
	Timeout time.Duration
}

func (r Request) query(vhosts model.Globs) url.Values {
	families := []string{
		"node_metrics", "connection_churn_metrics", "queue_coarse_metrics", "queue_consumer_count",
		"stream_consumer_metrics",
	}
	if r.Sizes {
		families = append(families, "queue_metrics")
	}
	byQueue := r.Broker.Version.AtLeast(4, 0)
	if byQueue {
		families = append(families, "queue_delivery_metrics", "queue_exchange_metrics", "exchange_metrics")
	} else {
		families = append(families, "channel_queue_metrics", "channel_queue_exchange_metrics")
	}
	switch {
	case r.Broker.StatsOff && byQueue:
		families = append(families, "node_coarse_metrics")
	case r.Broker.StatsOff:
		families = append(families, "node_coarse_metrics", "channel_exchange_metrics")
	}
	query := url.Values{"family": families}
	for _, glob := range vhosts {
		name, exact := glob.Exact()
		if !exact {
			query.Del("vhost")
			break
		}
		query.Add("vhost", name)
	}
	return query
}

// Running names the nodes that run.
func Running(nodes []model.Node) (names []string) {
	for _, node := range nodes {
		if !node.Running.Is(false) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Read reads every running node, which Locate must have found. A sum that lacks one is of no use, so it then fails.
// The Reading is valid until the next call.
func (c *Client) Read(ctx context.Context, req Request) (*Reading, error) {
	first := c.sums == nil
	s := c.sums
	if first {
		s = newSums()
	}
	s.keepMembers(req.Nodes)
	tables := map[string]*table{}
	for _, name := range Running(req.Nodes) {
		if s.nodes[name] == nil {
			s.nodes[name] = &nodeRows{table: newTable(c.cluster.Vhosts), queues: map[model.QueueID]*row{}}
		}
		tables[name] = s.nodes[name].table
	}
	start := time.Now()
	err := c.scrapeAll(ctx, tables, req.query(c.cluster.Vhosts), req.Timeout)
	if err == nil {
		for name := range tables {
			err = cmp.Or(err, c.checkFresh(name, s.nodes[name]))
		}
	}
	if err != nil {
		for _, t := range tables {
			t.discard()
		}
		c.located.Store(nil) // an address may have changed
		return nil, err
	}
	c.sums, s.changed, s.anyDeleted = s, nil, false
	reading := &Reading{sums: s, running: map[string]*nodeRows{}}
	for name := range tables {
		s.commit(s.nodes[name], first)
		s.nodes[name].readAt, reading.running[name] = start, s.nodes[name]
	}
	s.endReading()
	return reading, nil
}

// scrapeAll adds each node's reply to the updates of its table.
func (c *Client) scrapeAll(
	ctx context.Context, tables map[string]*table, query url.Values, timeout time.Duration,
) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		group.Go(func() error { return c.scrapeNode(ctx, name, detailedPath(query), timeout, tables[name].add) })
	}
	return group.Wait()
}

// scrapeNode refuses a reply that is from another node.
func (c *Client) scrapeNode(
	ctx context.Context, name, path string, timeout time.Duration, visit func(*sample) error,
) error {
	l := c.located.Load()
	if l == nil {
		return problem.New(checkAddress, "the addresses of the plugin are not known")
	}
	address := l.addresses[name]
	from, err := c.scrape(ctx, address, path, timeout, visit)
	switch {
	case err != nil:
		return err
	case from.clusterID != l.clusterID:
		return otherCluster(address, from)
	case from.node != name:
		return problem.New("List each node's own address in metrics_urls, and not that of a load balancer",
			"%s answered for node %s, and not for %s", address, problem.Quote(from.node), problem.Quote(name))
	}
	return nil
}
