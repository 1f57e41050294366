package browser

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
)

func TestOnAPhoneThePlaceAndTheFilterHold(t *testing.T) {
	fx := apitest.Shop()
	for i := range 4 {
		fx.Fire(fx.AddQueue(fmt.Sprint("other-", i), "platform"), model.Backlog)
	}
	for i := range 20 { // the page stays long enough to jump
		fx.AddQueue(fmt.Sprint("pay.", i), "payments")
	}
	b := newBrowser(t)
	b.emulate(t, screens[2])
	b.do(t, chromedp.Navigate(fx.Serve(t)))
	const (
		tile  = `[...owners.children].find(a => a.querySelector("b").textContent === "payments")`
		clear = `document.getElementById("clear")`
		// Both happen before the server can answer the click.
		clickAndType = `(%s.click(), search.value += %q, search.dispatchEvent(new Event("input", {bubbles: true})))`
	)
	// tap expects that an element stays at its place on the screen.
	tap := func(link, element, headlineAfter string) {
		t.Helper()
		place := fmt.Sprintf("Math.round(%s.getBoundingClientRect().top / 4)", element)
		b.text(t, fmt.Sprintf("scrollBy(0, %s.getBoundingClientRect().top - 400)", element))
		before := b.text(t, place)
		b.text(t, link+".click()")
		b.await(t, headline+".startsWith('"+headlineAfter+"')")
		b.expect(t, place, before)
	}
	tap(tile, "owners", "payments: 1 open incident")
	b.expect(t, `(r => r.bottom > 0 && r.top < innerHeight)(`+incidentOf("pay.charge")+`.getBoundingClientRect())`, "true")
	b.screenshot(t, "owner-phone")
	tap(clear, "filters", "6 open incidents")

	b.text(t, fmt.Sprintf(clickAndType, tile, "dlq"))
	b.await(t, names+` === "pay.charge.dlq"`)
	b.expect(t, "[location.search, filters.owner.value, search.value]", "?owner=payments&q=dlq,payments,dlq")
	b.text(t, fmt.Sprintf(clickAndType, clear, "stray"))
	b.await(t, names+` === "stray"`)
	b.expect(t, "[location.search, filters.owner.value, search.value]", "?q=stray,,stray")
}

func TestNamesKeepTheirSpacesAndLabelsFit(t *testing.T) {
	const name = "two  spaces"
	const collapsed = `[...document.querySelectorAll("main *")].filter(e =>
		[...e.childNodes].some(n => n.nodeValue?.includes("` + name + `")) &&
		getComputedStyle(e).whiteSpaceCollapse === "collapse").map(e => e.outerHTML)`
	fx, id := apitest.PastShop(t, name)
	q := fx.Report.Queue(model.QueueID{Vhost: "/", Name: name})
	apitest.AddHistory(q)
	fx.Fire(fx.AddDLQ(q, name+".dlq"), model.DeadLetters)
	fx.AddAudit(q, model.AutoAck)
	fx.Fire(fx.AddQueue("gone", "customer-notifications"), model.QueueMissing)
	fx.Report.Queues = slices.DeleteFunc(fx.Report.Queues, func(q *model.QueueReport) bool {
		return q.Profile.ID.Name == "gone"
	})
	fx.Notifier.Silences = []model.Silence{{
		ID: "s1", Selector: model.Selector{Queues: model.Globs{name}}, Reason: "planned", By: "ana",
		Starts: fx.Now, Ends: fx.Now.Add(time.Hour),
	}}
	b, base := newBrowser(t), fx.Serve(t)
	b.emulate(t, screens[2])
	for i, path := range []string{
		"?q=" + strings.Repeat("a+", 17), "incidents?owner=payments", "history?owner=payments", "incident?id=" + id,
		"report?owner=payments", "audit", "silences", apitest.QueuePath(name + ".dlq"), apitest.QueuePath(name),
		apitest.QueuePath("gone"),
	} {
		b.do(t, chromedp.Navigate(base+"/"+path))
		b.expect(t, `document.querySelectorAll("#error").length`, "0")
		b.expect(t, collapsed, "")
		b.expectFits(t, screens[2])
		b.screenshot(t, fmt.Sprint("names-", i))
	}
}
