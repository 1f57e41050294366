// Package metrics serves /metrics from Reports. The series of queues and findings are rendered once, when
// they change, and cached. A scrape adds the health series and the account's counters, and never calls a broker.
package metrics

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"golang.org/x/sync/singleflight"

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

	scrapes singleflight.Group
	// compressing guards compressor.
	compressing sync.Mutex
	compressor  *gzip.Writer

	mu       sync.Mutex
	clusters map[string]*cluster
}

// New returns an exporter. Run keeps its cache up to date.
func New(source Source, notifier func() model.NotifierStatus, version string) *Exporter {
	runtime := prometheus.NewRegistry()
	runtime.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return &Exporter{
		source: source, notifier: notifier, version: version, runtime: runtime,
		changed: make(chan struct{}, 1), compressor: compressor,
	}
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
			e.prepare(e.reports())
		}
	}
}

// reports returns the latest Reports. If a cluster's loop is stuck, its Report is old, and so the cluster is not up.
func (e *Exporter) reports() []*model.Report {
	reports, now := slices.Clone(e.source.Reports()), time.Now()
	for i, r := range reports {
		if r.Overdue(now) {
			stale := *r
			stale.Up, reports[i] = false, &stale
		}
	}
	return reports
}

func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	var err error
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		err = e.writeGzip(w, timeAtZero(r))
	} else {
		err = e.writeText(w, timeAtZero(r))
	}
	if err != nil && r.Context().Err() == nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// writeGzip compresses the text once for all the scrapes that arrive meanwhile, which bounds the cost of many clients.
// Only scrapers with different timeouts do not share it, because different series are new to them.
func (e *Exporter) writeGzip(w http.ResponseWriter, atZero time.Duration) error {
	body, err, _ := e.scrapes.Do(atZero.String(), func() (any, error) {
		e.compressing.Lock()
		defer e.compressing.Unlock()
		var body bytes.Buffer
		e.compressor.Reset(&body)
		err := errors.Join(e.writeText(e.compressor, atZero), e.compressor.Close())
		return body.Bytes(), err
	})
	if err == nil {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(body.([]byte)) // it fails only if the scraper has disconnected
	}
	return err
}

func (e *Exporter) writeText(w io.Writer, atZero time.Duration) error {
	reports, registry := e.reports(), prometheus.NewRegistry()
	registry.MustRegister(health{reports, e.notifier(), e.source.Reloads(), e.source.Config().Routing.Links, e.version})
	families, err := prometheus.Gatherers{registry, e.runtime}.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return writeBlocks(w, e.blocks(reports, atZero))
}
