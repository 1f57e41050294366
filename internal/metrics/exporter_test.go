package metrics_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
	"github.com/thumper/thumper/test/rig"
)

type source struct {
	reports []*model.Report
	config  config.Config
}

func (s *source) Reports() []*model.Report { return s.reports }
func (s *source) Config() *config.Config   { return &s.config }
func (s *source) Reloads() model.Reloads   { return model.Reloads{LastSuccess: time.Unix(1900000000, 0)} }

func (s *source) exporter() *metrics.Exporter {
	return metrics.New(s, func() model.NotifierStatus {
		receiver := model.ReceiverStatus{Owner: "payments", Kind: model.SlackChannel, Sent: 3}
		return model.NotifierStatus{Leader: true, Receivers: []model.ReceiverStatus{receiver}}
	}, "1.2.3")
}

func get(e *metrics.Exporter, encoding string) *bytes.Buffer {
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", encoding)
	e.ServeHTTP(response, request)
	return response.Body
}

func scrape(t *testing.T, e *metrics.Exporter) rig.Metrics {
	t.Helper()
	return rig.Must(rig.ParseMetrics(get(e, "").String()))(t)
}

func queue(cluster, name string, tier model.Tier, role model.Role) *model.QueueReport {
	contract := model.TierContract(tier)
	contract.Owner = "payments"
	n := model.Some[int64]
	counters := model.Counters{Published: 20, Delivered: 17, Acked: 10, Redelivered: 1}
	return &model.QueueReport{
		Profile: &model.Profile{
			Declaration: model.Declaration{ID: model.QueueID{Vhost: "/", Name: name}, Type: model.Quorum},
			Role:        role, Contract: &contract, HasContract: tier != model.StandardTier, Effective: &model.Settings{},
			Subject: model.Subject{Kind: model.QueueSubject, Cluster: cluster, Vhost: "/", Name: name},
		},
		Stats: model.QueueStats{Ready: n(4), Unacked: n(3), Consumers: n(1), Counters: model.Some(counters)},
		Wait:  model.Some(42 * time.Second), Account: model.Account{Since: 1, Completed: 10},
	}
}

func report(cluster string) *model.Report {
	orders := queue(cluster, "orders", model.CriticalTier, model.WorkRole)
	dlq := queue(cluster, "orders.dlq", model.BestEffortTier, model.DeadLetterRole)
	fresh := queue(cluster, "just \"declared\"\n\\", model.StandardTier, model.WorkRole)
	fresh.Stats, fresh.Wait = model.QueueStats{}, model.Maybe[time.Duration]{}
	orders.Stats.Counters.Value.AutoAcked, orders.Account.DeadLettered = 2, 14
	orders.Account.Losses = &model.Losses{Totals: map[model.LossCause]int64{model.LostByExpiry: 5}, Unexplained: 1}
	dlq.Account.Losses = &model.Losses{Discarded: 7}
	unowned, backlog := fresh.Profile.Finding(model.Unowned), orders.Profile.Finding(model.Backlog)
	unowned.Audit = true
	sameLabels := backlog
	sameLabels.Part = "not a label"
	deaths := []model.Deaths{{Source: "orders\xff", Reason: "rejected", Count: 14}}
	r := &model.Report{
		Cluster: cluster, Up: true, Sweeps: 7, Broker: model.Broker{Version: model.Version{Major: 4, Minor: 2, Patch: 5}},
		Sources:  []model.SourceStatus{{Source: model.SweepSource, Up: true, Period: 5 * time.Second}},
		Queues:   []*model.QueueReport{fresh, orders, dlq},
		Nodes:    []model.Node{{Name: "rabbit@a", Running: model.Some(true), MemoryAlarm: model.Some(true)}},
		Taps:     []model.TapReport{{Queue: dlq.Profile.ID, Totals: deaths}},
		Findings: []model.TrackedFinding{{Finding: backlog, State: model.Firing}, {Finding: sameLabels, State: model.Firing}},
		Audit:    []*model.Finding{&unowned},
	}
	r.Unknown[model.Wait] = 1
	id := model.ContractID{Owner: "payments", Name: `orders*, "a"`}
	r.Contracts = []model.ContractState{{ContractID: id, Kept: 2, Broken: 1}}
	return r
}

// withoutRuntime leaves out the runtime's series, which differ from scrape to scrape.
func withoutRuntime(text string) string {
	return regexp.MustCompile(`(?m)^(# \w+ )?(go_|process_|thumper_build_info).*\n`).ReplaceAllString(text, "")
}

func TestExposition(t *testing.T) {
	s := &source{reports: []*model.Report{report("prod")}}
	rig.Golden(t, "testdata/metrics.txt", withoutRuntime(get(s.exporter(), "").String()))
}

func TestContractsOfAStuckLoopAreUnjudged(t *testing.T) {
	r := report("prod")
	s := &source{reports: []*model.Report{r}}
	e := s.exporter()
	rig.WantText(t, get(e, "").String(), `state="kept"} 2`)
	stuck := *r
	stuck.Tried, stuck.At = true, time.Now().Add(-time.Hour)
	s.reports = []*model.Report{&stuck}
	rig.WantText(t, get(e, "").String(), `state="kept"} 0`, `state="broken"} 0`, `state="unjudged"} 3`)
}

func TestFindingThatIsNotSentHasALabelAndARateIsNoLimitOnTheDepth(t *testing.T) {
	r := report("prod")
	dlq := r.Queues[2].Profile
	dlq.Contract.MaxDeadLetters = model.DeadLetterLimit{Count: model.Some[int64](10), Per: time.Hour}
	dlq.Contract.NotifyOff = true
	r.Findings = append(r.Findings, model.TrackedFinding{Finding: dlq.Finding(model.DeadLetters), State: model.Firing})
	text := get((&source{reports: []*model.Report{r}}).exporter(), "").String()
	rig.WantText(t, text,
		`rule="dead-letters",owner="payments",severity="warning",state="firing",audit="false",notify="false"} 1`,
		`rule="backlog",owner="payments",severity="critical",state="firing",audit="false"} 1`)
	rig.Want(t, "a limit on the depth", strings.Contains(text, "thumper_dlq_max_messages{"), false)
}

func TestCompressedScrapeIsOneGzipMemberWithTheSameText(t *testing.T) {
	s := &source{reports: []*model.Report{report("a"), report("b"), {Cluster: "down"}}}
	for i := range 3000 {
		q := queue("b", fmt.Sprint("queue-", i), model.StandardTier, model.WorkRole)
		s.reports[1].Queues = append(s.reports[1].Queues, q)
	}
	e := s.exporter()
	reader := rig.Must(gzip.NewReader(get(e, "gzip")))(t)
	reader.Multistream(false)
	text := string(rig.Must(io.ReadAll(reader))(t))
	if withoutRuntime(text) != withoutRuntime(get(e, "").String()) {
		t.Error("the two encodings differ")
	}
	if got := len(rig.Must(rig.ParseMetrics(text))(t).Select("thumper_queue_info")); got != 3006 {
		t.Errorf("there are %d queues", got)
	}
}

func TestSeriesOfThousandsOfQueuesStayTogetherAndInOrder(t *testing.T) {
	const line = `thumper_queue_messages_ready{cluster="prod",vhost="/",queue=%q} %d` + "\n"
	r := largeReport("prod", 2500)
	var want strings.Builder
	for _, q := range r.Queues {
		fmt.Fprintf(&want, line, q.Profile.ID.Name, q.Stats.Ready.Value)
	}
	// The reader checks the length and the checksum.
	reader := rig.Must(gzip.NewReader(get((&source{reports: []*model.Report{r}}).exporter(), "gzip")))(t)
	text := string(rig.Must(io.ReadAll(reader))(t))
	if !strings.Contains(text, want.String()) {
		t.Error("the series of ready messages are not all there, together and in order")
	}
	if got := strings.Count(text, "\nthumper_finding{"); got != len(r.Audit) {
		t.Errorf("got %d findings, want %d", got, len(r.Audit))
	}
}

func TestAScrapeAfterAChangeIsTheSameAsAFirstScrape(t *testing.T) {
	s := &source{reports: []*model.Report{largeReport("prod", 1000)}}
	reused := s.exporter()
	queueSeries := func(e *metrics.Exporter) string {
		_, series, _ := strings.Cut(get(e, "").String(), "# HELP thumper_queue_info")
		return series[:strings.LastIndex(series, "# HELP thumper_queue_max_length")]
	}
	for name, change := range map[string]func([]*model.QueueReport) []*model.QueueReport{
		"a number": func(queues []*model.QueueReport) []*model.QueueReport {
			queues[300] = new(*queues[300])
			queues[300].Stats.Ready.Value++
			return queues
		},
		"a role": func(queues []*model.QueueReport) []*model.QueueReport {
			queues[600] = &model.QueueReport{Profile: new(*queues[600].Profile), Stats: queues[600].Stats}
			queues[600].Profile.Role = model.RetryRole
			return queues
		},
		"a deletion": func(queues []*model.QueueReport) []*model.QueueReport { return slices.Delete(queues, 700, 701) },
	} {
		before := queueSeries(reused)
		s.reports[0] = new(*s.reports[0])
		s.reports[0].Queues = change(slices.Clone(s.reports[0].Queues))
		if after := queueSeries(reused); after == before || after != queueSeries(s.exporter()) {
			t.Errorf("the series do not show %s", name)
		}
	}
}

func TestConcurrentScrapesAreEachComplete(t *testing.T) {
	e := (&source{reports: []*model.Report{largeReport("prod", 1000)}}).exporter()
	var bodies [8]*bytes.Buffer
	var scrapes sync.WaitGroup
	for i := range bodies {
		scrapes.Go(func() { bodies[i] = get(e, "gzip") })
	}
	scrapes.Wait()
	want := withoutRuntime(get(e, "").String())
	for _, body := range bodies {
		text := rig.Must(io.ReadAll(rig.Must(gzip.NewReader(body))(t)))(t)
		if withoutRuntime(string(text)) != want {
			t.Error("a scrape differs from the plain text")
		}
	}
}

func TestClusterThatCannotBeSeenHasNoQueueSeriesUntilItIsBack(t *testing.T) {
	s := &source{reports: []*model.Report{report("prod")}}
	e := s.exporter()
	for _, up := range []bool{true, false, true} {
		next := *s.reports[0]
		next.Up, s.reports[0] = up, &next
		m := scrape(t, e)
		shown := len(m.Select("thumper_queue_messages_ready")) > 0
		if shown != up || m.Is(1, "thumper_up") != up || !m.Firing("backlog") {
			t.Errorf("with up %v, queues are shown: %v", up, shown)
		}
	}
}

func TestClusterWhoseLoopIsStuckIsNotUp(t *testing.T) {
	for age, up := range map[time.Duration]bool{0: true, time.Hour: false} {
		r := report("prod")
		r.Tried, r.At = true, time.Now().Add(-age)
		m := scrape(t, (&source{reports: []*model.Report{r}}).exporter())
		if m.Is(1, "thumper_up") != up || m.Is(1, "thumper_owner_unjudged_queues") != up {
			t.Errorf("with a Report that is %s old, up is %v", age, m.Select("thumper_up"))
		}
	}
}

func TestUnjudgedQueuesAreCountedByOwner(t *testing.T) {
	r := report("prod")
	r.Queues[1].Unknown, r.Queues[2].Unknown = model.Rules(model.Stalled), model.Rules(model.NoConfirms)
	r.Queues[2].Profile.Contract.Owner = "search"
	m := scrape(t, (&source{reports: []*model.Report{r}}).exporter())
	const name = "thumper_owner_unjudged_queues"
	if !m.Is(2, name, "owner", "payments") || !m.Is(0, name, "owner", "search") {
		t.Errorf("got %v", m.Select(name))
	}
}

func TestOneOwnersUnjudgedQueuesLeaveTheClusterVisible(t *testing.T) {
	for _, c := range []struct {
		kind    model.SubjectKind
		part    window.GapCause
		visible bool
	}{
		{model.ClusterSubject, window.UncountedConsumers, true},
		{model.AppSubject, "", true},
		{model.ClusterSubject, window.StatisticsOff, false},
		{model.ClusterSubject, "topology", false},
		{model.VhostSubject, "", false},
	} {
		r := report("prod")
		blind := model.Finding{Rule: model.Blind, Subject: model.Subject{Kind: c.kind}, Part: string(c.part)}
		r.Findings = []model.TrackedFinding{{Finding: blind, State: model.Pending}}
		if m := scrape(t, (&source{reports: []*model.Report{r}}).exporter()); m.Is(1, "thumper_visible") != c.visible {
			t.Errorf("%+v: got %v", c, m.Select("thumper_visible"))
		}
	}
}

func TestLimitKeepsTheStrictestQueuesAndAnyWithAFinding(t *testing.T) {
	for want, series := range map[string]config.Series{
		"orders orders.dlq breached": {ContractedOnly: true},
		"orders breached":            {MaxQueues: model.Some[int64](1)},
	} {
		r, breached := report("prod"), queue("prod", "breached", model.StandardTier, model.WorkRole)
		r.Queues = append(r.Queues, breached)
		r.Findings = []model.TrackedFinding{{Finding: breached.Profile.Finding(model.Wait), State: model.Pending}}
		m := scrape(t, (&source{reports: []*model.Report{r}, config: config.Config{Series: series}}).exporter())
		for name := range strings.FieldsSeq(want) {
			if !m.Is(1, "thumper_queue_info", "queue", name) {
				t.Errorf("%+v leaves out %s", series, name)
			}
		}
		exported := m.Select("thumper_queue_info")
		if len(exported) != len(strings.Fields(want)) || !m.Is(4, "thumper_owner_queues") || !m.Firing("unowned") {
			t.Errorf("%+v exports %v", series, exported)
		}
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	const marker = "<!-- The table is generated: make generate -->\n"
	path := rig.Root() + "/docs/metrics.md"
	page, _, _ := strings.Cut(string(rig.Must(os.ReadFile(path))(t)), marker)
	page += marker + "\n| Name | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, f := range metrics.Families() {
		page += fmt.Sprintf("| `%s` | %s | %s | %s |\n", f.Name, f.Type(), strings.Join(f.Labels, ", "), f.Help)
	}
	rig.Golden(t, path, page)
}
