package web_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var noon = time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)

// world is one cluster whose state a test sets directly, at sizes and in conditions that no broker here could be put in.
type world struct {
	now       time.Time
	config    *config.Config
	report    *model.Report
	incidents []model.Incident
	notifier  model.NotifierStatus
	acks      []string
}

func (w *world) Reports() []*model.Report     { return []*model.Report{w.report} }
func (w *world) Incidents() []model.Incident  { return w.incidents }
func (w *world) Config() *config.Config       { return w.config }
func (w *world) Status() model.NotifierStatus { return w.notifier }

func (w *world) Silence(s model.Silence) (model.Silence, error) {
	s.ID = fmt.Sprint("s", len(w.notifier.Silences)+1)
	w.notifier.Silences = append(w.notifier.Silences, s)
	return s, nil
}

func (w *world) Unsilence(id string) error {
	w.notifier.Silences = slices.DeleteFunc(w.notifier.Silences, func(s model.Silence) bool { return s.ID == id })
	return nil
}

func (w *world) Acknowledge(key, by string) error {
	w.acks = append(w.acks, key+" by "+by)
	return nil
}

func newWorld() *world {
	return &world{
		now: noon, notifier: model.NotifierStatus{Leader: true},
		config: &config.Config{
			Clusters: []model.Cluster{{Name: "prod", Password: "broker-secret"}}, APIToken: "admin-secret",
			Routing: model.Routing{Owners: []model.Owner{
				{Name: "payments", APIToken: "payments-secret"}, {Name: "platform"}, {Name: "search", APIToken: "search-secret"},
			}},
		},
		report: &model.Report{
			Cluster: "prod", At: noon, Tried: true, Up: true, Broker: model.Broker{Version: model.Version{Major: 4, Minor: 2}},
			Sources: []model.SourceStatus{{Source: model.SweepSource, Up: true, LastSuccess: noon, Period: 5 * time.Second}},
			Nodes: []model.Node{{
				Name: "rabbit@one", Running: model.Some(true), MemoryAlarm: model.Some(false), DiskAlarm: model.Some(false),
				MemoryUsed: count(300 << 20), MemoryLimit: count(1 << 30), DiskFree: count(40 << 30), DiskLimit: count(2 << 30),
			}},
		},
	}
}

func count(n int64) model.Count { return model.Some(n) }

// queue adds a healthy work queue of the critical tier.
func (w *world) queue(name, owner string) *model.QueueReport {
	contract := model.TierContract(model.CriticalTier)
	contract.Owner, contract.Source, contract.MaxReady = owner, "thumper.yml:12", count(5000)
	id := model.QueueID{Vhost: "/", Name: name}
	q := &model.QueueReport{
		Profile: &model.Profile{
			Declaration: model.Declaration{ID: id, Type: model.Quorum, Durable: true, Arguments: &model.Settings{}},
			Role:        model.WorkRole, Contract: &contract, HasContract: true, Resolved: true, Effective: &model.Settings{},
			Subject: model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: name},
		},
		Stats: model.QueueStats{Ready: count(3), Unacked: count(1), Consumers: count(2), Members: 3, Online: 3},
		Wait:  model.Some(time.Second),
	}
	at, _ := slices.BinarySearchFunc(w.report.Queues, id, func(q *model.QueueReport, id model.QueueID) int { return q.Profile.ID.Compare(id) })
	w.report.Queues = slices.Insert(w.report.Queues, at, q)
	return q
}

// deadLetters gives a work queue a dead-letter queue that the broker fills.
func (w *world) deadLetters(q *model.QueueReport, name string) *model.QueueReport {
	dlq := w.queue(name, q.Profile.Contract.Owner)
	dlq.Profile.Role, dlq.Profile.Subject, dlq.Profile.SourceQueues = model.DeadLetterRole, q.Profile.Subject, []model.QueueID{q.Profile.ID}
	q.Profile.DeadLetterQueues = []model.QueueID{dlq.Profile.ID}
	q.Profile.DeadLetterRoute = model.Route{Reach: model.ReachAlways, Hops: []model.Hop{
		{Name: "dlx", Type: "direct"}, {Depth: 1, Name: name, IsQueue: true, Via: "failed"},
	}}
	return dlq
}

func finding(q *model.QueueReport, rule model.Rule) model.Finding {
	f, name := q.Profile.Finding(rule), q.Profile.ID.Name
	f.Summary, f.Cause, f.Fix = "it breaches "+rule.String(), "Its consumers are slow.", "Look at the consumers of "+name+"."
	f.Command, f.Trend = "thumper dlq inspect "+display.ShellQuote(name), []float32{1, 2, 4, 3, 8, 9}
	return f
}

// fire opens an incident.
func (w *world) fire(q *model.QueueReport, rule model.Rule) *model.Incident {
	t := model.TrackedFinding{Finding: finding(q, rule), State: model.Firing, Since: noon.Add(-5 * time.Minute)}
	w.report.Findings = append(w.report.Findings, t)
	w.incidents = append(w.incidents, model.Incident{
		Subject: t.Subject, Severity: t.Severity, Owners: []string{t.Owner}, Findings: []model.TrackedFinding{t}, Since: t.Since, Opened: t.Since,
	})
	return &w.incidents[len(w.incidents)-1]
}

func (w *world) audit(q *model.QueueReport, rule model.Rule) {
	f := finding(q, rule)
	f.Audit = true
	w.report.Audit = append(w.report.Audit, &f)
}

// blind makes the sweep fail, two minutes after the last that succeeded.
func (w *world) blind() {
	w.now = noon.Add(2 * time.Minute)
	w.report.At, w.report.Up, w.report.Sources[0].Up = w.now, false, false
	w.report.Sources[0].Problem = &model.Problem{Reason: "connection refused", Fix: "Check that the broker runs."}
}

// history gives a queue ten minutes of 20 messages a second, with counters that wrap on the way.
func history(q *model.QueueReport) {
	for second := uint32(0); second <= 600; second += 5 + (600-second)/100*5 {
		counter := math.MaxUint32 - 5000 + 20*second
		q.History = append(q.History, model.Sample{
			At: noon.Add(time.Duration(int(second)-600) * time.Second).UnixMilli(), Ready: second * second / 60, Unacked: 10, Wait: float32(second) / 8,
			Published: counter, Delivered: counter, Completed: counter, Counted: true,
		})
	}
}

func (w *world) handler() http.Handler {
	return web.New(web.Options{Source: w, Desk: w, Now: func() time.Time { return w.now }})
}

// call makes a request. Headers are given as name, value.
func (w *world) call(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	w.handler().ServeHTTP(reply, request)
	return reply
}

func (w *world) get(t testing.TB, path string) string {
	t.Helper()
	reply := w.call("GET", path, "")
	if reply.Code != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, reply.Code, reply.Body)
	}
	return reply.Body.String()
}

func getJSON[T any](t testing.TB, w *world, path string) (reply T) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(w.get(t, "/api/v1/"+path)), &reply))
	return reply
}

func (w *world) serve(t testing.TB) string {
	server := httptest.NewServer(w.handler())
	t.Cleanup(server.Close)
	return server.URL
}

func queuePath(name string) string {
	return display.QueuePath("prod", model.QueueID{Vhost: "/", Name: name})
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.6000s", part, text)
		}
	}
}

func wantNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q shows in: %q", part, text[max(at-80, 0):min(at+120, len(text))])
		}
	}
}

// addresses are every page and every call that reads.
func addresses(queue string) (all []string) {
	for _, page := range []string{"", "incidents", queuePath(queue), "nodes", "audit", "silences", "notifications", "sources"} {
		all = append(all, "/"+page)
	}
	for _, call := range []string{"status", "incidents", "findings", "queues", queuePath(queue), "nodes", "audit", "sources", "receivers", "notifications", "silences"} {
		all = append(all, "/api/v1/"+call)
	}
	return all
}
