package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const lostTotal = "thumper_queue_lost_total"

func purged(name string, count int64) *model.QueueReport {
	q := queue("prod", name, model.StandardTier, model.WorkRole)
	if count > 0 {
		q.Account.Losses = &model.Losses{Totals: map[model.LossCause]int64{model.LostByPurge: count}}
	}
	return q
}

func prometheusScrape(t *testing.T, e *metrics.Exporter, address string) rig.Metrics {
	t.Helper()
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.RemoteAddr = address
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", "10")
	e.ServeHTTP(response, request)
	return rig.Must(rig.ParseMetrics(response.Body.String()))(t)
}

func TestEachScraperGetsZeroOnceForANewSeries(t *testing.T) {
	const a, b, absent = "192.0.2.1:1000", "192.0.2.2:1000", -1
	s := &source{}
	e := s.exporter()
	sweep := func(queues ...*model.QueueReport) {
		s.reports = []*model.Report{{Cluster: "prod", Up: true, Queues: queues}}
	}
	want := func(scraper string, values ...float64) {
		t.Helper()
		for _, value := range values {
			m := prometheusScrape(t, e, scraper)
			if got := m.Select(lostTotal); len(got) > 0 != (value != absent) ||
				len(got) > 0 && !m.Is(value, lostTotal, "queue", "orders", "cause", "purged") {
				t.Fatalf("got %v, want %v", got, value)
			}
		}
	}
	sweep(purged("orders", 0))
	want(a, absent)
	want(b, absent)

	sweep(purged("orders", 492))
	if !scrape(t, e).Is(492, lostTotal) {
		t.Error("another client does not get the count at once")
	}
	want(a, 0, 492)
	want("192.0.2.1:2000", 492) // a new connection
	want("192.0.2.3:1000", 492) // it may have had the count at another address

	s.reports = []*model.Report{{Cluster: "prod"}}
	want(a, absent)
	want(b, absent)
	sweep(purged("orders", 492))
	want(a, 492)
	want(b, 0, 492)

	s.config.Series = config.Series{ContractedOnly: true}
	sweep(purged("orders", 492))
	want(a, absent)
	s.config.Series = config.Series{}
	sweep(purged("orders", 492))
	want(a, 492)

	sweep()
	s.reports[0].Deleted = []*model.QueueReport{{Profile: purged("orders", 0).Profile, Account: purged("", 500).Account}}
	want(a, 500)
	sweep()
	want(a, absent)
	sweep(purged("orders", 3))
	want(a, 0, 3)
}

func TestOnlyAQueueThatShouldHaveAnAccountIsUnaccounted(t *testing.T) {
	stream, uncounted, drill := purged("stream", 0), purged("uncounted", 0), purged(model.DrillPrefix+"x", 20)
	stream.Profile.Type, stream.Account, uncounted.Stats.Counters.Known = model.Stream, model.Account{}, false
	queues := []*model.QueueReport{purged("healthy", 0), stream, drill, uncounted}
	m := scrape(t, (&source{reports: []*model.Report{{Cluster: "prod", Up: true, Queues: queues}}}).exporter())
	got := slices.Concat(m.Select("thumper_queue_unaccounted"), m.Select(lostTotal))
	if len(got) != 1 || !m.Is(1, "thumper_queue_unaccounted", "queue", "uncounted") {
		t.Errorf("got %v", got)
	}
}
