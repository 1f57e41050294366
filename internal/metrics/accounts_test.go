package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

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

func prometheusScrape(t *testing.T, e *metrics.Exporter, timeout string) rig.Metrics {
	t.Helper()
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", timeout)
	e.ServeHTTP(response, request)
	return rig.Must(rig.ParseMetrics(response.Body.String()))(t)
}

func TestEveryScraperGetsZeroFirstForANewSeries(t *testing.T) { synctest.Test(t, scrapeNewSeries) }

func scrapeNewSeries(t *testing.T) {
	const absent = -1
	s := &source{}
	e := s.exporter()
	sweep := func(queues ...*model.QueueReport) {
		s.reports = []*model.Report{{Cluster: "prod", Up: true, Queues: queues}}
	}
	// Two scrapers at one address take turns. Each has the default interval and timeout.
	want := func(values ...float64) {
		t.Helper()
		for _, value := range values {
			m := prometheusScrape(t, e, "10")
			if got := m.Select(lostTotal); len(got) > 0 != (value != absent) ||
				len(got) > 0 && !m.Is(value, lostTotal, "queue", "orders", "cause", "purged") {
				t.Fatalf("got %v, want %v", got, value)
			}
			time.Sleep(30 * time.Second)
		}
	}
	blind := func() {
		s.reports = []*model.Report{{Cluster: "prod"}}
		want(absent, absent, absent)
	}
	sweep(purged("orders", 0))
	want(absent)

	sweep(purged("orders", 492))
	rig.Want(t, "another client gets the count", scrape(t, e).Is(492, lostTotal), true)
	for _, timeout := range []string{"ten", "-1", "1e99"} {
		rig.Want(t, "so does the timeout "+timeout, prometheusScrape(t, e, timeout).Is(492, lostTotal), true)
	}
	time.Sleep(time.Hour)
	want(0)
	blind()
	sweep(purged("orders", 492))
	want(0, 0, 0, 492, 492)
	blind()
	sweep(purged("orders", 492))
	want(492)

	s.config.Series = config.Series{ContractedOnly: true}
	sweep(purged("orders", 492))
	want(absent)
	s.config.Series = config.Series{}
	sweep(purged("orders", 492))
	want(492)

	sweep()
	s.reports[0].Deleted = []*model.QueueReport{{Profile: purged("orders", 0).Profile, Account: purged("", 500).Account}}
	want(500)
	sweep()
	want(absent)
	sweep(purged("orders", 3))
	want(0, 0, 0, 3)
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
