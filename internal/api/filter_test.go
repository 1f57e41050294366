package api_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestInvalidRequestSaysWhatIsWrong(t *testing.T) {
	fx := apitest.Shop()
	for _, c := range []struct {
		method, path string
		status       int
		message      string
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
		reply := fx.Call(c.method, "/api/v1/"+c.path, "")
		if reply.Code != c.status {
			t.Errorf("%.50s: got %d, want %d", c.path, reply.Code, c.status)
		}
		rig.WantText(t, reply.Body.String(), `{"error":`, c.message)
	}
}

func FuzzQuery(f *testing.F) {
	seeds := []string{
		"", "q=pay*&sort=ready", "offset=7&limit=2", "name=pay.charge&vhost=%2F", "q=%5C*%ff;", "rule=wait&state=ok",
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	handler := apitest.Shop().Handler()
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
