package ui_test

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

const deadLetters = "/dead-letters?cluster=prod&vhost=%2F&name=pay.dlq"

func withDLQ() (*apitest.Fixture, *model.QueueReport) {
	fx := apitest.New()
	q := fx.AddQueue("pay", "payments")
	fx.Report.Inventory = &model.Inventory{Profiles: []*model.Profile{q.Profile, fx.AddDLQ(q, "pay.dlq").Profile}}
	return fx, q
}

// pageFor gets a page with the token of an owner, of "admin", or with none.
func pageFor(t *testing.T, fx *apitest.Fixture, who, path string) string {
	t.Helper()
	var headers []string
	if who != "" {
		headers = []string{"Authorization", "Bearer " + who + "-secret"}
	}
	reply := fx.Call("GET", path, "", headers...)
	rig.Want(t, "the status of "+path, reply.Code, http.StatusOK)
	return reply.Body.String()
}

func TestTheDeadLettersPageSaysWhyActionsAreOff(t *testing.T) {
	fx, _ := withDLQ()
	wantOff := func(who, why string) {
		t.Helper()
		page := pageFor(t, fx, who, deadLetters)
		rig.WantText(t, page, why)
		apitest.WantNoText(t, page, `id="failures"`)
	}
	wantOff("admin", "has no <code>tools</code> login")
	fx.Conf.Clusters[0].Tools.Username = "tools"
	wantOff("", "Sign in</a> to see why")
	wantOff("search", "belong to payments, and your token is for search")
	for _, who := range []string{"payments", "admin"} {
		rig.WantText(t, pageFor(t, fx, who, deadLetters), "Read the queue")
	}
	fx.Conf.APIToken, fx.Conf.Routing.Owners = "", nil
	wantOff("", "has no token")
}

func TestADiscardThatWasKilledOffersItsCopyAndARefusedOneDoesNot(t *testing.T) {
	for result, want := range map[history.ActionResult]bool{history.Started: true, history.Refused: false} {
		fx, _ := withDLQ()
		fx.Conf.Clusters[0].Tools.Username = "tools"
		fx.History.AddAction(history.Action{
			ID: "a1", At: fx.Now, By: "ana", Owner: "payments", Verb: "discard", Result: result,
			Cluster: "prod", Vhost: "/", Queue: "pay.dlq",
		}, nil)
		rig.Want(t, string(result), strings.Contains(pageFor(t, fx, "payments", deadLetters), `data-saved="a1"`), want)
	}
}

func TestOnlyADLQHasADeadLettersPageAndItsWorkQueueLinksThere(t *testing.T) {
	fx, _ := withDLQ()
	for _, name := range []string{"pay", "pay.dlq"} {
		rig.WantText(t, fx.Get(t, "/"+apitest.QueuePath(name)), "Failures in pay.dlq")
	}
	rig.Want(t, "status", fx.Call("GET", strings.TrimSuffix(deadLetters, ".dlq"), "").Code, http.StatusNotFound)
}

func TestButtonsShowOnlyForThoseWhoMayUseThem(t *testing.T) {
	fx, q := withDLQ()
	fx.Fire(q, model.Backlog)
	for id, owners := range map[string][]string{"own": {"payments"}, "all": nil, "maintenance:night": {"payments"}} {
		fx.Notifier.Silences = append(fx.Notifier.Silences, model.Silence{
			ID: id, Selector: model.Selector{Owners: owners, Queues: model.Globs{"other"}}, Ends: fx.Now.Add(time.Hour),
		})
	}
	for who, want := range map[string]struct{ onCard, endSilence int }{
		"": {0, 0}, "search": {0, 0}, "payments": {1, 1}, "admin": {1, 2},
	} {
		pages := pageFor(t, fx, who, "/incidents") + pageFor(t, fx, who, "/silences")
		rig.Want(t, who+" acknowledges", strings.Count(pages, `data-action="acknowledge"`), want.onCard)
		rig.Want(t, who+" silences", strings.Count(pages, `data-action="silence"`), want.onCard)
		rig.Want(t, who+" ends silences", strings.Count(pages, `data-action="end-silence"`), want.endSilence)
		rig.Want(t, who+" adds silences", strings.Contains(pages, "Add a silence"), who != "")
	}
}

func TestSignInLeadsOnlyToThesePages(t *testing.T) {
	fx := apitest.New()
	for next, want := range map[string]string{
		"incidents?owner=search": "./incidents?owner=search", "?q=a": "./?q=a", "": "./", "sign-in": "./",
		"//example.com": "./", "https://example.com/": "./", "javascript:alert(1)": "./", "../history": "./",
	} {
		rig.WantText(t, fx.Get(t, "/sign-in?next="+url.QueryEscape(next)), `data-next="`+want+`"`)
	}
}

func TestABrowserWithoutJavaScriptSendsNoToken(t *testing.T) {
	_, form, _ := strings.Cut(apitest.New().Get(t, "/sign-in"), "<form")
	rig.WantText(t, form, `method="post"`, `type="password"`)
	apitest.WantNoText(t, form, " name=")
}

func TestTheScriptKnowsEachReasonThatAMessageStays(t *testing.T) {
	script := string(rig.Must(os.ReadFile("static/dlq-view.js"))(t))
	for _, why := range []dlq.LeftReason{
		dlq.Filtered, dlq.OtherOwner, dlq.NotPreviewed, dlq.NotOwned, dlq.UnknownOrigin, dlq.TooOften, dlq.TooManyQueues,
		dlq.Missing, dlq.Full, dlq.Rejected, dlq.Forbidden, dlq.Exclusive, dlq.RejectedToDLX, dlq.FailedHere,
	} {
		rig.WantText(t, script, `"`+string(why)+`"`)
	}
}
