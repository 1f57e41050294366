// Package apitest serves the API and the pages from Reports that a test builds by hand.
package apitest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/internal/ui"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

// Noon is the time at which a Fixture starts.
var Noon = time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)

// Fixture is one cluster whose state a test sets directly,
// including sizes and conditions that are hard to produce on a broker.
type Fixture struct {
	Now      time.Time
	Conf     *config.Config
	Report   *model.Report
	Open     []model.Incident
	Notifier model.NotifierStatus
	Acks     []string
	// History is a real one, in memory.
	History *history.Recorder

	signedOut []string
}

// These methods implement api.Monitor and api.Notifier.

func (fx *Fixture) Reports() []*model.Report     { return []*model.Report{fx.Report} }
func (fx *Fixture) Incidents() []model.Incident  { return fx.Open }
func (fx *Fixture) Config() *config.Config       { return fx.Conf }
func (fx *Fixture) Status() model.NotifierStatus { return fx.Notifier }

func (fx *Fixture) Silence(s model.Silence) (model.Silence, error) {
	s.ID = fmt.Sprint("s", len(fx.Notifier.Silences)+1)
	fx.Notifier.Silences = append(fx.Notifier.Silences, s)
	return s, nil
}

func (fx *Fixture) SignOut(s model.Session)        { fx.signedOut = append(fx.signedOut, s.ID) }
func (fx *Fixture) SignedOut(s model.Session) bool { return slices.Contains(fx.signedOut, s.ID) }

func (fx *Fixture) Unsilence(id string) error {
	fx.Notifier.Silences = slices.DeleteFunc(fx.Notifier.Silences, func(s model.Silence) bool { return s.ID == id })
	return nil
}

func (fx *Fixture) Acknowledge(key, owner, by, reason string) error {
	fx.Acks = append(fx.Acks, key+" for "+cmp.Or(owner, "all")+" by "+by)
	for i := range fx.Open {
		in := &fx.Open[i]
		for _, name := range in.Owners {
			if in.Subject.Key() == key && name == cmp.Or(owner, name) {
				if in.Acknowledgements == nil {
					in.Acknowledgements = map[string]model.Acknowledgement{}
				}
				in.Acknowledgements[name] = model.Acknowledgement{By: by, At: fx.Now, Reason: reason}
			}
		}
	}
	return nil
}

// New returns a healthy cluster with no queues.
func New() *Fixture {
	return &Fixture{
		History: historytest.New(Noon),
		Now:     Noon, Notifier: model.NotifierStatus{Leader: true},
		Conf: &config.Config{
			Clusters: []model.Cluster{{Name: "prod", Password: "broker-secret"}}, APIToken: "admin-secret",
			Routing: model.Routing{Owners: []model.Owner{
				{Name: "payments", APIToken: "payments-secret"}, {Name: "platform"}, {Name: "search", APIToken: "search-secret"},
			}},
		},
		Report: &model.Report{
			Cluster: "prod", At: Noon, Tried: true, Up: true, Broker: model.Broker{Version: model.Version{Major: 4, Minor: 2}},
			Sources: []model.SourceStatus{{Source: model.SweepSource, Up: true, LastSuccess: Noon, Period: 5 * time.Second}},
			Nodes: []model.Node{{
				Name: "rabbit@one", Running: model.Some(true), MemoryAlarm: model.Some(false), DiskAlarm: model.Some(false),
				MemoryUsed: count(300 << 20), MemoryLimit: count(1 << 30), DiskFree: count(40 << 30), DiskLimit: count(2 << 30),
			}},
		},
	}
}

func count(n int64) model.Count { return model.Some(n) }

// AddQueue adds a healthy work queue of the critical tier.
func (fx *Fixture) AddQueue(name, owner string) *model.QueueReport {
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
	byID := func(q *model.QueueReport, id model.QueueID) int { return q.Profile.ID.Compare(id) }
	at, _ := slices.BinarySearchFunc(fx.Report.Queues, id, byID)
	fx.Report.Queues = slices.Insert(fx.Report.Queues, at, q)
	return q
}

// AddDLQ gives a work queue a dead-letter queue that the broker fills.
func (fx *Fixture) AddDLQ(q *model.QueueReport, name string) *model.QueueReport {
	dlq := fx.AddQueue(name, q.Profile.Contract.Owner)
	dlq.Profile.Role, dlq.Profile.Subject = model.DeadLetterRole, q.Profile.Subject
	dlq.Profile.SourceQueues = []model.QueueID{q.Profile.ID}
	q.Profile.DeadLetterQueues = []model.QueueID{dlq.Profile.ID}
	q.Profile.DeadLetterRoute = model.Route{Reach: model.ReachAlways, Hops: []model.Hop{
		{Name: "dlx", Type: "direct"}, {Depth: 1, Name: name, IsQueue: true, Via: "failed"},
	}}
	return dlq
}

func finding(q *model.QueueReport, rule model.Rule) model.Finding {
	f, name := q.Profile.Finding(rule), q.Profile.ID.Name
	f.Summary, f.Cause = "it breaches "+rule.String(), "Its consumers are slow."
	f.Fix = "Look at the consumers of " + name + "."
	f.Command, f.Trend = "thumper dlq inspect "+display.ShellQuote(name), []float32{1, 2, 4, 3, 8, 9}
	return f
}

// Fire opens an incident.
func (fx *Fixture) Fire(q *model.QueueReport, rule model.Rule) *model.Incident {
	t := model.TrackedFinding{Finding: finding(q, rule), State: model.Firing, Since: Noon.Add(-5 * time.Minute)}
	fx.Report.Findings = append(fx.Report.Findings, t)
	fx.Open = append(fx.Open, model.Incident{
		Subject: t.Subject, Severity: t.Severity, Owners: []string{t.Owner}, Findings: []model.TrackedFinding{t},
		ID: model.NewIncidentID(t.Subject, t.Since), Since: t.Since, Opened: t.Since,
	})
	return &fx.Open[len(fx.Open)-1]
}

// AddEndings opens an incident in which one finding fires, and one has ended in each way.
func (fx *Fixture) AddEndings(q *model.QueueReport) {
	incident := fx.Fire(q, model.NoConsumers)
	for rule, outcome := range map[model.Rule]model.Outcome{
		model.Wait:        {Ending: model.Recovered},
		model.Unacked:     {Ending: model.Unwatched},
		model.DeadLetters: {Ending: model.Discarded, MessageCount: 340},
		model.RetryStorm:  {Ending: model.Replayed, MessageCount: 12},
		model.Backlog:     {Ending: model.Lost, MessageCount: 492, LossCauses: map[model.LossCause]int64{"purged": 492}},
	} {
		ended := model.TrackedFinding{Finding: finding(q, rule), State: model.Firing, Ended: Noon, Outcome: outcome}
		incident.Findings = append(incident.Findings, ended)
	}
}

// AddAudit adds an audit finding.
func (fx *Fixture) AddAudit(q *model.QueueReport, rule model.Rule) {
	f := finding(q, rule)
	f.Audit = true
	fx.Report.Audit = append(fx.Report.Audit, &f)
}

// AddLoss gives a queue an account, and adds a loss to it. Add the oldest first.
func AddLoss(q *model.QueueReport, cause model.LossCause, count int64, ago time.Duration) {
	if q.Account.Losses == nil {
		q.Stats.Counters = model.Some(model.Counters{Published: count})
		q.Account.Since = Noon.Add(-ago - time.Hour).UnixMilli()
		q.Account.Losses = &model.Losses{Totals: map[model.LossCause]int64{}}
	}
	losses, at := q.Account.Losses, Noon.Add(-ago)
	losses.Totals[cause] += count
	losses.Recent = append(losses.Recent, model.Loss{Cause: cause, Count: count, From: at, To: at, Proven: at})
}

// FailSweep makes the sweep fail, two minutes after the last that succeeded.
func (fx *Fixture) FailSweep() {
	fx.Now = Noon.Add(2 * time.Minute)
	fx.Report.At, fx.Report.Up, fx.Report.Sources[0].Up = fx.Now, false, false
	fx.Report.Sources[0].Problem = &model.Problem{Reason: "connection refused", Fix: "Check that the broker runs."}
}

// AddHistory gives a queue ten minutes of 20 messages a second, with counters that wrap around.
func AddHistory(q *model.QueueReport) {
	for second := uint32(0); second <= 600; second += 5 + (600-second)/100*5 {
		counter := math.MaxUint32 - 5000 + 20*second
		q.History = append(q.History, model.Sample{
			At:    Noon.Add(time.Duration(int(second)-600) * time.Second).UnixMilli(),
			Ready: second * second / 60, Unacked: 10, Wait: float32(second) / 8,
			Published: counter, Delivered: counter, Completed: counter, Counted: true,
		})
	}
}

// Handler serves the API and the pages.
func (fx *Fixture) Handler() http.Handler {
	server := &api.Server{Monitor: fx, Notifier: fx, History: fx.History, Now: func() time.Time { return fx.Now }}
	server.Jobs = jobs.New(jobs.Options{Monitor: fx, History: fx.History})
	mux := http.NewServeMux()
	mux.Handle("/api/", server.Handler())
	mux.Handle("/", ui.Handler(server))
	return mux
}

// Call makes a request. Headers are given as name, value.
func (fx *Fixture) Call(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	fx.Handler().ServeHTTP(reply, request)
	return reply
}

// Get returns the body of a request that must succeed.
func (fx *Fixture) Get(t testing.TB, path string) string {
	t.Helper()
	reply := fx.Call("GET", path, "")
	if reply.Code != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, reply.Code, reply.Body)
	}
	return reply.Body.String()
}

// GetJSON decodes the reply to an API call.
func GetJSON[T any](t testing.TB, fx *Fixture, path string) (reply T) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(fx.Get(t, "/api/v1/"+path)), &reply))
	return reply
}

// Serve starts a server for the test, and returns its URL.
func (fx *Fixture) Serve(t testing.TB) string {
	server := httptest.NewServer(fx.Handler())
	t.Cleanup(server.Close)
	return server.URL
}

// QueuePath is the relative URL of a queue's page.
func QueuePath(name string) string {
	return display.QueuePath("prod", model.QueueID{Vhost: "/", Name: name})
}

// WantNoText fails the test if the text contains one of the parts.
func WantNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q shows in: %q", part, text[max(at-80, 0):min(at+120, len(text))])
		}
	}
}

// ReadURLs returns the URL of every page and of every call that reads.
func ReadURLs(queue string) []string {
	all := []string{"/", "/api/v1/status", "/api/v1/findings", "/api/v1/queues", "/api/v1/receivers"}
	both := []string{
		"incidents", QueuePath(queue), "nodes", "audit", "silences", "notifications", "sources", "history", "report",
	}
	for _, path := range both {
		all = append(all, "/"+path, "/api/v1/"+path)
	}
	return all
}

// Shop has five queues, two incidents and an audit finding.
func Shop() *Fixture {
	fx := New()
	charge := fx.AddQueue("pay.charge", "payments")
	charge.Stats.Ready = count(9000)
	AddHistory(charge)
	fx.AddDLQ(charge, "pay.charge.dlq")
	fx.Fire(charge, model.Backlog)
	index := fx.AddQueue("Search.Index", "search")
	index.Profile.Contract.Severity, index.Wait = model.Warning, model.Some(time.Hour)
	fx.Fire(index, model.Wait)
	stray := fx.AddQueue("stray", "platform")
	stray.Profile.HasContract, stray.Profile.Contract.Tier = false, model.StandardTier
	fx.AddAudit(stray, model.Unowned)
	fx.AddQueue("pay.new", "payments").Stats = model.QueueStats{}
	return fx
}

// FoldedShop is a Shop in which the incident of payments is a symptom of platform's incident on the queue "stray".
func FoldedShop() *Fixture {
	fx := Shop()
	cause := fx.Fire(fx.Report.Queue(model.QueueID{Vhost: "/", Name: "stray"}), model.QueueDown)
	cause.Symptoms, fx.Open[0].FoldedInto = []model.Subject{fx.Open[0].Subject}, new(cause.Subject)
	return fx
}

// AwkwardName has characters that are special in HTML, in URLs and in terminals.
const AwkwardName = "<script>alert(1)</script>\"'&a#b?c/../\u202e\x1b[2J\nOK"

// AwkwardShop is a Shop with AwkwardName in every place that shows users' text.
func AwkwardShop() *Fixture {
	fx := Shop()
	q := fx.AddQueue(AwkwardName, "payments")
	q.Profile.Contract.Runbook = "javascript:alert(1)"
	dlq := fx.AddDLQ(q, AwkwardName+".dlq")
	fx.Fire(q, model.Stalled).Acknowledged = &model.Acknowledgement{By: AwkwardName, At: Noon}
	fx.AddAudit(q, model.AutoAck)
	AddLoss(q, model.LostByOverflow, 3, time.Minute)
	AddLoss(dlq, model.LostByExpiry, 2, time.Minute)
	q.Account.Losses.Recent[0].FullDLQ = dlq.Profile.ID.Name
	fx.Report.Nodes[0].Name, fx.Report.Unseen = AwkwardName, []model.Problem{{Reason: AwkwardName}}
	deaths := model.Deaths{Source: AwkwardName, Count: 7, MessageIDs: []string{"id-secret"}}
	fx.Report.Taps = []model.TapReport{{Queue: dlq.Profile.ID, Totals: []model.Deaths{deaths}}}
	fx.Notifier.Silences = []model.Silence{{
		ID: "s1", Selector: model.Selector{Queues: model.Globs{AwkwardName}},
		Reason: AwkwardName, By: AwkwardName, Ends: Noon.Add(time.Hour),
	}}
	fx.History.AddNotification(model.Notification{At: Noon, Owner: "payments", Text: AwkwardName})
	fx.Notifier.Receivers = []model.ReceiverStatus{{Owner: "payments", Kind: model.SlackChannel, Problem: AwkwardName}}
	return fx
}
