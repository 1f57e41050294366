package ui_test

import (
	"html"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestNamesAreEscapedAndSecretsAreNotShown(t *testing.T) {
	fx := apitest.AwkwardShop()
	dlq := apitest.QueuePath(apitest.AwkwardName + ".dlq")
	addresses := append(apitest.ReadURLs(apitest.AwkwardName), "/"+dlq, "/api/v1/"+dlq, "/?q=%22%3E%3Cscript%3Ealert")
	for _, address := range addresses {
		body := fx.Get(t, address)
		apitest.WantNoText(t, body, "<script>alert", "\x1b", "-secret")
		if !strings.HasPrefix(address, "/api/") {
			apitest.WantNoText(t, body, "\u202e", `href="javascript:`, "style=")
		}
	}
	rig.WantText(t, fx.Call("GET", "/", "").Header().Get("Content-Security-Policy"), "default-src 'none'")
}

func TestEveryLinkIsRelativeAndWorks(t *testing.T) {
	fx := apitest.AwkwardShop()
	fx.History.ObserveIncidents(fx.Now, "prod", fx.Open, &silence.Snapshot{})
	rig.Check(t, fx.History.Flush(t.Context(), fx.Now))
	links := regexp.MustCompile(`(?:href|src|action)="([^"#]*)`)
	seen := map[string]bool{"": true}
	for next := []string{""}; len(next) > 0; next = next[1:] {
		for _, match := range links.FindAllStringSubmatch(fx.Get(t, "/"+next[0]), -1) {
			link := strings.TrimPrefix(html.UnescapeString(match[1]), "./")
			if strings.HasPrefix(link, "/") {
				t.Errorf("%s would leave a path prefix", link)
			} else if !seen[link] && !strings.HasPrefix(link, "docs/") { // the manual has its own test
				seen[link], next = true, append(next, link)
			}
		}
	}
	if !seen[apitest.QueuePath(apitest.AwkwardName)] || len(seen) < 25 {
		t.Errorf("reached only %v", seen)
	}
}

func TestIncidentsComeBeforeQueuesWorstFirst(t *testing.T) {
	wantInOrder(t, apitest.Shop().Get(t, "/"),
		"2 open incidents, 1 critical", "it breaches backlog", "it breaches wait", "Queues by owner", "9,000<small> / 5,000")
}

func TestPageAndAPIShowTheTuningOfAContract(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("trial", "payments")
	fx.AddDLQ(q, "trial.dlq").Profile.Contract = q.Profile.Contract
	path := apitest.QueuePath("trial")
	apitest.WantNoText(t, fx.Get(t, "/"+path)+fx.Get(t, "/api/v1/queues"), "notify: false", "notify_off")

	c := q.Profile.Contract
	c.NotifyOff, c.MaxDeadLetters = true, model.DeadLetterLimit{Share: model.Some(0.01)}
	c.Rules = map[model.Rule]*model.RuleSettings{model.Wait: {For: model.Some(5 * time.Minute)}}
	fx.Fire(q, model.Backlog)
	rig.WantText(t, fx.Get(t, "/"+path), "none, because of notify: false", "wait: for 5m", "1%")
	rig.WantText(t, fx.Get(t, "/incidents"), "notify: false")
	rig.WantText(t, fx.Get(t, "/api/v1/queues"), `"notify_off"`, `"max_dead_letters_ratio"`)
	rig.WantText(t, fx.Get(t, "/api/v1/incidents"), `"notify_off"`)
}

func wantInOrder(t *testing.T, page string, parts ...string) {
	t.Helper()
	rest := page
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, page)
		}
	}
}

func TestStaleDataIsNeverGreen(t *testing.T) {
	fx := apitest.Shop()
	pages := []string{"/", "/nodes", "/sources", "/" + apitest.QueuePath("pay.charge.dlq")}
	for _, page := range pages {
		rig.WantText(t, fx.Get(t, page), `"state ok"`)
	}
	fx.FailSweep()
	for _, page := range pages {
		apitest.WantNoText(t, fx.Get(t, page), `"state ok"`)
		rig.WantText(t, fx.Get(t, page), "Cannot see cluster prod", "connection refused")
	}
	rig.WantText(t, fx.Get(t, "/"+apitest.QueuePath("pay.charge")), "stale: last seen 2m ago", `class="no-data"`)
	if reply := fx.Call("GET", "/"+apitest.QueuePath("other"), ""); reply.Code != http.StatusServiceUnavailable {
		t.Errorf("a queue that cannot be seen must not be reported as missing: %d", reply.Code)
	}
}

func TestOffsetPastTheEndShowsTheLastPage(t *testing.T) {
	rig.WantText(t, apitest.Shop().Get(t, "/incidents?offset=40&utm_source=chat"), "it breaches backlog")
}

func TestAChartDrawsTheLimitToScaleAndHasGapsAtUnknownValues(t *testing.T) {
	fx := apitest.New()
	sample := func(secondsAgo int64, ready uint32, wait float32) model.Sample {
		return model.Sample{At: apitest.Noon.UnixMilli() - 1000*secondsAgo, Ready: ready, Wait: wait}
	}
	q := fx.AddQueue("q", "search")
	q.Wait = model.Some(90 * time.Second)
	q.History = []model.Sample{sample(60, 0, 30), sample(45, 3000, -1), sample(30, 1500, 60)}
	rig.WantText(t, fx.Get(t, "/queue?name=q"),
		`d="M0 100L0 100L25 50L50 75L100 75"`, `y1="16.7%"`, // ready and its limit of 5,000, on a scale up to 6,000
		`d="M0 75L0 75M50 50L50 50L100 25"`, // the wait, on a scale up to 2m
		"No data")                           // no counters, so no rates
}

func TestOnlyAFindingMarksAValueAsBreached(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "search")
	q.Stats.Ready.Value = 9000 // the limit is 5,000
	apitest.WantNoText(t, fx.Get(t, "/")+fx.Get(t, "/queue?name=q"), "breached")
	fx.Fire(q, model.Backlog)
	rig.WantText(t, fx.Get(t, "/"), `class="meter breached"`)
	rig.WantText(t, fx.Get(t, "/queue?name=q"), `<b class="breached">9,000`)

	apitest.WantNoText(t, fx.Get(t, "/nodes"), "breached")
	fx.Report.Nodes[0].MemoryAlarm = model.Some(true)
	rig.WantText(t, fx.Get(t, "/nodes"), `class="meter breached"`)
}

// A template fails only when it runs, so this test reaches the parts that the other tests do not.
func TestOptionalPartsOfThePagesRender(t *testing.T) {
	fx := apitest.Shop()
	fx.Conf.Clusters = append(fx.Conf.Clusters, model.Cluster{Name: "test"})
	fx.Conf.Routing.Links = model.Links{Grafana: "https://grafana", UI: map[string]string{"prod": "https://rabbit"}}
	fx.Report.Unseen = []model.Problem{{Reason: "a"}, {Reason: "b"}, {Reason: "c", Fix: "d"}}
	fx.Report.Unknown[model.Wait], fx.Report.Unknown[model.AutoAck] = 1, 2
	fx.Report.Nodes[0].Partitions = []string{"rabbit@two"}
	node := model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: "rabbit@one"}
	alarm := model.TrackedFinding{Finding: model.Finding{Rule: model.DiskAlarm, Subject: node}, State: model.Firing}
	fx.Open[0].FoldedInto, fx.Open[0].SilencedBy = &node, &model.Silence{By: "ana", Ends: apitest.Noon.Add(time.Hour)}
	fx.Open = append(fx.Open, model.Incident{Subject: node, Findings: slices.Repeat([]model.TrackedFinding{alarm}, 6)})
	q := fx.AddQueue("pending", "search")
	q.Unknown, q.WaitAtLeast = model.Rules(model.Stalled), true
	q.Profile.Bindings = []model.Binding{{Source: "events", RoutingKey: "order.*"}}
	pending := model.TrackedFinding{Finding: q.Profile.Finding(model.Wait), State: model.Pending, Since: apitest.Noon}
	fx.Report.Findings = append(fx.Report.Findings, slices.Repeat([]model.TrackedFinding{pending}, 21)...)
	fx.Report.Taps = []model.TapReport{{Queue: q.Profile.ID, Problem: &model.Problem{Reason: "no access"}}}
	fx.Notifier.Receivers = slices.Repeat([]model.ReceiverStatus{{Owner: "search", Sent: 1}}, 101)
	for range 13 {
		fx.History.AddNotification(model.Notification{Owner: "search", Text: "title\nbody"})
	}
	fx.Notifier.Silences = []model.Silence{{ID: "s1", Starts: apitest.Noon.Add(time.Hour)}}

	for address, parts := range map[string][]string{
		"/?sort=name&vhost=/":     {"see cluster test", "See Sources for more", `name="vhost" value="/"`, "≥ 1s"},
		"/incidents":              {"the first 20 are shown", "node rabbit@one</a>", "Silenced by <b>ana", "https://rabbit"},
		"/queue?name=pending":     {"https://grafana", "judged: stalled.", "events (order.*)", "no access"},
		"/nodes":                  {"disk-alarm", "And 2 more findings", "partitioned from rabbit@two"},
		"/audit?rule=unowned":     {"auto-ack</a> (2)", "No contract covers", `aria-current="true"`},
		"/silences":               {"starts in 1h"},
		"/notifications":          {"<b>title</b>body", "1–12 of 13"},
		"/notifications?offset=5": {"6–13 of 13"},
		"/sources":                {"wait</a> (1)", "And 1 more"},
	} {
		rig.WantText(t, fx.Get(t, address), parts...)
	}
	rig.WantText(t, fx.Call("GET", "/?owner=nobody", "").Body.String(), "<h1>Bad Request", "unknown owner")
}

func TestOnlyARecoveryShowsAsResolved(t *testing.T) {
	fx := apitest.New()
	fx.AddEndings(fx.AddQueue("q", "search"))
	page := fx.Get(t, "/queue?name=q")
	rig.WantText(t, page, `lost">ended: 492 messages lost, by a purge`, "ended: 340 dead letters discarded",
		"ended: 12 dead letters replayed", "ended: unwatched")
	if n := strings.Count(page, ">resolved<"); n != 1 {
		t.Errorf("%d findings show as resolved", n)
	}
	fx.History.AddNotification(model.Notification{Owner: "search", Kind: "resolved", Text: "Lost: q"})
	apitest.WantNoText(t, fx.Get(t, "/notifications"), "resolved", `class="ok"`)
}

func TestALossIsFirstAndExpandedAndTheAccountIsAboveTheCharts(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "search")
	incident := fx.Fire(q, model.DeadLetters)
	loss := model.TrackedFinding{Finding: q.Profile.Finding(model.MessagesLost), State: model.Firing}
	incident.Findings = append(incident.Findings, loss)
	expanded := regexp.MustCompile(` open>\s*<summary>\s*<span class="rule">([a-z-]+)`)
	for ended, want := range map[time.Time]string{{}: "messages-lost", apitest.Noon: "messages-lost dead-letters"} {
		incident.Findings[1].Ended = ended
		page := fx.Get(t, "/queue?name=q")
		wantInOrder(t, page, `"rule">messages-lost`, `"rule">dead-letters`, `id="account"`, `id="charts"`)
		var rules []string
		for _, match := range expanded.FindAllStringSubmatch(page, -1) {
			rules = append(rules, match[1])
		}
		if got := strings.Join(rules, " "); got != want {
			t.Errorf("expanded: %q, want %q", got, want)
		}
	}
}

func TestTheTableCountsLostMessagesOnlyIfThereAreAny(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "search")
	apitest.WantNoText(t, fx.Get(t, "/"), " lost<")
	apitest.AddLoss(q, model.LostByPurge, 1492, time.Minute)
	rig.WantText(t, fx.Get(t, "/"), ">1,492 lost<")
	apitest.WantNoText(t, fx.Get(t, "/"), "tag lost")
	fx.Fire(q, model.MessagesLost)
	rig.WantText(t, fx.Get(t, "/"), "tag lost")
}

// An inline block moves to the next line as a whole, and wraps only if it is wider than the line.
func TestATagDoesNotBreakAcrossLines(t *testing.T) {
	rig.WantText(t, string(rig.Must(os.ReadFile("static/page.css"))(t)), "\n.tag { display: inline-block;")
}
