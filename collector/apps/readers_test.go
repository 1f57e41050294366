package apps

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestFaultyReplicaIsBlindWithItsCause(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()
	endless := func(line func(int) string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			for i, err := 0, error(nil); err == nil; i++ {
				_, err = fmt.Fprintln(packed, line(i))
			}
		}
	}
	for cause, handler := range map[string]http.HandlerFunc{
		"bearer_token":         func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"/actuator/prometheus": http.NotFound,
		"Redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		},
		"no RabbitMQ client": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") },
		"text format": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "thumper_client_consumed_total{} hunter2")
		},
		"limit of 32 MiB": endless(func(int) string { return strings.Repeat("#", 4000) }),
		"limit of 4 MiB":  endless(func(int) string { return consumed("ack", 1) }),
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, consumed("ack", 1))
		},
		"more than 10,000 queues": func(w http.ResponseWriter, _ *http.Request) {
			for i := range maxSubjects + 1 {
				fmt.Fprintf(w, "thumper_client_consumed_total{queue=\"%d\"} 1\n", i)
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			wantProblem(t, scraper(t, model.App{URLs: []string{server.URL + "?token=hunter2"}, BearerToken: "hunter2"}), cause)
		})
	}
}

func TestReplicaThatHangsTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, consumed("ack", 1))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	app := model.App{URLs: []string{server.URL + "?token=hunter2"}, Timeout: 100 * time.Millisecond}
	wantProblem(t, scraper(t, app), "no answer within 100ms")
}

// resolveTo answers the scraper's look-ups, so that none leaves the test.
func resolveTo(s *Scraper, addresses ...string) {
	s.reader.(*direct).lookUp = func(_ context.Context, _, host string) (found []netip.Addr, err error) {
		for _, address := range addresses {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
		}
		return found, err
	}
}

func TestReplicasComeAndGoInDNS(t *testing.T) {
	a, b := start(t, consumed("ack", 10)), unstarted(t, consumed("error", 5000))
	port := a.Listener.Addr().(*net.TCPAddr).Port
	rig.Check(t, b.Listener.Close())
	b.Listener = rig.Must(net.Listen("tcp", fmt.Sprint("127.0.0.2:", port)))(t)
	b.Start()
	app := model.App{DNS: []string{fmt.Sprintf("http://shop.test:%d/metrics", port)}}
	s := scraper(t, app)

	resolveTo(s, "::ffff:127.0.0.1", "::1")
	equal(t, scrape(t, s).Replicas, 1)
	resolveTo(s, "127.0.0.2", "127.0.0.1")
	a.serve(consumed("ack", 11))
	equal(t, handledAndFailed(t, s), [2]float64{1, 0})
	resolveTo(s, "127.0.0.2")
	b.serve(consumed("error", 5002))
	equal(t, handledAndFailed(t, s), [2]float64{2, 2})
	resolveTo(s)
	wantProblem(t, s, "no such host")
	resolveTo(s, "127.0.0.1", "127.0.0.2")
	a.serve(consumed("ack", 14))
	equal(t, handledAndFailed(t, s), [2]float64{3, 0})

	app.Contract.OnDemand = true
	s = scraper(t, app)
	resolveTo(s)
	equal(t, scrape(t, s), &model.Activity{})
}

func TestPrivateCAAndCredentialsWorkThroughDNS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user == "u" && password == "hunter2" && strings.HasPrefix(r.Host, "example.com:") {
			fmt.Fprintln(w, consumed("ack", 1))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS() // its certificate is for example.com
	t.Cleanup(server.Close)
	app := model.App{
		DNS: []string{strings.Replace(server.URL, "127.0.0.1", "example.com", 1)}, Username: "u", Password: "hunter2",
	}
	s := scraper(t, app)
	resolveTo(s, "127.0.0.1")
	wantProblem(t, s, "tls.ca_file")

	app.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s = scraper(t, app)
	resolveTo(s, "127.0.0.1")
	equal(t, len(scrape(t, s).Consuming), 1)
}

func prometheusScraper(t *testing.T, url string, labels map[string]string) *Scraper {
	return scraper(t, model.App{Prometheus: &model.PrometheusQuery{URL: url, Labels: labels}})
}

func TestOlderAnswerFromASecondPrometheusIsNotAReset(t *testing.T) {
	server := start(t)
	answer := func(scrapedAt, count int) {
		server.serve(fmt.Sprintf(`{"status":"success","data":{"result":[
			{"metric":{"instance":"a","thumper_taken":"1"},"value":[9,"%d"]},
			{"metric":{"__name__":"thumper_client_consumed_total","instance":"a","queue":"q"},"value":[9,"%d"]}
		]}}`, scrapedAt, count))
	}
	s := prometheusScraper(t, server.URL, map[string]string{"job": "shop"})
	for _, step := range [][3]int{{100, 9000, 0}, {95, 8990, 0}, {110, 9005, 5}} {
		answer(step[0], step[1])
		equal(t, handledAndFailed(t, s)[0], float64(step[2]))
	}
}

func TestReplicasFromARealPrometheus(t *testing.T) {
	t.Parallel()
	const team = `a"b\c}`
	published := `thumper_client_publishes_total{vhost="/",exchange="",routing_key="orders",outcome="acked"} 1`
	a, b := start(t, consumed("ack", 1000), published), start(t, consumed("ack", 50))
	otherJob := start(t, consumed("error", 1))
	url := rig.NewPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 500ms, scrape_timeout: 500ms}
scrape_configs:
  - {job_name: shop, static_configs: [{targets: [%q, %q], labels: {team: %q, queue: of-the-target}}]}
  - {job_name: other, static_configs: [{targets: [%q]}]}`,
		a.Listener.Addr(), b.Listener.Addr(), team, otherJob.Listener.Addr())).URL
	s := prometheusScraper(t, url, map[string]string{"job": "shop", "team": team})

	var handled, failed float64
	until := func(what string, holds func(*model.Activity) bool) (last *model.Activity) {
		rig.Eventually(t, what, func() bool {
			last = s.Once(t.Context()).Activity
			if last == nil {
				return false
			}
			handled, failed = handled+last.Consuming[0].Handled, failed+last.Consuming[0].Failed
			return holds(last)
		})
		return last
	}
	first := until("both replicas", func(got *model.Activity) bool { return got.Replicas == 2 && got.Unreached == 0 })
	equal(t, first.Consuming[0].Queue, model.QueueID{Vhost: "/", Name: "orders"})
	equal(t, first.Publishing[0].Exchange, model.Some(""))

	b.fail()
	otherJob.serve(consumed("error", 999))
	down := until("one replica down", func(got *model.Activity) bool { return got.Unreached > 0 })
	equal(t, strings.Contains(down.Problem.Reason, "Prometheus cannot scrape it"), true)

	a.serve(consumed("ack", 7)) // a restart
	b.serve(consumed("ack", 60), consumed("error", 3))
	until("the work of both", func(*model.Activity) bool { return handled >= 20 })
	equal(t, []float64{handled, failed}, []float64{20, 3})

	wantProblem(t, prometheusScraper(t, url, map[string]string{"job": "shpo"}), `no series with job="shpo"`)
}
