package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/examples/demo/stack"
	"github.com/thumper/thumper/examples/shop/app"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	headline    = `document.querySelector("h1").textContent`
	rows        = `[...document.querySelectorAll(".queues tbody th a")]`
	names       = rows + `.map(a => a.textContent).join()`
	colorScheme = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? "dark" : "light"`
)

// fixture is a browser that opens the page through a proxy under a path prefix.
type fixture struct {
	*browser
	demo *stack.Stack
	base string
}

func TestThePageDuringTheDemo(t *testing.T) {
	t.Parallel()
	demo := rig.Must(stack.Start(t.Context(), stack.Options{SpecialNames: true}))(t)
	defer demo.Close()
	upstream := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(demo.URL))(t))
	proxy := httptest.NewServer(http.StripPrefix("/ops/thumper", upstream))
	defer proxy.Close()
	f := fixture{newBrowser(t), demo, proxy.URL + "/ops/thumper/"}
	f.emulate(t, screens[0])

	t.Run("a refresh shows a new incident, and keeps focus, scroll position and open details", f.refreshes)
	t.Run("search and filters are in the URL, and work by keyboard", f.filters)
	t.Run("special names stay text, and lead to their own pages", f.specialNames)
	t.Run("a queue's page has charts, an account, answers and the broken hop", f.queuePages)
	t.Run("every page fits every screen", f.everyPage)
	if console := f.console(); len(console) > 0 {
		t.Errorf("the console is not empty:\n%s", strings.Join(console, "\n"))
	}
	t.Run("the page warns when Thumper stops answering", f.thumperStops)
}

func (f fixture) open(t *testing.T, path string) {
	t.Helper()
	f.do(t, chromedp.Navigate(f.base+path))
}

func queuePath(name string) string {
	return display.QueuePath("shop", model.QueueID{Vhost: "/", Name: name})
}

func incidentOf(queue string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(".incident")]`+
		`.find(card => card.querySelector("h3").textContent === %q)`, queue)
}

func (f fixture) refreshes(t *testing.T) {
	f.open(t, "")
	f.do(t, chromedp.SendKeys(chromedp.ID("search"), "ents"+kb.Home+"paym"))
	f.expect(t, "window.sameDocument = true", "true")
	f.demo.Shop.Break(app.CardProcessorDown, app.IndexerHangs)
	f.await(t, incidentOf("payments.charge"))
	f.expect(t, "((field) => [window.sameDocument, field.id, field.value, field.selectionStart])(document.activeElement)",
		"true,search,payments,4")

	f.emulate(t, screens[2])
	defer f.emulate(t, screens[0])
	const state = `[window.finding.isConnected, window.finding.open, scrollY > 0]`
	details := incidentOf("payments.charge") + `.querySelector("details")`
	f.expect(t, `(window.finding = `+details+`, finding.firstElementChild.click(), scrollTo(0, 300), `+state+`)`,
		"true,true,true")
	f.awaitRefresh(t)
	f.expect(t, state, "true,true,true")
}

func (f fixture) filters(t *testing.T) {
	f.open(t, "")
	f.do(t, chromedp.KeyEvent(kb.Tab))
	f.expect(t, "document.activeElement.textContent", "Skip to content")
	// chromedp types a key's character even if the page has handled the key, so Backspace deletes it.
	f.do(t, chromedp.KeyEvent("/"+kb.Backspace+"search.ind"))
	f.await(t, names+` === "search.index"`)
	f.expect(t, "location.search", "?q=search.ind")

	f.do(t, chromedp.Focus(chromedp.ID("clear")), chromedp.KeyEvent(kb.Enter))
	f.await(t, rows+`.length > 10 && document.getElementById("search").value === ""`)
	f.do(t, chromedp.Focus(chromedp.CSS(`#owners a[href$="owner=warehouse"]`)), chromedp.KeyEvent(kb.Enter))
	f.await(t, names+` === "inventory.reserve" && document.getElementById("filter-owner").value === "warehouse"`)
	f.do(t, chromedp.Reload())
	f.expect(t, names, "inventory.reserve")
	f.do(t, chromedp.Focus(chromedp.CSS(".queues tbody th a")), chromedp.KeyEvent(kb.Enter))
	f.await(t, headline+` === "inventory.reserve"`)
}

func (f fixture) specialNames(t *testing.T) {
	for _, name := range stack.SpecialNameQueues {
		f.open(t, "?q="+url.QueryEscape(name))
		f.expect(t, names, name)
		f.do(t, chromedp.Click(chromedp.CSS(".queues tbody th a")))
		f.await(t, headline+" === "+strconv.Quote(name))
	}
}

func (f fixture) queuePages(t *testing.T) {
	const verdict = `document.querySelector("#question-failures .state").textContent`
	f.open(t, queuePath("payments.charge"))
	f.await(t, `[...document.querySelectorAll(".chart")]`+
		`.filter(c => c.querySelector(".line").getTotalLength() > 0).length === 4`)
	f.expect(t, verdict, "kept")
	f.await(t, `[...document.querySelectorAll(".account dt")]`+
		`.some(name => name.textContent === "Dead-lettered" && parseInt(name.nextSibling.textContent) > 0)`)
	f.expect(t, `document.querySelectorAll(".path .broken").length`, "0")

	f.open(t, queuePath("inventory.reserve"))
	f.expect(t, verdict, "broken")
	f.expect(t, `document.querySelectorAll(".path .broken > .exchange").length`, "1")
}

func (f fixture) everyPage(t *testing.T) {
	rig.Eventually(t, "the hung indexer is an incident too", func() bool {
		open := rig.Must(f.demo.API.Incidents(t.Context(), "search"))(t)
		return slices.ContainsFunc(open, func(i wire.Incident) bool { return i.Subject.Name == "search.index" })
	})
	pages := map[string]string{"overview": "", "special-name": queuePath(stack.SpecialNameQueues[1])}
	pages["incident"] = display.IncidentPath(rig.Must(f.demo.API.Incidents(t.Context(), ""))(t)[0].ID)
	for _, name := range []string{"incidents", "history", "report", "nodes", "audit", "silences",
		"notifications", "sources"} {
		pages[name] = name
	}
	pages["manual"], pages["manual-tables"], pages["manual-rule"] = "docs", "docs/contracts", display.RulePath(model.Wait)
	queues := []string{"payments.charge", "shipping.labels", "inventory.reserve", "search.index", "emails.send"}
	for _, name := range queues {
		pages[name] = queuePath(name)
	}
	for name, path := range pages {
		f.open(t, path)
		f.expect(t, `document.querySelectorAll("main img, #error").length`, "0")
		for _, s := range screens {
			f.emulate(t, s)
			f.expectFits(t, s)
			f.expect(t, colorScheme, s.scheme)
			f.screenshot(t, name+"-"+s.name)
		}
	}
	f.emulate(t, screens[0])
}

func (f fixture) thumperStops(t *testing.T) {
	const warned = `document.getElementById("offline").checkVisibility()`
	f.open(t, "")
	f.expect(t, warned, "false")
	f.demo.Thumper.Stop()
	f.await(t, warned)
	f.expect(t, `[document.title, getComputedStyle(document.getElementById("page")).filter]`,
		"Not answering · Thumper,grayscale(1)")
	f.screenshot(t, "not-answering")

	serve := f.demo.Command("serve", "--listen", strings.TrimPrefix(f.demo.URL, "http://"), "--state", t.TempDir())
	restarted := rig.Must(rig.Start(serve))(t)
	defer restarted.Stop()
	f.await(t, "!"+warned)
}
