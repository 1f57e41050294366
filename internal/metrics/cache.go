package metrics

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// cluster holds the rendered series of one cluster.
type cluster struct {
	queues   cache[*model.QueueReport, renderedQueues]
	findings cache[model.TrackedFinding, []block]
	audit    cache[*model.Finding, []block]
	accounts *accounts
	// contracts is for a cluster that is up, and unjudgedContracts for one that is not.
	contracts, unjudgedContracts cache[model.ContractState, block]
}

// queueBlocks is empty while the cluster cannot be seen.
func (c *cluster) queueBlocks(r *model.Report, series config.Series) renderedQueues {
	if !r.Up {
		c.queues.latest.Store(nil)
		return renderedQueues{}
	}
	render := func(last renderedQueues) renderedQueues { return renderQueues(r, series, last) }
	return c.queues.load(r.Queues, render)
}

func (c *cluster) auditBlocks(r *model.Report) []block {
	return c.audit.load(r.Audit, func([]block) []block { return renderAudit(r) })
}

// prepare renders what changes with a sweep. The findings can change with every probe, so they wait for a scrape.
func (e *Exporter) prepare(reports []*model.Report) {
	for i, c := range e.keepClusters(reports) {
		c.queueBlocks(reports[i], e.source.Config().Series)
		c.auditBlocks(reports[i])
	}
}

// blocks returns the series in the order of the text format, where all series of a family are together.
func (e *Exporter) blocks(reports []*model.Report, atZero time.Duration) []block {
	var b blockBuilder
	findings, queues := []block{b.header(findingFamily)}, make([][]block, len(queueFamilies))
	for i, family := range queueFamilies {
		queues[i] = []block{b.header(family.Family)}
	}
	counts := make([][]block, len(accountFamilies))
	for i, family := range accountFamilies {
		counts[i] = []block{b.header(family.Family)}
	}
	contracts := []block{b.header(contractFamily)}
	for i, c := range e.keepClusters(reports) {
		r := reports[i]
		contracts = append(contracts, c.contractBlock(r))
		findings = append(findings, c.findings.load(r.Findings, func([]block) []block { return renderFindings(r) })...)
		findings = append(findings, c.auditBlocks(r)...)
		rendered := c.queueBlocks(r, e.source.Config().Series)
		for family, blocks := range rendered.families {
			queues[family] = append(queues[family], blocks...)
		}
		for family, block := range c.accounts.render(r, rendered.queues, atZero) {
			counts[family] = append(counts[family], block)
		}
	}
	return slices.Concat(findings, contracts, slices.Concat(queues...), slices.Concat(counts...))
}

// keepClusters returns each report's cluster, and drops the clusters that are no longer watched.
func (e *Exporter) keepClusters(reports []*model.Report) (clusters []*cluster) {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := map[string]*cluster{}
	for _, r := range reports {
		kept[r.Cluster] = cmp.Or(e.clusters[r.Cluster], &cluster{accounts: newAccounts()})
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
func (c *cache[E, V]) load(from []E, build func(previous V) V) V {
	latest := c.latest.Load()
	if latest == nil {
		c.building.Lock()
	} else if latest.builtFrom(from) || !c.building.TryLock() {
		return latest.value
	}
	defer c.building.Unlock()
	latest = c.latest.Load()
	if !latest.builtFrom(from) {
		latest = &entry[E, V]{from, build(cmp.Or(latest, &entry[E, V]{}).value)}
		c.latest.Store(latest)
	}
	return latest.value
}
