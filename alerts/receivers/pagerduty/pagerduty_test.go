package pagerduty_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/pagerduty"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	routingKey = "routingkey0123456789abcdefghijkl"
	rulesetKey = "R0123456789ABCDEFGHIJKLMNOPQRSTU"
)

// fakeAPI is a fake Events API v2. It allows 120 events in total, which is the real limit for one minute.
type fakeAPI struct {
	url string

	mu      sync.Mutex
	events  int
	pages   int
	changes int
	// open is the state of each alert that has not resolved, by dedup key.
	open map[string]string
	// resolved are the details of the latest resolve event.
	resolved map[string]string
}

func newFakeAPI(t *testing.T) *fakeAPI {
	p := &fakeAPI{open: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events++
		if p.events > 120 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if problem := p.handle(w, r); problem != "" {
			http.Error(w, problem, http.StatusBadRequest)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL + "/v2/enqueue"
	return p
}

func (p *fakeAPI) handle(w http.ResponseWriter, r *http.Request) (problem string) {
	var e struct {
		RoutingKey string `json:"routing_key"`
		Action     string `json:"event_action"`
		Key        string `json:"dedup_key"`
		Payload    struct {
			Summary, Source, Severity string
			Details                   map[string]string `json:"custom_details"`
		}
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 512_000)).Decode(&e)
	switch {
	case err != nil:
		return err.Error()
	case e.RoutingKey != routingKey && (e.RoutingKey != rulesetKey || r.URL.Path == "/v2/change/enqueue"):
		return "Invalid routing key"
	case len(e.Key) > 255 || len(e.Payload.Summary) > 1024:
		return "a field is too long"
	case r.URL.Path == "/v2/change/enqueue" && e.Payload.Summary != "":
		p.changes++
	case e.Key == "":
		return "'dedup_key' is missing"
	case e.Action == "resolve":
		delete(p.open, e.Key)
		p.resolved = e.Payload.Details
	case e.Action == "acknowledge":
		if p.open[e.Key] != "" {
			p.open[e.Key] = "acknowledged"
		}
	case e.Action != "trigger" || e.Payload.Summary == "" || e.Payload.Source == "" ||
		!slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity):
		return "Event object is invalid"
	case p.open[e.Key] == "":
		p.pages++
		p.open[e.Key] = "triggered"
	}
	return ""
}

func (p *fakeAPI) expect(t *testing.T, pages int, open ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pages != pages || !slices.Equal(slices.Sorted(maps.Values(p.open)), open) {
		t.Fatalf("got %d pages and %v; want %d and %v", p.pages, p.open, pages, open)
	}
}

func TestAnIncidentPagesOnceAndIsAcknowledgedAndResolved(t *testing.T) {
	p := newFakeAPI(t)
	sender, in := newSender(t, p.url, routingKey), rig.Incident("orders", time.Now())
	send(t, sender, notify.Opened, in)
	in.Findings[0].Rule = model.Stalled
	send(t, newSender(t, p.url, routingKey), notify.Refreshed, in)
	p.expect(t, 1, "triggered")
	in.Acknowledged = &model.Acknowledgement{By: "oncall"}
	send(t, sender, notify.Refreshed, in)
	p.expect(t, 1, "acknowledged")
	in.MessageCount, in.LossCauses = 492, map[model.LossCause]int64{model.LostByPurge: 492}
	send(t, sender, notify.Resolved, rig.Ended(in, time.Now(), model.Lost))
	p.expect(t, 1)
	rig.Want(t, "ending", p.resolved["ending"]+" "+p.resolved["message_count"]+" "+p.resolved["loss_causes"],
		"lost 492 purged")
}

func TestLongNamesThatDifferAtTheEndPageSeparately(t *testing.T) {
	p := newFakeAPI(t)
	for _, end := range []string{"a", "b"} {
		in := rig.Incident(strings.Repeat("🔥", 63)+end, time.Now())
		in.Findings[0].Summary = strings.Repeat("🔥", 500_000)
		send(t, newSender(t, p.url, routingKey), notify.Opened, in)
	}
	p.expect(t, 2, "triggered", "triggered")
}

func TestAPageIsIdentifiedByItsAlertAndNotByItsReader(t *testing.T) {
	p, long := newFakeAPI(t), strings.Repeat("x", 300)
	sender, in := newSender(t, p.url, routingKey), rig.Incident("orders", time.Now())
	alerts := []notify.Alert{
		{Owner: "a"}, {Owner: "a/b"}, {Owner: "a/b/c"}, {Owner: "a", For: "b"}, {Owner: "a", For: "b/c"},
		{Owner: "a/b", For: "c"}, {Owner: "a", For: long + "1"}, {Owner: "a", For: long + "2"},
	}
	sendAll := func(kind notify.Kind, reader string) {
		for _, alert := range alerts {
			post := postOf(kind, in)
			post.Owner, post.Alerts[0] = reader, alert
			rig.Must(sender.Send(t.Context(), post))(t)
		}
	}
	sendAll(notify.Opened, "a")
	sendAll(notify.Refreshed, "renamed")
	p.expect(t, len(alerts), slices.Repeat([]string{"triggered"}, len(alerts))...)
	rig.Want(t, "the page with the key of the release", p.open["thumper/queue/prod/%2F/orders/a/b"], "triggered")
	sendAll(notify.Resolved, "renamed")
	p.expect(t, len(alerts))
}

func TestTrialPagesNobody(t *testing.T) {
	p := newFakeAPI(t)
	send(t, newSender(t, p.url, routingKey), notify.Trial)
	send(t, newSender(t, strings.TrimSuffix(p.url, "/v2/enqueue")+"/proxied", routingKey), notify.Trial)
	send(t, newSender(t, p.url, rulesetKey), notify.Trial)
	rig.WantText(t, pagerduty.TrialResult(model.Receiver{RoutingKey: rulesetKey}), "not shown")
	rig.WantText(t, pagerduty.TrialResult(model.Receiver{RoutingKey: routingKey}), "recent changes")
	p.expect(t, 0)
	if p.changes != 1 {
		t.Errorf("got %d change events", p.changes)
	}
}

func TestBadRoutingKeyMakesTheReceiverUnreachable(t *testing.T) {
	_, err := newSender(t, newFakeAPI(t).url, "mistyped").Send(t.Context(), postOf(notify.Trial))
	got, ok := errors.AsType[*notify.SendError](err)
	if !ok || got.Failure != notify.Unreachable || !strings.Contains(got.Reason, "routing_key is not valid") {
		t.Errorf("got %#v", err)
	}
}

func TestPaceStaysWithinTheRateLimit(t *testing.T) {
	sender := newSender(t, newFakeAPI(t).url, routingKey)
	for range int(time.Minute / sender.Traits().Pace) {
		send(t, sender, notify.Trial)
	}
	_, err := sender.Send(t.Context(), postOf(notify.Trial))
	if got, ok := errors.AsType[*notify.SendError](err); !ok || got.Failure != notify.Retry {
		t.Errorf("one more: %v", err)
	}
}

// The notifier sends no drills to a receiver that pages.
func TestPagerDutyIsAReceiverThatPages(t *testing.T) {
	if !newSender(t, newFakeAPI(t).url, routingKey).Traits().Pages {
		t.Error("Pages is false")
	}
}

func newSender(t *testing.T, url string, key model.Secret) notify.Sender {
	r := model.Receiver{Kind: model.PagerDuty, RoutingKey: key, URLs: []model.Secret{model.Secret(url)}}
	return rig.Must(pagerduty.New(model.Routing{Links: model.Links{External: "https://thumper.example.com"}}, r))(t)
}

func postOf(kind notify.Kind, incidents ...model.Incident) notify.Post {
	alerts := slices.Repeat([]notify.Alert{{Owner: "payments"}}, len(incidents))
	return notify.Post{Kind: kind, At: time.Now(), Owner: "payments", Incidents: incidents, Alerts: alerts}
}

func send(t *testing.T, sender notify.Sender, kind notify.Kind, incidents ...model.Incident) {
	t.Helper()
	rig.Must(sender.Send(t.Context(), postOf(kind, incidents...)))(t)
}
