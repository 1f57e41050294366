package web_test

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
)

const hostile = "<script>alert(1)</script>\"'&a#b?c/../\u202e\x1b[2J\nOK"

func hostileWorld() *world {
	w := shop()
	q := w.queue(hostile, "payments")
	q.Profile.Contract.Runbook = "javascript:alert(1)"
	dlq := w.deadLetters(q, hostile+".dlq")
	w.fire(q, model.Stalled).Acknowledged = &model.Acknowledgement{By: hostile, At: noon}
	w.audit(q, model.AutoAck)
	w.report.Nodes[0].Name, w.report.Unseen = hostile, []model.Problem{{Reason: hostile}}
	w.report.Taps = []model.TapReport{{Queue: dlq.Profile.ID, Totals: []model.Deaths{{Source: hostile, Count: 7, MessageIDs: []string{"id-secret"}}}}}
	w.notifier.Silences = []model.Silence{{ID: "s1", Selector: model.Selector{Queues: model.Globs{hostile}}, Reason: hostile, By: hostile, Ends: noon.Add(time.Hour)}}
	w.notifier.Recent = []model.Notification{{At: noon, Owner: "payments", Text: hostile}}
	w.notifier.Receivers = []model.ReceiverStatus{{Owner: "payments", Kind: model.SlackChannel, Problem: hostile}}
	return w
}

func TestNamesStayTextAndSecretsStayOut(t *testing.T) {
	w := hostileWorld()
	for _, address := range append(addresses(hostile), "/"+queuePath(hostile+".dlq"), "/api/v1/"+queuePath(hostile+".dlq"), "/?q=%22%3E%3Cscript%3Ealert") {
		body := w.get(t, address)
		wantNoText(t, body, "<script>alert", "\x1b", "-secret")
		if !strings.HasPrefix(address, "/api/") {
			wantNoText(t, body, "\u202e", `href="javascript:`, "style=")
		}
	}
	wantText(t, w.call("GET", "/", "").Header().Get("Content-Security-Policy"), "default-src 'none'")
}

func TestEveryLinkIsRelativeAndLeadsSomewhere(t *testing.T) {
	w := hostileWorld()
	links := regexp.MustCompile(`(?:href|src|action)="([^"#]*)`)
	seen := map[string]bool{"": true}
	for next := []string{""}; len(next) > 0; next = next[1:] {
		for _, match := range links.FindAllStringSubmatch(w.get(t, "/"+next[0]), -1) {
			link := strings.TrimPrefix(html.UnescapeString(match[1]), "./")
			if strings.HasPrefix(link, "/") {
				t.Errorf("%s would leave a path prefix", link)
			} else if !seen[link] && !strings.HasPrefix(link, "https://github.com/") {
				seen[link], next = true, append(next, link)
			}
		}
	}
	if !seen[queuePath(hostile)] || len(seen) < 25 {
		t.Errorf("reached only %v", seen)
	}
}

func TestIncidentsComeBeforeQueuesWorstFirst(t *testing.T) {
	page := shop().get(t, "/")
	rest := page
	for _, part := range []string{"2 open incidents, 1 critical", "it breaches backlog", "it breaches wait", "Queues by owner", "9,000<small> / 5,000"} {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, page)
		}
	}
}

func TestStaleDataIsNeverGreen(t *testing.T) {
	w := shop()
	pages := []string{"/", "/nodes", "/sources", "/" + queuePath("pay.charge.dlq")}
	for _, page := range pages {
		wantText(t, w.get(t, page), `"state ok"`)
	}
	w.blind()
	for _, page := range pages {
		wantNoText(t, w.get(t, page), `"state ok"`)
		wantText(t, w.get(t, page), "Cannot see cluster prod", "connection refused")
	}
	wantText(t, w.get(t, "/"+queuePath("pay.charge")), "stale: last seen 2m ago", `class="unseen"`)
	if reply := w.call("GET", "/"+queuePath("other"), ""); reply.Code != http.StatusServiceUnavailable {
		t.Errorf("a queue that cannot be seen must not be called missing: %d", reply.Code)
	}
}

func TestAPageBeyondAShrunkenListShowsItsEnd(t *testing.T) {
	wantText(t, shop().get(t, "/incidents?offset=40&utm_source=chat"), "it breaches backlog")
}

func TestContractQuestionsAreAnsweredFromEvidence(t *testing.T) {
	type queue = *model.QueueReport
	for name, c := range map[string]struct {
		change func(w *world, q, dlq queue)
		// want are the verdicts on publish, survives, ack and failures.
		want, evidence string
	}{
		"all is kept":               {func(*world, queue, queue) {}, "kept, kept, kept, kept", "Failures end in q.dlq."},
		"publishers cannot be seen": {func(_ *world, q, _ queue) { q.Unknown = model.Rules(model.NoConfirms) }, "unknown, kept, kept, kept", "No publisher"},
		"one replica":               {func(w *world, q, _ queue) { w.audit(q, model.NotReplicated) }, "kept, broken, kept, kept", "It breaches not-replicated."},
		"nobody consumes":           {func(_ *world, q, _ queue) { q.Stats.Consumers = count(0) }, "kept, kept, unknown, kept", "no consumer"},
		"the rule is off":           {func(_ *world, q, _ queue) { q.Profile.Contract.Disable = model.Rules(model.AutoAck) }, "kept, kept, unknown, kept", "turns off"},
		"its DLQ can drop":          {func(w *world, _, dlq queue) { w.audit(dlq, model.DLQCanDrop) }, "kept, kept, kept, broken", "q.dlq: it breaches"},
		"its path broke just now":   {func(w *world, q, _ queue) { w.fire(q, model.NoDeadLetterPath) }, "kept, kept, kept, broken", "It breaches"},
		"another queue is at fault": {func(w *world, _, _ queue) { w.audit(w.queue("other", "search"), model.AutoAck) }, "kept, kept, kept, kept", "2 consumers"},
		"the topology is not read":  {func(_ *world, q, _ queue) { q.Profile.Resolved = false }, "unknown, unknown, unknown, unknown", "not been read"},
		"the cluster is blind":      {func(w *world, _, _ queue) { w.blind() }, "unknown, unknown, unknown, unknown", "cannot be seen"},
		"nobody has published":      {func(_ *world, q, _ queue) { q.Stats.Counters.Known = true }, "unknown, kept, kept, kept", "Nothing has been published"},
		"the topology is stale": {
			func(w *world, _, _ queue) {
				w.report.Sources = append(w.report.Sources, model.SourceStatus{Source: model.TopologySource})
			},
			"unknown, unknown, unknown, unknown", "topology cannot be read",
		},
		"nothing is promised": {
			func(_ *world, q, _ queue) { *q.Profile.Contract = model.TierContract(model.BestEffortTier) },
			"not promised, not promised, not promised, not promised", "may be discarded",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			q := w.queue("q", "payments")
			c.change(w, q, w.deadLetters(q, "q.dlq"))
			var got []string
			for _, answer := range getJSON[web.QueueDetail](t, w, "queue?name=q").Questions {
				got = append(got, string(answer.Verdict))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
			wantText(t, w.get(t, "/queue?name=q"), c.evidence)
		})
	}
}

func sketch(step *web.Step) string {
	text := step.Name
	if step.Broken != "" {
		text += "!"
	}
	for _, next := range step.Next {
		text += "(" + sketch(next) + ")"
	}
	return text
}

func TestThePathShowsRetriesDeadEndsAndTheBrokenHop(t *testing.T) {
	w := newWorld()
	w.queue("bare", "search")
	w.queue("lost", "search").Profile.DeadLetterRoute.Hops = []model.Hop{{Name: "nowhere", Broken: "the exchange does not exist"}}
	w.queue("lazy", "search").Profile.Contract.DeadLetterQueues = []string{"{queue}_error"}
	w.queue("archive", "search").Profile.Contract.HoldsMessages = true
	work := w.queue("work", "search")
	retry := w.deadLetters(work, "work.retry")
	retry.Profile.Role = model.RetryRole
	retry.Profile.DeadLetterRoute.Hops = []model.Hop{{Name: "jobs"}, {Depth: 1, Name: "work", IsQueue: true}}
	work.Profile.DeadLetterQueues = []model.QueueID{w.queue("work.failed", "search").Profile.ID}
	labels := w.queue("labels", "search")
	sorter := w.deadLetters(labels, "labels.retry").Profile
	sorter.Role, sorter.DeadLetterRoute.Reach = model.RetryRole, model.ReachUnset
	labels.Profile.DeadLetterQueues = []model.QueueID{w.queue("labels.failed", "search").Profile.ID}

	for name, want := range map[string]string{
		"labels":     "labels(dlx(labels.retry(labels.failed)))",
		"bare":       "bare(discarded!)",
		"lazy":       "lazy(lazy_error)",
		"archive":    "archive(discarded)",
		"lost":       "lost(nowhere!)",
		"work":       "work(dlx(work.retry(jobs(work))))(work.failed)",
		"work.retry": "work(dlx(work.retry(jobs(work))))(work.failed)",
	} {
		if got := sketch(getJSON[web.QueueDetail](t, w, "queue?name="+name).Path); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	wantText(t, w.get(t, "/queue?name=lost"), `class="broken"`, "Broken: the exchange does not exist")
}

func TestAChartDrawsTheLimitToScaleAndBreaksAtUnknownValues(t *testing.T) {
	w := newWorld()
	sample := func(secondsAgo int64, ready uint32, wait float32) model.Sample {
		return model.Sample{At: noon.UnixMilli() - 1000*secondsAgo, Ready: ready, Wait: wait}
	}
	q := w.queue("q", "search")
	q.Wait = model.Some(90 * time.Second)
	q.History = []model.Sample{sample(60, 0, 30), sample(45, 3000, -1), sample(30, 1500, 60)}
	wantText(t, w.get(t, "/queue?name=q"),
		`d="M0 100L0 100L25 50L50 75L100 75"`, `y1="16.7%"`, // ready and its limit of 5,000, on a scale up to 6,000
		`d="M0 75L0 75M50 50L50 50L100 25"`, // the wait, on a scale up to 2m
		"No data")                           // no counters, so no rates
}
