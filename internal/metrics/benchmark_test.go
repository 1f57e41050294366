package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"

	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/model"
)

// largeReport has queues whose numbers all differ, with two audit findings each.
func largeReport(cluster string, queues int) *model.Report {
	r := &model.Report{Cluster: cluster, Up: true}
	for i := range int64(queues) {
		q := queue(cluster, fmt.Sprintf("service-%04d.events.%d", i/4, i%4), model.CriticalTier, model.WorkRole)
		n := i * 7919 % 100_003
		q.Stats.Ready = model.Some(n % 1000)
		q.Stats.Counters = model.Some(model.Counters{Published: 9 * n, Delivered: 8 * n, Acked: 7 * n})
		r.Queues = append(r.Queues, q)
		r.Audit = append(r.Audit, new(q.Profile.Finding(model.NotReplicated)), new(q.Profile.Finding(model.AutoAck)))
	}
	return r
}

// discard is a ResponseWriter that keeps no body.
type discard struct{ *httptest.ResponseRecorder }

func (discard) Write(body []byte) (int, error) { return len(body), nil }

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkTenThousandQueues(b *testing.B) {
	for _, clusters := range []int{1, 10} {
		s := &source{}
		for i := range clusters {
			s.reports = append(s.reports, largeReport(fmt.Sprint("prod-", i), 10_000/clusters))
		}
		before := liveHeap()
		e := s.exporter()
		// sweep gives each cluster new queues in turn, and renders them as Run would.
		sweep := func() {
			for _, r := range s.reports {
				r.Queues = slices.Clone(r.Queues)
				metrics.Render(e)
			}
		}
		scrape := func(encoding string) {
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept-Encoding", encoding)
			e.ServeHTTP(discard{httptest.NewRecorder()}, request)
		}
		run := func(name string, prepare, measure func()) {
			b.Run(fmt.Sprintf("clusters=%d/%s", clusters, name), func(b *testing.B) {
				sweep()
				for b.ReportAllocs(); b.Loop(); {
					b.StopTimer()
					prepare()
					b.StartTimer()
					measure()
				}
				b.ReportMetric((liveHeap()-before)/1e6, "live-MB")
			})
		}
		run("sweep", func() {}, sweep)
		run("first gzip scrape", sweep, func() { scrape("gzip") })
		run("later gzip scrape", func() { scrape("gzip") }, func() { scrape("gzip") })
		run("plain scrape", sweep, func() { scrape("") })
	}
}
