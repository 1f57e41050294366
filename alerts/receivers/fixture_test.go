package receivers_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var routing = model.Routing{Links: model.Links{External: "https://thumper.example.com"}}

func senderFor(t *testing.T, kind model.ReceiverKind, urls ...string) notify.Sender {
	r := model.Receiver{Kind: kind, RoutingKey: routingKey}
	for _, url := range urls {
		r.URLs = append(r.URLs, model.Secret(url))
	}
	return rig.Must(receivers.New(routing, r))(t)
}

func postOf(kind notify.Kind, incidents ...model.Incident) notify.Post {
	return notify.Post{Kind: kind, At: time.Now(), Owner: "payments", Incidents: incidents}
}

func send(t *testing.T, sender notify.Sender, kind notify.Kind, incidents ...model.Incident) {
	t.Helper()
	rig.Must(sender.Send(t.Context(), postOf(kind, incidents...)))(t)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func failureOf(t *testing.T, err error) *notify.SendError {
	t.Helper()
	failure, ok := errors.AsType[*notify.SendError](err)
	if !ok {
		t.Fatalf("want a SendError, got %v", err)
	}
	return failure
}
