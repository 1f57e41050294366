package apps

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// instance is one replica of an app, whose metrics the test writes.
type instance struct {
	*httptest.Server
	text atomic.Pointer[string]
}

func unstarted(t testing.TB, lines ...string) *instance {
	i := &instance{}
	i.serve(lines...)
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if text := i.text.Load(); text != nil {
			fmt.Fprint(w, *text)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(i.Close)
	return i
}

func start(t testing.TB, lines ...string) *instance {
	i := unstarted(t, lines...)
	i.Start()
	return i
}

func (i *instance) serve(lines ...string) { i.text.Store(new(strings.Join(lines, "\n") + "\n")) }

func (i *instance) fail() { i.text.Store(nil) }

func scraper(t testing.TB, app model.App, replicas ...*instance) *Scraper {
	app.Name, app.Interval = "shop", 10*time.Millisecond
	if app.Timeout == 0 {
		app.Timeout = time.Minute
	}
	for _, i := range replicas {
		app.URLs = append(app.URLs, i.URL+"/metrics")
	}
	s := rig.Must(New(app))(t)
	t.Cleanup(s.reader.close)
	return s
}

func scrape(t *testing.T, s *Scraper) *model.Activity {
	t.Helper()
	seen := s.Once(t.Context())
	if seen.Problem != nil {
		t.Fatal(seen.Problem)
	}
	return seen.Activity
}

// handledAndFailed returns those counts for the app's one queue.
func handledAndFailed(t *testing.T, s *Scraper) [2]float64 {
	t.Helper()
	c := scrape(t, s).Consuming[0]
	return [2]float64{c.Handled, c.Failed}
}

func wantProblem(t *testing.T, s *Scraper, cause string) {
	t.Helper()
	seen := s.Once(t.Context())
	if seen.Activity != nil || seen.Problem == nil || !strings.Contains(seen.Problem.Error(), cause) ||
		strings.Contains(seen.Problem.Error(), "hunter2") {
		t.Errorf("got %v, want a problem with %q and no secret", seen.Problem, cause)
	}
}

func consumed(outcome string, n float64) string {
	return fmt.Sprintf(`thumper_client_consumed_total{vhost="/",queue="orders",outcome=%q} %v`, outcome, n)
}

func started(ago time.Duration) string {
	return fmt.Sprint("process_start_time_seconds ", time.Now().Add(-ago).Unix())
}

func TestReplicasAreSummedFromTheirBaselines(t *testing.T) {
	a, b := start(t, consumed("ack", 1000), consumed("error", 500)), start(t, consumed("ack", 70))
	s := scraper(t, model.App{}, a, b)
	equal(t, handledAndFailed(t, s), [2]float64{0, 0})
	a.serve(consumed("ack", 1010), consumed("error", 501))
	b.serve(consumed("ack", 75), consumed("panic", 2)) // a new series counts from 0
	equal(t, handledAndFailed(t, s), [2]float64{18, 3})
	equal(t, handledAndFailed(t, s), [2]float64{0, 0})
}

func TestFailedScrapeLosesNothing(t *testing.T) {
	a, b := start(t, consumed("ack", 10)), start(t, consumed("ack", 10))
	s := scraper(t, model.App{}, a, b)
	scrape(t, s)
	b.fail()
	partial := scrape(t, s)
	equal(t, []int{partial.Replicas, partial.Unreached}, []int{2, 1})
	equal(t, partial.Problem.Reason, b.URL+"/metrics: it answered 503 Service Unavailable")
	a.fail()
	wantProblem(t, s, "503")
	a.serve(consumed("ack", 11))
	b.serve(consumed("ack", 10), consumed("reject", 4))
	equal(t, handledAndFailed(t, s), [2]float64{5, 4})
}

func TestRestartCountsFromZero(t *testing.T) {
	t.Run("one counter that fell resets the others", func(t *testing.T) {
		a := start(t, consumed("ack", 1000), consumed("error", 3))
		s := scraper(t, model.App{}, a)
		scrape(t, s)
		a.serve(consumed("ack", 5), consumed("error", 4))
		equal(t, handledAndFailed(t, s), [2]float64{9, 4})
	})
	t.Run("a new start time resets counters that have not fallen", func(t *testing.T) {
		a := start(t, started(time.Hour), consumed("error", 3))
		s := scraper(t, model.App{}, a)
		scrape(t, s)
		a.serve(started(0), consumed("error", 4))
		equal(t, handledAndFailed(t, s), [2]float64{4, 4})
	})
}

func TestOldCountsBehindALoadBalancerAreNotCountedAsNew(t *testing.T) {
	first, second := started(time.Hour), started(2*time.Hour)
	balancer := start(t, first, consumed("error", 9000))
	s := scraper(t, model.App{}, balancer)
	scrape(t, s)
	balancer.serve(second, consumed("error", 4000))
	equal(t, handledAndFailed(t, s), [2]float64{0, 0})
	balancer.serve(first, consumed("error", 9002))
	equal(t, handledAndFailed(t, s), [2]float64{2, 2})
	balancer.serve(second, consumed("error", 4001))
	equal(t, handledAndFailed(t, s), [2]float64{1, 1})
}

func TestInvalidValueChangesNoSum(t *testing.T) {
	a := start(t, consumed("ack", 10), consumed("error", 10))
	s := scraper(t, model.App{}, a)
	scrape(t, s)
	for i, value := range []float64{math.NaN(), math.Inf(1), -1} {
		a.serve(consumed("ack", float64(11+i)), consumed("ack", 99), consumed("error", value))
		equal(t, handledAndFailed(t, s), [2]float64{1, 0})
	}
	a.serve(consumed("ack", 13), consumed("error", 11))
	equal(t, handledAndFailed(t, s), [2]float64{1, 1})
}

func TestSumEqualsTheTruthThroughRandomRestartsAndOutages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	replicas := []*instance{start(t), start(t), start(t)}
	counts, startOffsets := make([]float64, 3), make([]time.Duration, 3)
	s := scraper(t, model.App{}, replicas...)
	var truth, sum float64
	for step := range 200 {
		for i, replica := range replicas {
			if step > 0 && replica.text.Load() != nil && random.IntN(10) == 0 {
				counts[i], startOffsets[i] = 0, startOffsets[i]-time.Minute
			}
			done := float64(random.IntN(50) * min(step, 1))
			counts[i], truth = counts[i]+done, truth+done
			replica.serve(fmt.Sprint("process_start_time_seconds ", 1e10-startOffsets[i].Seconds()), consumed("ack", counts[i]))
			if step > 0 && step < 199 && random.IntN(4) == 0 {
				replica.fail()
			}
		}
		if seen := s.Once(t.Context()); seen.Activity != nil {
			sum += seen.Activity.Consuming[0].Handled
		}
	}
	equal(t, sum, truth)
}

func TestHistogramsAreMergedBeforeTheQuantile(t *testing.T) {
	bucket := func(le string, n int) string {
		return fmt.Sprintf(`thumper_client_confirm_seconds_bucket{vhost="/",exchange="x",le=%q} %d`, le, n)
	}
	busy := start(t, bucket("0.01", 5), bucket("1", 5), bucket("+Inf", 5))
	slow := start(t, bucket("0.5", 0), bucket("5.0", 0), bucket("+Inf", 0))
	s := scraper(t, model.App{}, busy, slow)
	scrape(t, s)
	busy.serve(bucket("0.01", 10005), bucket("1", 10005), bucket("+Inf", 10005))
	slow.serve(bucket("0.5", 1), bucket("5.0", 9), bucket("+Inf", 10))
	confirms := scrape(t, s).Publishing[0].Confirms
	equal(t, confirms, model.Histogram{
		{To: 0.01, Count: 10000}, {To: 0.5, Count: 1}, {From: 0.5, To: 5, Count: 8}, {From: 5, To: math.Inf(1), Count: 1},
	})
	equal(t, confirms.Quantile(0.99) <= 0.01, true)
}

func TestReplicaThatIsGoneLosesItsBaseline(t *testing.T) {
	h, now := baselines{}, time.Now()
	h.advance(reading{replica: "gone"}, now)
	h.advance(reading{replica: "failing"}, now)
	h.keep("failing", now.Add(time.Hour))
	h.expire(now.Add(time.Hour))
	equal(t, []bool{h["gone"] != nil, h["failing"] != nil}, []bool{false, true})
}

func TestRunEmitsUntilStopped(t *testing.T) {
	s := scraper(t, model.App{}, start(t, consumed("ack", 1)))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	rounds := 0
	s.Run(ctx, func(seen model.Observation) {
		equal(t, []any{
			seen.Source, seen.App, seen.Period >= 10*time.Millisecond, seen.Activity.Replicas,
		}, []any{model.AppSource, "shop", true, 1})
		rounds++
		if rounds == 3 {
			stop()
		}
	})
	equal(t, rounds, 3)
}

func FuzzReplies(f *testing.F) {
	f.Add(consumed("ack", 1) + "\nthumper_client_confirm_seconds_bucket{le=\"+Inf\"} 2\n" +
		"spring_rabbitmq_listener_seconds_count{queue=\"[\",} 1.0\n")
	f.Add(`{"status":"success","data":{"result":[
		{"metric":{"__name__":"thumper_client_consumed_total","queue":"q"},"value":[1,"NaN"]}]}}`)
	f.Fuzz(func(t *testing.T, reply string) {
		samples, _ := parseExposition(strings.NewReader(reply))
		replicas, _ := parseQuery(strings.NewReader(reply))
		for _, one := range replicas {
			samples = append(samples, one.samples...)
		}
		r := round{Scraper: &Scraper{baselines: baselines{}}, totals: newTotals("")}
		r.add(reading{})
		r.add(reading{samples: samples})
		for _, c := range r.totals.activity().Consuming {
			equal(t, c.Handled >= c.Failed && c.Failed >= 0 && !math.IsInf(c.Handled, 0), true)
		}
	})
}

func BenchmarkScrapeHundredQueues(b *testing.B) {
	var lines []string
	for i := range 600 {
		lines = append(lines, fmt.Sprintf(`thumper_client_consumed_total{vhost="/",queue="q%d",outcome="o%d"} 5`, i/6, i%6))
	}
	for i := range 10_000 {
		lines = append(lines, fmt.Sprintf(`http_server_requests_seconds_bucket{uri="/%d",le="1"} 5`, i))
	}
	s := scraper(b, model.App{}, start(b, lines...))
	b.ReportAllocs()
	for b.Loop() {
		s.Once(b.Context())
	}
}
