package collector

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/collector/plugin"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// A change of source is a counter reset. So the numbers are left unknown until the
	// plugin has failed in maxPluginFailures sweeps in a row, which covers a node's start.
	maxPluginFailures = 3
	// The plugin gets minPluginTimeout, and pluginTimeoutPerQueue for each queue.
	minPluginTimeout      = 3 * time.Second
	pluginTimeoutPerQueue = time.Millisecond
	// sizesPerQueue makes the time between two reads of the messages' sizes: five minutes for 10,000 queues.
	sizesPerQueue = 30 * time.Millisecond
	// The nodes' totals are read as seldom as the declarations, and at most for one part in totalsShare of the time.
	// With return_per_object_metrics, a large broker needs more than totalsTimeout for them.
	totalsPerQueue = 6 * time.Millisecond
	totalsShare    = 25
	totalsTimeout  = 2 * time.Second
	// maxWithoutDepths is how long the plugin may have no depth for any queue. A new queue has none for 10 s.
	maxWithoutDepths = 20 * time.Second

	// A plugin that cannot be used is tried again after pluginRetrySweeps intervals, and then less and less often.
	// With statistics off nothing replaces it, so it is tried at the next sweep, and at least once a minute.
	pluginRetrySweeps      = 6
	maxPluginRetry         = 10 * time.Minute
	maxPluginRetryStatsOff = time.Minute
)

var (
	pluginOff      = &model.Problem{Reason: "metrics_urls is off", Fix: "Remove that key to use it"}
	pluginDisabled = &model.Problem{
		Reason: "the Prometheus plugin is not enabled",
		Fix:    "On every node, run: rabbitmq-plugins enable rabbitmq_prometheus",
	}
	pluginPortUnknown = &model.Problem{
		Reason: "the Prometheus plugin is not on its default port, and with statistics off the broker does not say where",
		Fix:    "List each node's address in the cluster's metrics_urls",
	}
	pluginFrozen = &model.Problem{
		Reason: "the Prometheus plugin's numbers are old: no node's uptime changes any more", Fix: plugin.NoCaching,
	}
	pluginIncomplete = &model.Problem{
		Reason: "the Prometheus plugin's replies have no numbers for any queue",
		Fix:    "Check that no proxy in front of the plugin changes the query or the reply",
	}
	pluginTooOld = &model.Problem{
		Reason: "before RabbitMQ 4, its counters are more complete than the Prometheus plugin's",
	}
)

// numberSource chooses where a sweep's numbers come from: the Prometheus plugin, or else the management API.
type numberSource struct {
	api     *management.Client
	plugin  *plugin.Client
	cluster model.Cluster
	// needsSizes reports whether some queue has a limit in bytes.
	needsSizes func() bool

	status model.PluginStatus
	// failures counts the reads in a row that failed, and fallbacks the recent attempts to use the plugin that did.
	failures, fallbacks int
	// retryAt is when the plugin is tried next, and sizesAt when the messages' sizes were last read.
	retryAt, sizesAt time.Time
	// totalsDue is when the totals are read next.
	totalsDue time.Time
	// withoutDepths is since when the plugin has had no depth for any queue.
	withoutDepths time.Time
}

// read implements management.ReadNumbers.
func (n *numberSource) read(ctx context.Context, s *model.Snapshot, overview management.Overview) management.Numbers {
	if !n.status.InUse && time.Now().Before(n.retryAt) {
		return nil
	}
	start := time.Now()
	reading, cause := n.readPlugin(ctx, s, overview)
	n.status.Problem, n.status.Took = cause, time.Since(start)
	if cause == nil {
		if !n.status.InUse {
			n.status.Since = start
		}
		n.status.InUse, n.status.Expected, n.failures = true, true, 0
		return reading
	}
	n.failures++
	ruledOut := cause == pluginOff || cause == pluginDisabled || cause == pluginTooOld
	if n.status.InUse && n.failures < maxPluginFailures && !ruledOut {
		return noNumbers{}
	}
	n.status.Expected = !ruledOut && (n.status.Expected || len(n.cluster.Plugin.URLs) > 0)
	n.fallBack(s.Broker)
	return nil
}

// review gives the plugin up if a sweep shows that its replies, although valid, are of no use.
// s is the sweep's snapshot, or the one before if it failed with err.
func (n *numberSource) review(s *model.Snapshot, err error, now time.Time) {
	if !n.status.InUse || n.status.Problem != nil {
		return
	}
	runs := func(q model.Queue) bool { return !q.Stats.Down() }
	hasDepth := func(q model.Queue) bool { return q.Stats.Ready.Known }
	switch {
	case errors.Is(err, management.ErrOldStatistics):
		n.plugin.MarkOld()
		n.status.Problem = pluginFrozen
	case err != nil:
	case slices.ContainsFunc(s.Queues, hasDepth) || !slices.ContainsFunc(s.Queues, runs):
		n.withoutDepths = time.Time{}
	case n.withoutDepths.IsZero():
		n.withoutDepths = now
	case now.Sub(n.withoutDepths) > maxWithoutDepths:
		n.status.Problem = pluginIncomplete
	}
	if n.status.Problem != nil {
		n.fallBack(s.Broker)
	}
}

func (n *numberSource) fallBack(broker model.Broker) {
	if n.status.InUse && time.Since(n.status.Since) > maxPluginRetry {
		n.fallbacks = 0
	}
	backoff := retry.Backoff{Min: pluginRetrySweeps * n.cluster.Interval, Max: maxPluginRetry}
	if broker.StatsOff {
		backoff = retry.Backoff{Min: n.cluster.Interval / 2, Max: maxPluginRetryStatsOff}
	}
	n.fallbacks++
	n.status.InUse, n.retryAt, n.sizesAt = false, time.Now().Add(backoff.Delay(n.fallbacks)), time.Time{}
	n.plugin.Forget()
}

func (n *numberSource) readPlugin(
	ctx context.Context, s *model.Snapshot, overview management.Overview,
) (*plugin.Reading, *model.Problem) {
	switch {
	case n.cluster.Plugin.Off:
		return nil, pluginOff
	case !s.Broker.Version.AtLeast(4, 0) && !s.Broker.StatsOff:
		return nil, pluginTooOld
	case s.NodesProblem != nil:
		return nil, problem.New(s.NodesProblem.Fix, "the plugin's sums need the list of nodes: %s", s.NodesProblem.Reason)
	}
	if running := plugin.Running(s.Nodes); !n.plugin.Covers(running) {
		if err := n.locate(ctx, running, overview); err != nil {
			return nil, problem.From(err)
		}
	}
	start, queues := time.Now(), overview.Queues
	req := plugin.Request{
		Broker: s.Broker, Nodes: s.Nodes,
		Sizes:   n.needsSizes() || start.Sub(n.sizesAt) >= time.Duration(queues)*sizesPerQueue,
		Timeout: min(minPluginTimeout+time.Duration(queues)*pluginTimeoutPerQueue, n.cluster.Timeout),
	}
	reading, err := n.plugin.Read(ctx, req)
	if err != nil {
		return nil, problem.From(err)
	}
	management.AddWork(ctx, time.Since(start))
	n.status.Sizes = req.Sizes
	if req.Sizes {
		n.sizesAt = start
	}
	if s.Broker.Version.AtLeast(4, 0) && !start.Before(n.totalsDue) {
		n.readTotals(ctx, s, queues)
	}
	return reading, nil
}

// readTotals adds the nodes' totals, which tell the causes of a loss apart. A sweep is complete without them.
func (n *numberSource) readTotals(ctx context.Context, s *model.Snapshot, queues int) {
	start := time.Now()
	s.NodeTotals, _ = n.plugin.ReadTotals(ctx, s.Nodes, totalsTimeout)
	took := time.Since(start)
	n.totalsDue = start.Add(max(time.Duration(queues)*totalsPerQueue, totalsShare*took))
}

func (n *numberSource) locate(ctx context.Context, nodes []string, overview management.Overview) error {
	target := plugin.Target{Name: overview.ClusterName, Nodes: nodes, LoginNode: overview.Node}
	// These requests may fail without a sign that the API is unreliable.
	ctx, _ = management.WithUsage(ctx, management.RetryNone)
	target.Logins = func(ctx context.Context) (int64, error) {
		logins, err := n.api.Logins(ctx, overview.Node)
		return logins.All, err
	}
	if len(n.cluster.Plugin.URLs) > 0 {
		return n.plugin.Locate(ctx, target)
	}
	listeners, enabled, err := n.api.PluginListeners(ctx, overview)
	switch {
	case err != nil:
		return err
	case !enabled:
		return pluginDisabled
	case len(listeners) == 0:
		return pluginPortUnknown
	}
	for _, l := range listeners {
		useTLS := l.Protocol == management.PluginTLSProtocol
		target.Listeners = append(target.Listeners, plugin.Listener{Port: l.Port, TLS: useTLS})
	}
	return n.plugin.Locate(ctx, target)
}

// noNumbers leaves all numbers of a sweep unknown.
type noNumbers struct{}

func (noNumbers) Changed() ([]model.QueueID, bool) { return nil, false }
func (noNumbers) Lacks(model.QueueID) bool         { return false }

// Complete removes the overview's count, which cannot be compared with the plugin's.
func (noNumbers) Complete(s *model.Snapshot) {
	s.Broker.ConnectionsOpened = model.Count{}
}
