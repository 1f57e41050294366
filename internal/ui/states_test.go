package ui_test

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestAWorkQueueHasTheStateOfItsDLQ(t *testing.T) {
	fx := apitest.New()
	fx.Fire(fx.AddDLQ(fx.AddQueue("q", "search"), "q.dlq"), model.DeadLetters)
	rig.WantText(t, fx.Get(t, "/queue?name=q"), `<h1>q</h1><span class="state critical">`)
	apitest.WantNoText(t, fx.Get(t, "/"), `"state ok"`)
}

func TestAMissingQueueHasAPageAndARedTile(t *testing.T) {
	for vhost, where := range map[string]string{"/": "in vhost /", "": "in any watched vhost"} {
		fx := apitest.New()
		q := fx.AddQueue("gone", "search")
		q.Profile.ID.Vhost, q.Profile.Subject.Vhost, fx.Report.Queues = vhost, vhost, nil
		fx.AddQueue("healthy", "search")
		path := "/" + display.SubjectPath(fx.Fire(q, model.QueueMissing).Subject)
		rig.WantText(t, fx.Get(t, path), `"state critical">missing`, "no queue with this name "+where, "Next step")
		wantInOrder(t, fx.Get(t, "/"), "<b>search</b>", `<rect class="critical"`, "critical incident", "</nav>")

		fx.Open, fx.Report.Findings[0].State = nil, model.Pending
		rig.WantText(t, fx.Get(t, path), `"state pending">missing`)
		fx.Report.Findings = nil
		rig.Want(t, "status without a finding", fx.Call("GET", path, "").Code, 404)
	}
}

func TestInfoIsNotShownAsWarning(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "search")
	q.Profile.Contract.Severity = model.Info
	fx.Fire(q, model.Backlog)
	rig.WantText(t, fx.Get(t, "/?state=info"), "headline info", `"state-cell"><span class="state info">`)
	page := fx.Get(t, "/queue?name=q")
	apitest.WantNoText(t, page, "warning")
	rig.WantText(t, page, ">since Mar 1 11:55 UTC, for 5m")
}

func TestAnOwnersViewIsThatOwnersOnEveryPage(t *testing.T) {
	fx := apitest.Shop()
	shared := &fx.Open[1] // a critical finding of another owner joins the warning of search
	shared.Severity, shared.Findings = model.Critical, append(shared.Findings, fx.Open[0].Findings...)
	rig.WantText(t, fx.Get(t, "/?owner=search"),
		"<title>(1) Overview · search", "headline warning", "<h1>search: 1 open incident<", "<p>1 queue on")
	rig.WantText(t, fx.Get(t, "/?owner=platform"), "headline ok", "<h1>platform: No open incidents<")
	apitest.WantNoText(t, fx.Get(t, "/audit?owner=search"), "No contract covers")

	fx, id := apitest.PastShop(t, "pay.refund")
	fx.Open[0].ID = id
	links := regexp.MustCompile(`<a [^>]*href="([^"#]+)[^>]*>`)
	seen := map[string]bool{}
	for next := []string{"?owner=payments"}; len(next) > 0; next = next[1:] {
		page := fx.Get(t, "/"+next[0])
		if !strings.Contains(next[0], "format=markdown") {
			rig.WantText(t, page, "<title>(1) ", " · payments · Thumper")
		}
		for _, match := range links.FindAllStringSubmatch(page, -1) {
			link := strings.TrimPrefix(html.UnescapeString(match[1]), "./")
			changesOwner := regexp.MustCompile(`id="(clear|all-owners)"|class="panel"`).MatchString(match[0])
			if seen[link] || changesOwner || strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "docs/") {
				continue
			}
			rig.WantText(t, link, "owner=payments")
			seen[link], next = true, append(next, link)
		}
	}
	if !seen[display.IncidentPath(id)+"&owner=payments"] || !seen["nodes?owner=payments"] {
		t.Errorf("reached only %v", seen)
	}
	// The other pages would refuse an owner that only the history has.
	rig.WantText(t, fx.Get(t, "/history?owner=former"), `href="./incidents"`)
}

func TestOtherOwnersNotificationsDoNotHideAnOwnersOwn(t *testing.T) {
	fx := apitest.New()
	fx.History.AddNotification(model.Notification{At: apitest.Noon.Add(-time.Hour), Owner: "payments", Text: "ours"})
	for range 300 {
		fx.History.AddNotification(model.Notification{At: apitest.Noon, Owner: "search", Text: "theirs"})
	}
	rig.Check(t, fx.History.Flush(t.Context(), fx.Now))
	rig.WantText(t, fx.Get(t, "/notifications?owner=payments"), "<b>ours</b>")
}

func TestADLQsPageSaysThatTheAnswersAreTheWorkQueues(t *testing.T) {
	fx := apitest.Shop()
	page := fx.Get(t, "/queue?name=pay.charge.dlq")
	rig.WantText(t, page, "about its work queue",
		"The work queue pay.charge is a durable quorum queue", "The work queue pay.charge has 2 consumers.")
	apitest.WantNoText(t, page, "It is a durable", "It has 2")
	apitest.WantNoText(t, fx.Get(t, "/queue?name=pay.charge"), "its work queue", "The work queue")
}

func TestSilencesAreShownInFullAndOnTheirFindings(t *testing.T) {
	fx := apitest.Shop()
	silence := func(s model.Selector, starts time.Duration) model.Silence {
		return model.Silence{Selector: s, By: "ana", Starts: fx.Now.Add(starts), Ends: fx.Now.Add(time.Hour)}
	}
	fx.Notifier.Silences = []model.Silence{
		silence(model.Selector{Rules: []model.Rule{model.Wait}}, 0),
		silence(model.Selector{Queues: model.Globs{"a*", "b*", "c*", "d*", "e*", "f*", "g*"}}, 0),
		silence(model.Selector{Subject: fx.Open[0].Subject.Key()}, time.Minute),
	}
	rig.WantText(t, fx.Get(t, "/silences"), "rule wait", "queue a*, b*, c*, d*, e*, f*, g*<",
		"the incident of pay.charge on prod", "Mar 1 12:01 UTC to Mar 1 13:00 UTC")
	page := fx.Get(t, "/incidents")
	rig.WantText(t, page, `it breaches wait <span class="tag">silenced`, "By ana until Mar 1 13:00 UTC")
	rig.Want(t, "silenced findings", strings.Count(page, ">silenced<"), 1)
}

func TestSortByNameIgnoresVhostsAndCapitals(t *testing.T) {
	fx := apitest.New()
	for _, name := range []string{"b", "C", "a"} {
		fx.AddQueue(name, "search")
	}
	fx.Report.Queue(model.QueueID{Vhost: "/", Name: "a"}).Profile.ID.Vhost = "shop"
	slices.SortFunc(fx.Report.Queues, func(a, b *model.QueueReport) int { return a.Profile.ID.Compare(b.Profile.ID) })
	wantInOrder(t, fx.Get(t, "/?sort=name"), ">a</a>", ">b</a>", ">C</a>")
}

func TestASearchOfTooManyWordsGetsANoteBesideTheBox(t *testing.T) {
	for _, path := range []string{"/", "/incidents", "/audit", "/history"} {
		wantInOrder(t, apitest.Shop().Get(t, path+"?q="+strings.Repeat("a+", 17)),
			`value="`+strings.Repeat("a ", 17), "Not applied: a search takes at most 16 words", "</form>")
	}
}
