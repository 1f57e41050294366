package metrics

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/thumper/thumper/model"
)

// cluster holds the rendered series of one cluster.
type cluster struct {
	// queues has a list of blocks for each of queueFamilies.
	queues   cache[*model.QueueReport, [][]block]
	findings cache[model.TrackedFinding, []block]
	audit    cache[*model.Finding, []block]
}

// render brings the caches up to date, and returns their blocks in the order of the text format.
func (e *Exporter) render(reports []*model.Report) []block {
	var b blockBuilder
	var queues [][][]block
	blocks := []block{b.header(findingFamily)}
	for i, c := range e.keepClusters(reports) {
		r := reports[i]
		blocks = append(blocks, c.findings.load(r.Findings, func() []block { return renderFindings(r) })...)
		blocks = append(blocks, c.audit.load(r.Audit, func() []block { return renderAudit(r) })...)
		if r.Up {
			series := e.source.Config().Series
			queues = append(queues, c.queues.load(r.Queues, func() [][]block { return renderQueues(r, series) }))
		} else {
			c.queues.latest.Store(nil)
		}
	}
	// All series of a family must be together.
	for i, family := range queueFamilies {
		blocks = append(blocks, b.header(family.Family))
		for _, families := range queues {
			blocks = append(blocks, families[i]...)
		}
	}
	return blocks
}

// keepClusters returns each report's cluster, and drops the clusters that are no longer watched.
func (e *Exporter) keepClusters(reports []*model.Report) (clusters []*cluster) {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := map[string]*cluster{}
	for _, r := range reports {
		kept[r.Cluster] = cmp.Or(e.clusters[r.Cluster], &cluster{})
		clusters = append(clusters, kept[r.Cluster])
	}
	e.clusters = kept
	return clusters
}

// cache keeps a value that was built from a slice. A Report's slices never change, so their address identifies them.
type cache[E, V any] struct {
	building sync.Mutex
	latest   atomic.Pointer[entry[E, V]]
}

type entry[E, V any] struct {
	from  []E
	value V
}

func (e *entry[E, V]) builtFrom(from []E) bool {
	return e != nil && len(e.from) == len(from) && (len(from) == 0 || &e.from[0] == &from[0])
}

// load returns the value for from. While another goroutine builds it, load returns the previous value without waiting.
func (c *cache[E, V]) load(from []E, build func() V) V {
	latest := c.latest.Load()
	if latest == nil {
		c.building.Lock()
	} else if latest.builtFrom(from) || !c.building.TryLock() {
		return latest.value
	}
	defer c.building.Unlock()
	latest = c.latest.Load()
	if !latest.builtFrom(from) {
		latest = &entry[E, V]{from, build()}
		c.latest.Store(latest)
	}
	return latest.value
}
