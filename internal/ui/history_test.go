package ui_test

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestNamesInTheHistoryStayTextAndCanBeFound(t *testing.T) {
	for _, name := range []string{apitest.AwkwardName, strings.Repeat(`a* \`, 30)} {
		fx, id := apitest.PastShop(t, name)
		search := display.HistoryPath(model.Subject{Cluster: "prod", Name: name})
		for _, path := range []string{search, display.IncidentPath(id), "report"} {
			body := fx.Get(t, "/"+path)
			apitest.WantNoText(t, body, "<script>alert", "\x1b", "\u202e")
			rig.WantText(t, html.UnescapeString(body), display.Printable(name))
		}
		rig.WantText(t, fx.Get(t, "/"+search), display.IncidentPath(id))
		rig.WantText(t, fx.Get(t, "/notifications"), display.IncidentPath(id))
		rig.WantText(t, fx.Get(t, "/incidents"), display.IncidentPath(fx.Open[0].ID))
		rig.WantText(t, html.UnescapeString(fx.Get(t, "/"+apitest.QueuePath(name))), search)
		markdown := fx.Call("GET", "/report?format=markdown", "")
		rig.Want(t, "type of the Markdown", markdown.Header().Get("Content-Type"), "text/plain; charset=utf-8")
	}
}

func TestTheHistoryIsPaged(t *testing.T) {
	fx := apitest.New()
	fx.AddPast(t, "old", "former", apitest.Noon.Add(-time.Hour), 31)
	first := fx.Get(t, "/history?owner=former")
	rig.WantText(t, first, `<option value="former" selected>`)
	apitest.WantNoText(t, first, ">old-0<")
	next := regexp.MustCompile(`id="next" href="\.([^"]*)`).FindStringSubmatch(first)[1]
	second := fx.Get(t, html.UnescapeString(next))
	rig.WantText(t, second, ">old-0<")
	apitest.WantNoText(t, second, ">old-1<", `rel="next"`)
}

func TestAnIncidentsChartLeavesAGapOpen(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("orders", "payments")
	apitest.AddHistory(q)
	q.History[len(q.History)/2].UnseenSeconds = 60
	in := fx.Fire(q, model.Backlog)
	fx.History.ObserveReport(fx.Report)
	fx.History.ObserveIncidents(fx.Now, "prod", fx.Open, &silence.Snapshot{})
	page := fx.Get(t, "/"+display.IncidentPath(in.ID))
	line := regexp.MustCompile(`class="line ready" d="([^"]*)`).FindStringSubmatch(page)[1]
	rig.Want(t, "parts of the line", strings.Count(line, "M"), 2)
	rig.WantText(t, page, `class="line firing" d="M50 0V100"`)
	rig.WantText(t, page, "still open")
}
