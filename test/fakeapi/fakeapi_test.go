package fakeapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/thumper/thumper/test/fakeapi"
)

func get(api *fakeapi.API, w http.ResponseWriter, path string) {
	request := httptest.NewRequest(http.MethodGet, "/api/"+path, nil)
	request.SetBasicAuth(fakeapi.Username, fakeapi.Password)
	api.ServeHTTP(w, request)
}

func TestOnlyRequestedColumnsAreSentAndRequestsAreCounted(t *testing.T) {
	api, reply := fakeapi.New(2), httptest.NewRecorder()
	api.SetReady("team00.service-00000.dlq", 7)
	get(api, reply, "queues?columns=name,messages_ready,message_stats.redeliver")
	want := `[{"message_stats":{"redeliver":0},"messages_ready":0,"name":"team00.service-00000"},` +
		`{"messages_ready":7,"name":"team00.service-00000.dlq"}]`
	if got := reply.Body.String(); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if api.Requests("queues") != 1 || api.Requests("*") != 1 || api.Requests("nodes") != 0 {
		t.Error("the request was not counted once, under its path")
	}
}

type discard struct{ *httptest.ResponseRecorder }

func (discard) Write(p []byte) (int, error) { return io.Discard.Write(p) }

func BenchmarkServe100000Queues(b *testing.B) {
	api := fakeapi.New(100_000)
	for b.Loop() {
		get(api, discard{httptest.NewRecorder()}, "queues")
	}
}
