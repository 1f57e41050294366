package receivers_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/internal/rig"
	"github.com/thumper/thumper/model"
)

var routing = model.Routing{Links: model.Links{External: "https://thumper.example.com"}}

func senderFor(t *testing.T, kind model.ReceiverKind, urls ...string) alerts.Sender {
	r := model.Receiver{Kind: kind, RoutingKey: routingKey}
	for _, url := range urls {
		r.URLs = append(r.URLs, model.Secret(url))
	}
	return rig.Must(receivers.New(routing, r))(t)
}

func postOf(kind alerts.Kind, incidents ...model.Incident) alerts.Post {
	return alerts.Post{Kind: kind, At: time.Now(), Owner: "payments", Incidents: incidents}
}

func send(t *testing.T, sender alerts.Sender, kind alerts.Kind, incidents ...model.Incident) {
	t.Helper()
	rig.Must(sender.Send(t.Context(), postOf(kind, incidents...)))(t)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func failureOf(t *testing.T, err error) *alerts.SendError {
	t.Helper()
	failure, ok := errors.AsType[*alerts.SendError](err)
	if !ok {
		t.Fatalf("want a SendError, got %v", err)
	}
	return failure
}
