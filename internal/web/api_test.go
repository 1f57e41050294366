package web_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
)

func shop() *world {
	w := newWorld()
	charge := w.queue("pay.charge", "payments")
	charge.Stats.Ready = count(9000)
	history(charge)
	w.deadLetters(charge, "pay.charge.dlq")
	w.fire(charge, model.Backlog)
	index := w.queue("Search.Index", "search")
	index.Profile.Contract.Severity, index.Wait = model.Warning, model.Some(time.Hour)
	w.fire(index, model.Wait)
	stray := w.queue("stray", "platform")
	stray.Profile.HasContract, stray.Profile.Contract.Tier = false, model.StandardTier
	w.audit(stray, model.Unowned)
	w.queue("pay.new", "payments").Stats = model.QueueStats{}
	return w
}

func TestQueuesAreFilteredSortedAndPaged(t *testing.T) {
	w := shop()
	for query, want := range map[string]string{
		"":                   "pay.charge pay.new pay.charge.dlq Search.Index stray",
		"sort=name":          "Search.Index pay.charge pay.charge.dlq pay.new stray",
		"sort=state":         "pay.charge Search.Index pay.new stray pay.charge.dlq",
		"sort=ready&limit=1": "pay.charge",
		"sort=wait&limit=1":  "Search.Index",
		"offset=4&limit=1":   "stray",
		"offset=99":          "",
		"q=INDEX":            "Search.Index",
		"q=dlq+pay":          "pay.charge.dlq",
		"q=pay*new":          "pay.new",
		"owner=search":       "Search.Index",
		"state=unknown":      "pay.new",
		"state=at-risk":      "stray",
		"state=ok":           "pay.charge.dlq",
		"role=dead-letter":   "pay.charge.dlq",
		"tier=standard":      "stray",
		"contract=none":      "stray",
		"rule=backlog":       "pay.charge",
		"vhost=other":        "",
	} {
		var names []string
		for _, q := range getJSON[struct{ Queues []web.Queue }](t, w, "queues?"+query).Queues {
			names = append(names, q.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	wantText(t, w.get(t, "/api/v1/queues?limit=2"), `"next_offset":2`, `"total":5`)
	wantNoText(t, w.get(t, "/api/v1/queues?offset=3"), "next_offset")
}

func TestAnUnknownNumberIsNullAndALiveCountWins(t *testing.T) {
	w := shop()
	w.report.Probed = map[model.QueueID]int64{{Vhost: "/", Name: "pay.charge"}: 9500}
	wantText(t, w.get(t, "/api/v1/queues?q=pay.new"), `"ready":null`)
	wantText(t, w.get(t, "/api/v1/queues?rule=backlog"), `"ready":9500`, `"max_ready":5000`)
}

func TestAMistakenRequestSaysWhatIsWrong(t *testing.T) {
	w := shop()
	for _, c := range []struct {
		method, path string
		status       int
		says         string
	}{
		{"GET", "incidents?owner=paymnets", 400, "use one of: payments, platform, search"},
		{"GET", "incidents?onwer=payments", 400, "unknown parameter"},
		{"GET", "incidents?owner=payments&owner=search", 400, "more than once"},
		{"GET", "findings?rule=backlogg", 400, "unknown rule"},
		{"GET", "nodes?cluster=test", 400, "use one of: prod"},
		{"GET", "queues?limit=1001", 400, "from 1 to 1000"},
		{"GET", "queues?offset=-1", 400, "whole number"},
		{"GET", "queues?q=%zz", 400, "cannot read the query"},
		{"GET", "queues?q=" + strings.Repeat("a+", 17), 400, "at most 16 words"},
		{"GET", "queues?q=" + strings.Repeat("a", 5000), 414, "longer than"},
		{"GET", "queue", 400, "name is required"},
		{"GET", "queue?name=gone", 404, "no queue"},
		{"GET", "alerts", 404, "incidents"},
		{"PUT", "silences", 405, "GET, POST"},
	} {
		reply := w.call(c.method, "/api/v1/"+c.path, "")
		if reply.Code != c.status {
			t.Errorf("%.50s: got %d, want %d", c.path, reply.Code, c.status)
		}
		wantText(t, reply.Body.String(), `{"error":`, c.says)
	}
}

func TestStatusIsOKOnlyWhenAllIsKnownToBeWell(t *testing.T) {
	problem := &model.Problem{Reason: "no access"}
	for name, c := range map[string]struct {
		change    func(*world)
		ok, blind bool
	}{
		"all is well":             {func(*world) {}, true, false},
		"an incident is open":     {func(w *world) { w.fire(w.queue("q", "search"), model.Wait) }, false, false},
		"the sweep fails":         {(*world).blind, false, true},
		"nothing was tried yet":   {func(w *world) { w.report = &model.Report{Cluster: "prod"} }, false, true},
		"a cluster has no report": {func(w *world) { w.config.Clusters = append(w.config.Clusters, model.Cluster{Name: "new"}) }, false, true},
		"reports have stopped":    {func(w *world) { w.now = noon.Add(time.Hour) }, false, true},
		"a vhost is hidden":       {func(w *world) { w.report.Unseen = []model.Problem{*problem} }, false, true},
		"an app cannot be scraped": {func(w *world) {
			w.report.Sources = append(w.report.Sources, model.SourceStatus{App: "a", Problem: problem})
		}, false, true},
		"the ledger is not saved": {func(w *world) { w.notifier.LedgerProblem = "disk full" }, false, false},
		"a receiver fails":        {func(w *world) { w.notifier.Receivers = []model.ReceiverStatus{{Owner: "search", Problem: "archived"}} }, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			c.change(w)
			if got := getJSON[web.Status](t, w, "status"); got.OK != c.ok || got.Blind != c.blind {
				t.Errorf("got %+v", got)
			}
			if green := strings.Contains(w.get(t, "/"), "hero ok"); green != c.ok {
				t.Errorf("the page is green: %v", green)
			}
		})
	}
}

func TestRatesSurviveWrappingCountersAndUnevenSamples(t *testing.T) {
	rates := getJSON[web.QueueDetail](t, shop(), "queue?name=pay.charge").Rates
	if len(rates) < 10 {
		t.Fatalf("got only %d rates", len(rates))
	}
	for _, r := range rates {
		if math.Abs(r.Published-20) > 0.001 || r.Redelivered != 0 {
			t.Errorf("got %+v, want 20 a second", r)
		}
	}
}

func TestRatesLeaveOutUnknownTimeAndFallToZeroWhenNothingMoves(t *testing.T) {
	w := newWorld()
	at := func(secondsAgo int64, published uint32, counted bool) model.Sample {
		return model.Sample{At: noon.UnixMilli() - 1000*secondsAgo, Published: published, Counted: counted}
	}
	w.queue("q", "search").History = []model.Sample{
		at(100, 0, true), at(80, 20, true), at(70, 0, false),
		// The broker's counter moves in steps of 5 s, and is read every 2.
		at(60, 500, true), at(58, 500, true), at(56, 550, true), at(54, 550, true), at(52, 550, true), at(50, 600, true),
	}
	var got []string
	for _, r := range getJSON[web.QueueDetail](t, w, "queue?name=q").Rates {
		got = append(got, fmt.Sprint(noon.Sub(r.From), noon.Sub(r.To), r.Published))
	}
	if diff := cmp.Diff([]string{"1m40s 1m20s 1", "1m0s 50s 10", "50s 0s 0"}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"", "q=pay*&sort=ready", "offset=7&limit=2", "name=pay.charge&vhost=%2F", "q=%5C*%ff;", "rule=wait&state=ok"} {
		f.Add(seed)
	}
	handler := shop().handler()
	f.Fuzz(func(t *testing.T, query string) {
		for _, path := range []string{"/", "/queue", "/audit", "/api/v1/queues", "/api/v1/incidents"} {
			request, reply := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
			request.URL.RawQuery = query
			handler.ServeHTTP(reply, request)
			if reply.Code >= http.StatusInternalServerError {
				t.Errorf("%s: %d %s", path, reply.Code, reply.Body)
			}
		}
	})
}
