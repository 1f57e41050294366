package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestHistoryFilters(t *testing.T) {
	fx, id := apitest.PastShop(t, "pay.refund")
	fx.Conf.Clusters[0].Name = "renamed"
	for query, want := range map[string]string{
		"": "pay.refund former.queue-0", "owner=former": "former.queue-0", "owner=search": "", "q=PAY*und": "pay.refund",
		"cluster=prod&rule=backlog&severity=critical": "pay.refund former.queue-0", "rule=wait": "",
		"since=3h": "pay.refund", "since=90m": "", "until=2030-03-01": "former.queue-0", "before=" + id: "former.queue-0",
		"since=2030-03-01T11:00:00+02:00": "pay.refund", "since=2030-03-01T11:00:00Z": "",
	} {
		var names []string
		for _, in := range apitest.GetJSON[history.Page](t, fx, "history?"+query).Incidents {
			names = append(names, in.Subject.Name)
		}
		rig.Want(t, query, strings.Join(names, " "), want)
	}
	apitest.WantNoText(t, fx.Get(t, "/api/v1/history"), `"events"`, `"chart"`)
	rig.Want(t, "events", len(apitest.GetJSON[history.Timeline](t, fx, "history/"+id).Events), 4)
	// Without its place in the config, search is known only by its contract.
	fx.Conf.Routing.Owners = fx.Conf.Routing.Owners[:1]
	rig.WantText(t, fx.Get(t, "/api/v1/report?owner=search"), `"name":"search.*"`)
	rig.WantText(t, fx.Get(t, "/api/v1/incidents"), `"id":"`+fx.Open[0].ID+`"`)
}

func TestHistoryPagesAreSmallAndMissNothing(t *testing.T) {
	fx := apitest.New()
	fx.AddPast(t, strings.Repeat("q", 250), "search", apitest.Noon.Add(-24*time.Hour), 300)
	for _, limit := range []string{"70", "1000"} {
		var ids []string
		for next := ""; len(ids) == 0 || next != ""; {
			path := "history?limit=" + limit + "&before=" + next
			rig.Want(t, "a reply is under 300 KB", len(fx.Get(t, "/api/v1/"+path)) < 300<<10, true)
			page := apitest.GetJSON[history.Page](t, fx, path)
			for _, in := range page.Incidents {
				ids = append(ids, in.ID)
			}
			next = page.Next
		}
		slices.Reverse(ids)
		rig.Want(t, "newest first", slices.IsSorted(ids), true)
		rig.Want(t, "incidents", [2]int{len(ids), len(slices.Compact(ids))}, [2]int{300, 300})
	}
}

func TestBadQuestionsAboutThePast(t *testing.T) {
	fx, _ := apitest.PastShop(t, "pay.refund")
	for path, want := range map[string]string{
		"report?since=yesterday": "since must be a duration", "report?since=-7d": "since must be a duration",
		"report?until=2030-02-30": "until must be a duration", "report?since=99999999999d": "since must be a duration",
		"report?since=1d&until=2d": "must be before until", "report?since=0s": "must be in the past",
		"report?since=2031-01-01": "since is in the future", "history?until=2030-03-02": "until is in the future",
		"history?since=100y": "more than 20 years ago", "report?until=0001-01-01": "more than 20 years ago",
		"report?owner=paymnets": "unknown owner", "history?cluster=prdo": "unknown cluster",
		"history?rule=bcklog": "unknown rule", "history?before=x": "before must be",
		"incidents?owner=former": "unknown owner",
	} {
		reply := fx.Call("GET", "/api/v1/"+path, "")
		rig.Want(t, path, reply.Code, http.StatusBadRequest)
		rig.WantText(t, reply.Body.String(), want)
	}
	for _, path := range []string{"/api/v1/history/x", "/api/v1/history/" + fx.Open[0].ID, "/incident?id=x"} {
		rig.Want(t, path, fx.Call("GET", path, "").Code, http.StatusNotFound)
	}
}

func TestAReportCoversAWeekByDefault(t *testing.T) {
	fx, _ := apitest.PastShop(t, "pay.refund")
	for query, daysAgo := range map[string]int{"": 7, "until=10d": 17} {
		since := apitest.GetJSON[history.Report](t, fx, "report?"+query).Since
		rig.Want(t, query, since, apitest.Noon.AddDate(0, 0, -daysAgo))
	}
}

func TestAHistoryProblemIsInTheStatusAndOnThePage(t *testing.T) {
	fx := apitest.New()
	fx.Notifier.HistoryProblem = "disk full"
	rig.Want(t, "ok", apitest.GetJSON[wire.Status](t, fx, "status").OK, false)
	rig.WantText(t, fx.Get(t, "/"), "Cannot save the history:</strong> disk full")
}

func FuzzHistoryQuery(f *testing.F) {
	fx, id := apitest.PastShop(f, "pay.refund")
	for _, seed := range []string{"before=" + id + "&limit=1", "since=3h&until=2030-03-01T11:00:00Z", "owner=former&q=*"} {
		f.Add(seed)
	}
	handler := fx.Handler()
	f.Fuzz(func(t *testing.T, query string) {
		for _, path := range []string{"/history", "/report", "/api/v1/report", "/api/v1/history"} {
			request, reply := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
			request.URL.RawQuery = query
			handler.ServeHTTP(reply, request)
			if reply.Code >= http.StatusInternalServerError {
				t.Fatalf("%s: %d %s", path, reply.Code, reply.Body)
			}
			var page history.Page
			_ = json.Unmarshal(reply.Body.Bytes(), &page) // the other replies have no incidents
			for _, in := range page.Incidents {
				if before := request.URL.Query().Get("before"); before != "" && in.ID >= before {
					t.Errorf("%s is on the page before %s", in.ID, before)
				}
			}
		}
	})
}
