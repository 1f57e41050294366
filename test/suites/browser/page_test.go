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
	headline = `document.querySelector("h1").textContent`
	rows     = `[...document.querySelectorAll(".queues tbody th a")]`
	names    = rows + `.map(a => a.textContent).join()`
)

// visit is someone at the page, which they reach through a proxy under a path prefix.
type visit struct {
	*browser
	demo *stack.Stack
	base string
}

func TestThePageDuringTheDemo(t *testing.T) {
	demo := rig.Must(stack.Start(t.Context(), stack.Options{AwkwardNames: true}))(t)
	defer demo.Close()
	proxy := httptest.NewServer(http.StripPrefix("/ops/thumper", httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(demo.URL))(t))))
	defer proxy.Close()
	v := visit{newBrowser(t), demo, proxy.URL + "/ops/thumper/"}
	v.wear(t, looks[0])

	t.Run("an incident appears by itself, and the reader is not disturbed", v.refreshes)
	t.Run("search and filters are in the address, and work by keyboard", v.filters)
	t.Run("awkward names stay text, and lead to their own pages", v.awkwardNames)
	t.Run("a queue's page has charts, answers and the broken hop", v.queuePages)
	t.Run("every page fits every screen", v.everyPage)
	if console := v.console(); len(console) > 0 {
		t.Errorf("the console is not empty:\n%s", strings.Join(console, "\n"))
	}
	t.Run("the page says so when Thumper stops answering", v.thumperStops)
}

func (v visit) open(t *testing.T, path string) {
	t.Helper()
	v.do(t, chromedp.Navigate(v.base+path))
}

func queuePath(name string) string {
	return display.QueuePath("shop", model.QueueID{Vhost: "/", Name: name})
}

func incidentOf(queue string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(".incident")].find(card => card.querySelector("h3").textContent === %q)`, queue)
}

func (v visit) refreshes(t *testing.T) {
	v.open(t, "")
	v.do(t, chromedp.SendKeys(chromedp.ID("search"), "ents"+kb.Home+"paym"))
	v.expect(t, "window.sameDocument = true", "true")
	v.demo.Shop.Break(app.CardProcessorDown, app.IndexerHangs)
	v.await(t, incidentOf("payments.charge"))
	v.expect(t, `[window.sameDocument, document.activeElement.id, document.activeElement.value, document.activeElement.selectionStart]`, "true,search,payments,4")

	v.wear(t, looks[2])
	defer v.wear(t, looks[0])
	const state = `[window.finding.isConnected, window.finding.open, scrollY > 0]`
	v.expect(t, `(window.finding = `+incidentOf("payments.charge")+`.querySelector("details"), finding.firstElementChild.click(), scrollTo(0, 300), `+state+`)`, "true,true,true")
	v.awaitRefresh(t)
	v.expect(t, state, "true,true,true")
}

func (v visit) filters(t *testing.T) {
	v.open(t, "")
	v.do(t, chromedp.KeyEvent(kb.Tab))
	v.expect(t, "document.activeElement.textContent", "Skip to content")
	// chromedp types a key's character even where the page has taken the key, so that is rubbed out.
	v.do(t, chromedp.KeyEvent("/"+kb.Backspace+"search.ind"))
	v.await(t, names+` === "search.index"`)
	v.expect(t, "location.search", "?q=search.ind")

	v.do(t, chromedp.Focus(chromedp.ID("clear")), chromedp.KeyEvent(kb.Enter))
	v.await(t, rows+`.length > 10 && document.getElementById("search").value === ""`)
	v.do(t, chromedp.Focus(chromedp.CSS(`#owners a[href$="owner=warehouse"]`)), chromedp.KeyEvent(kb.Enter))
	v.await(t, names+` === "inventory.reserve" && document.getElementById("filter-owner").value === "warehouse"`)
	v.do(t, chromedp.Reload())
	v.expect(t, names, "inventory.reserve")
	v.do(t, chromedp.Focus(chromedp.CSS(".queues tbody th a")), chromedp.KeyEvent(kb.Enter))
	v.await(t, headline+` === "inventory.reserve"`)
}

func (v visit) awkwardNames(t *testing.T) {
	for _, name := range stack.AwkwardQueues {
		v.open(t, "?q="+url.QueryEscape(name))
		v.expect(t, names, name)
		v.do(t, chromedp.Click(chromedp.CSS(".queues tbody th a")))
		v.await(t, headline+" === "+strconv.Quote(name))
	}
}

func (v visit) queuePages(t *testing.T) {
	const verdict = `document.querySelector("#question-failures .state").textContent`
	v.open(t, queuePath("payments.charge"))
	v.await(t, `[...document.querySelectorAll(".chart")].filter(c => c.querySelector(".line").getTotalLength() > 0).length === 4`)
	v.expect(t, verdict, "kept")
	v.expect(t, `document.querySelectorAll(".path .broken").length`, "0")

	v.open(t, queuePath("inventory.reserve"))
	v.expect(t, verdict, "broken")
	v.expect(t, `document.querySelectorAll(".path .broken > .exchange").length`, "1")
}

func (v visit) everyPage(t *testing.T) {
	rig.Eventually(t, "the hung indexer is an incident too", func() bool {
		open := rig.Must(v.demo.API.Incidents(t.Context(), "search"))(t)
		return slices.ContainsFunc(open, func(i wire.Incident) bool { return i.Subject.Name == "search.index" })
	})
	pages := map[string]string{"overview": "", "awkward": queuePath(stack.AwkwardQueues[1])}
	for _, name := range []string{"incidents", "nodes", "audit", "silences", "notifications", "sources"} {
		pages[name] = name
	}
	for _, name := range []string{"payments.charge", "shipping.labels", "inventory.reserve", "search.index", "emails.send"} {
		pages[name] = queuePath(name)
	}
	for name, path := range pages {
		v.open(t, path)
		v.expect(t, `document.querySelectorAll("main img, #refusal").length`, "0")
		for _, l := range looks {
			v.wear(t, l)
			v.expect(t, "document.documentElement.scrollWidth", fmt.Sprint(l.width))
			v.expect(t, `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? "dark" : "light"`, l.scheme)
			v.screenshot(t, name+"-"+l.name)
		}
	}
	v.wear(t, looks[0])
}

func (v visit) thumperStops(t *testing.T) {
	const warned = `document.getElementById("lost").checkVisibility()`
	v.open(t, "")
	v.expect(t, warned, "false")
	v.demo.Thumper.Stop()
	v.await(t, warned)
	v.expect(t, `[document.title, getComputedStyle(document.getElementById("page")).filter]`, "Not answering · Thumper,grayscale(1)")
	v.screenshot(t, "not-answering")

	again := rig.Must(rig.Start(v.demo.Command("serve", "--listen", strings.TrimPrefix(v.demo.URL, "http://"), "--state", t.TempDir())))(t)
	defer again.Stop()
	v.await(t, "!"+warned)
}
