package receivers_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const routingKey = "PLANTEDroutingkey0123456789abcde"

// pagerDuty stands in for the Events API v2. All its life counts as one minute of the rate limit.
type pagerDuty struct {
	url string

	mu      sync.Mutex
	events  int
	pages   int
	changes int
	// open is the state of each alert that has not resolved, by dedup key.
	open map[string]string
}

func newPagerDuty(t *testing.T) *pagerDuty {
	p := &pagerDuty{open: map[string]string{}}
	p.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events++
		if p.events > 120 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if problem := p.take(w, r); problem != "" {
			http.Error(w, problem, http.StatusBadRequest)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}) + "/v2/enqueue"
	return p
}

func (p *pagerDuty) take(w http.ResponseWriter, r *http.Request) (problem string) {
	var e struct {
		RoutingKey string `json:"routing_key"`
		Action     string `json:"event_action"`
		Key        string `json:"dedup_key"`
		Payload    struct{ Summary, Source, Severity string }
	}
	switch err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 512_000)).Decode(&e); {
	case err != nil:
		return err.Error()
	case e.RoutingKey != routingKey:
		return "Invalid routing key"
	case len(e.Key) > 255 || len(e.Payload.Summary) > 1024:
		return "a field is too long"
	case r.URL.Path == "/v2/change/enqueue" && e.Payload.Summary != "":
		p.changes++
	case e.Key == "":
		return "'dedup_key' is missing"
	case e.Action == "resolve":
		delete(p.open, e.Key)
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

func (p *pagerDuty) expect(t *testing.T, pages int, open ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pages != pages || !slices.Equal(slices.Sorted(maps.Values(p.open)), open) {
		t.Fatalf("got %d pages and %v; want %d and %v", p.pages, p.open, pages, open)
	}
}

func TestAnIncidentPagesOnceAndIsAcknowledgedAndResolved(t *testing.T) {
	p := newPagerDuty(t)
	sender, in := senderFor(t, model.PagerDuty, p.url), rig.Incident("orders", time.Now())
	send(t, sender, notify.Opened, in)
	in.Findings[0].Rule = model.Stalled
	send(t, senderFor(t, model.PagerDuty, p.url), notify.Refreshed, in)
	p.expect(t, 1, "triggered")
	in.Acknowledged = &model.Acknowledgement{By: "oncall"}
	send(t, sender, notify.Refreshed, in)
	p.expect(t, 1, "acknowledged")
	send(t, sender, notify.Resolved, rig.Ended(in, time.Now(), model.Recovered))
	p.expect(t, 1)
}

func TestLongNamesThatDifferAtTheEndPageApart(t *testing.T) {
	p := newPagerDuty(t)
	for _, end := range []string{"a", "b"} {
		in := rig.Incident(strings.Repeat("🔥", 63)+end, time.Now())
		in.Findings[0].Summary = strings.Repeat("🔥", 500_000)
		send(t, senderFor(t, model.PagerDuty, p.url), notify.Opened, in)
	}
	p.expect(t, 2, "triggered", "triggered")
}

func TestAPagerDutyTrialPagesNobody(t *testing.T) {
	p := newPagerDuty(t)
	send(t, senderFor(t, model.PagerDuty, p.url), notify.Trial)
	send(t, senderFor(t, model.PagerDuty, strings.TrimSuffix(p.url, "/v2/enqueue")+"/proxied"), notify.Trial)
	p.expect(t, 0)
	if p.changes != 1 {
		t.Errorf("got %d change events", p.changes)
	}
}

func TestABadRoutingKeyIsForAPersonToFix(t *testing.T) {
	r := model.Receiver{Kind: model.PagerDuty, RoutingKey: "mistyped", URLs: []model.Secret{model.Secret(newPagerDuty(t).url)}}
	_, err := rig.Must(receivers.New(routing, r))(t).Send(t.Context(), postOf(notify.Trial))
	if got := failureOf(t, err); got.Failure != notify.Unreachable || !strings.Contains(got.Reason, "routing_key is not valid") {
		t.Errorf("got %+v", *got)
	}
}

func TestPagerDutysPaceKeepsWithinItsRateLimit(t *testing.T) {
	sender := senderFor(t, model.PagerDuty, newPagerDuty(t).url)
	for range int(time.Minute / sender.Traits().Pace) {
		send(t, sender, notify.Trial)
	}
	if _, err := sender.Send(t.Context(), postOf(notify.Trial)); failureOf(t, err).Failure != notify.Retry {
		t.Errorf("one more: %v", err)
	}
}
