package metrics

import (
	"sync"
	"sync/atomic"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// clusterCache holds one cluster's rendered series.
type clusterCache struct {
	queues   memo[*model.QueueReport, []*chunk]
	findings memo[model.TrackedFinding, *chunk]
	audit    memo[*model.Finding, *chunk]
}

// queueChunks has a chunk for each of queueFamilies, or is nil while the cluster cannot be seen.
func (c *clusterCache) queueChunks(r *model.Report, series config.Series) []*chunk {
	if !r.Up {
		c.queues.latest.Store(nil)
		return nil
	}
	return c.queues.of(r.Queues, func() []*chunk { return renderQueues(r, series) })
}

func (c *clusterCache) findingChunk(r *model.Report) *chunk {
	return c.findings.of(r.Findings, func() *chunk { return renderFindings(r.Cluster, r.Findings) })
}

func (c *clusterCache) auditChunk(r *model.Report) *chunk {
	return c.audit.of(r.Audit, func() *chunk { return renderAudit(r.Cluster, r.Audit) })
}

// memo keeps what was made of a slice that never changes, and so is known by its address.
type memo[E, V any] struct {
	making sync.Mutex
	latest atomic.Pointer[made[E, V]]
}

type made[E, V any] struct {
	from  []E
	value V
}

func (m *made[E, V]) isOf(from []E) bool {
	return m != nil && len(m.from) == len(from) && (len(from) == 0 || &m.from[0] == &from[0])
}

// of returns the value for from. While another goroutine is making one, it returns the one before, rather than wait.
func (m *memo[E, V]) of(from []E, build func() V) V {
	latest := m.latest.Load()
	switch {
	case latest.isOf(from):
		return latest.value
	case latest == nil:
		m.making.Lock()
	case !m.making.TryLock():
		return latest.value
	}
	defer m.making.Unlock()
	latest = m.latest.Load()
	if !latest.isOf(from) {
		latest = &made[E, V]{from, build()}
		m.latest.Store(latest)
	}
	return latest.value
}
