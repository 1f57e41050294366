// Package metrics serves /metrics from Reports. What grows with the estate is
// rendered and compressed once, when it changes; a scrape joins those pieces to
// a few fresh health series, and never calls a broker.
package metrics

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Source is what the metrics are read from.
type Source interface {
	Reports() []*model.Report
	Config() *config.Config
	Reloads() model.Reloads
}

// Exporter is the handler of /metrics.
type Exporter struct {
	source   Source
	notifier func() model.NotifierStatus
	version  string
	runtime  *prometheus.Registry
	changed  chan struct{}

	mu       sync.Mutex
	clusters map[string]*clusterCache
}

// New returns an exporter. Run keeps it ready.
func New(source Source, notifier func() model.NotifierStatus, version string) *Exporter {
	e := &Exporter{source: source, notifier: notifier, version: version, runtime: prometheus.NewRegistry(), changed: make(chan struct{}, 1)}
	e.runtime.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return e
}

// Changed says that there is a new Report. It never blocks.
func (e *Exporter) Changed(*model.Report) {
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

// Run renders each sweep's series as it arrives, so that no scrape has to.
func (e *Exporter) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.changed:
			reports := e.source.Reports()
			for i, cache := range e.caches(reports) {
				cache.queueChunks(reports[i], e.source.Config().Series)
				cache.auditChunk(reports[i])
			}
		}
	}
}

// caches returns each report's cache, and drops those of clusters that have gone.
func (e *Exporter) caches(reports []*model.Report) []*clusterCache {
	e.mu.Lock()
	defer e.mu.Unlock()
	caches, kept := make([]*clusterCache, len(reports)), make(map[string]*clusterCache, len(reports))
	for i, r := range reports {
		caches[i] = e.clusters[r.Cluster]
		if caches[i] == nil {
			caches[i] = &clusterCache{}
		}
		kept[r.Cluster] = caches[i]
	}
	e.clusters = kept
	return caches
}

func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	chunks, err := e.chunks()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	// A failed write means that the scraper has gone.
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		_ = writeGzip(w, chunks)
	} else {
		_ = writePlain(w, chunks)
	}
}

// chunks lists the whole exposition. A family's series must stand together, so the clusters take turns within each.
func (e *Exporter) chunks() ([]*chunk, error) {
	reports := e.source.Reports()
	health, err := e.health(reports)
	if err != nil {
		return nil, err
	}
	caches, series := e.caches(reports), e.source.Config().Series
	perQueue := make([][]*chunk, len(reports))
	findings := []*chunk{findingHeader()}
	for i, r := range reports {
		perQueue[i] = caches[i].queueChunks(r, series)
		findings = append(findings, caches[i].findingChunk(r), caches[i].auditChunk(r))
	}
	all := append([]*chunk{health}, findings...)
	for family, header := range queueHeaders() {
		all = append(all, header)
		for _, chunks := range perQueue {
			if chunks != nil {
				all = append(all, chunks[family])
			}
		}
	}
	return all, nil
}

func (e *Exporter) health(reports []*model.Report) (*chunk, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(health{reports, e.notifier(), e.source.Reloads(), e.version})
	families, err := prometheus.Gatherers{registry, e.runtime}.Gather()
	if err != nil {
		return nil, err
	}
	return compress(func(w io.Writer) {
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(w, family) // it writes to memory, and Gather has checked the family
		}
	}), nil
}
