package browser

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestHistoryPages(t *testing.T) {
	fx, id := apitest.PastShop(t, "pay.refund")
	fx.AddPast(t, "search.shard", "search", apitest.Noon.Add(-24*time.Hour), 32)
	var reports atomic.Int32
	pages := fx.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/report" {
			reports.Add(1)
		}
		pages.ServeHTTP(w, r)
	}))
	defer server.Close()
	b := newBrowser(t)
	paths := map[string]string{"history": "history", "incident": display.IncidentPath(id), "report": "report"}
	for name, path := range paths {
		b.do(t, chromedp.Navigate(server.URL+"/"+path))
		for _, s := range screens {
			b.emulate(t, s)
			b.expectFits(t, s)
			b.expect(t, colorScheme, s.scheme)
			b.screenshot(t, name+"-"+s.name)
		}
	}

	// A report loads when its filter changes, and not by itself.
	b.do(t, chromedp.Navigate(server.URL+"/report"))
	reports.Store(0)
	b.text(t, `(window.delays = [], window.wait = setTimeout, setTimeout = (f, ms) => (delays.push(ms), wait(f, ms)))`)
	b.text(t, `document.dispatchEvent(new Event("visibilitychange"))`)
	b.text(t, `(m => (m.value = "payments", m.dispatchEvent(new Event("input", {bubbles: true}))))(filters.owner)`)
	b.await(t, headline+` === "Report for payments"`)
	b.expect(t, `delays.includes(refreshInterval) || delays.includes(hiddenRefreshInterval)`, "false")
	rig.Want(t, "requests for a report", reports.Load(), 1)

	b.text(t, `document.querySelector(".owner-report > header > a").click()`)
	b.await(t, `document.querySelectorAll(".past li").length === 1`)
	b.text(t, `document.querySelector(".past h3 a").click()`)
	b.await(t, `document.querySelector("#depths .line.ready")`)
	if console := b.console(); len(console) > 0 {
		t.Errorf("the console is not empty:\n%s", strings.Join(console, "\n"))
	}
	b.text(t, `document.getElementById("markdown").click()`)
	b.await(t, "document.body.textContent.startsWith('# Incident: `pay.refund`')")
}
