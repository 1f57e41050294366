package historydoc_test

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

// documents are the report and the timeline of a history in which users wrote only this text.
func documents(t *testing.T, text string) (report, incident *historydoc.Document) {
	t.Helper()
	fx, id := apitest.PastShop(t, text)
	return historydoc.Report(new(apitest.GetJSON[history.Report](t, fx, "report")), historydoc.AllContracts),
		historydoc.Incident(new(apitest.GetJSON[history.Timeline](t, fx, "history/"+id)))
}

func TestTextAndMarkdown(t *testing.T) {
	report, incident := documents(t, "pay.refund")
	rig.Golden(t, "testdata/report.txt", report.Text()+"\n"+report.Markdown(""))
	rig.Golden(t, "testdata/incident.txt", incident.Text()+"\n"+incident.Markdown("https://thumper.example.com"))
}

var (
	tag      = regexp.MustCompile(`<[^>]*>`)
	codeSpan = regexp.MustCompile(`<code>[^<]*</code>`)
	// GitHub finds these in the text after parsing, except in code.
	reference = regexp.MustCompile(`@\w|#\d|:[a-z]+:|\$`)
)

func toHTML(t *testing.T, d *historydoc.Document) string {
	t.Helper()
	var out bytes.Buffer
	rig.Check(t, goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(d.Markdown("")), &out))
	return out.String()
}

func TestUsersTextStaysText(t *testing.T) {
	plainReport, plainIncident := documents(t, "NAME")
	for _, name := range []string{
		apitest.AwkwardName, "a|b", `a\|b`, `a\`, "`a", "a`` b`", "``` x", " a ", "*a* _b_ ~~c~~ __d__", "&amp; &#64;a",
		"[a](https://example.com) ![b](c)", "<b>a</b> <!-- c", "<1@example.com>", "www.example.com", "(http://example.com)",
		"a@example.com @team #12 :fire: $a$", "a\n\n# b\r\n- c", "a  \tb", "주문",
	} {
		report, incident := documents(t, name)
		for d, plain := range map[*historydoc.Document]*historydoc.Document{report: plainReport, incident: plainIncident} {
			got, want := toHTML(t, d), toHTML(t, plain)
			outsideCode := codeSpan.ReplaceAllString(got, "")
			if !slices.Equal(tag.FindAllString(outsideCode, -1), tag.FindAllString(codeSpan.ReplaceAllString(want, ""), -1)) {
				t.Errorf("%q changes the structure:\n%s", name, got)
			}
			rig.Want(t, "a reference from "+name, reference.FindString(html.UnescapeString(outsideCode)), "")
			shown, times := display.Printable(name), strings.Count(want, "NAME")
			rig.Want(t, "times that Markdown shows "+shown,
				strings.Count(html.UnescapeString(tag.ReplaceAllString(got, "")), shown) >= times, true)
			rig.Want(t, "lines of text with "+shown, strings.Count(d.Text(), "\n"), strings.Count(plain.Text(), "\n"))
			apitest.WantNoText(t, d.Text()+d.Markdown(""), "\x1b", "\u202e", "\r", "\t")
		}
	}
}

func reportOf(o history.OwnerReport) *history.Report {
	return &history.Report{Since: apitest.Noon.Add(-time.Hour), Until: apitest.Noon, Owners: []history.OwnerReport{o}}
}

func TestOnlyAnExactShareIsZeroOrAll(t *testing.T) {
	for broken, want := range map[float64]string{
		0: "kept 100% of the time.", 1e-8: "kept >99.9% of the time (broken <0.1%, unjudged 0%)",
		0.001: "kept 99.9% of the time (broken 0.1%,", 0.9996: "kept <0.1% of the time (broken >99.9%,",
		1: "kept 0% of the time (broken 100%,",
	} {
		figures := history.Figures{Time: &history.Shares{Kept: 1 - broken, Broken: broken}}
		rig.WantText(t, historydoc.Report(reportOf(history.OwnerReport{Figures: figures}), 0).Text(), want)
	}
}

func TestAReportSaysWhatTheHistoryDoesNotCover(t *testing.T) {
	r := reportOf(history.OwnerReport{Owner: "payments", Figures: history.Figures{Incidents: 2}})
	for start, want := range map[time.Time]string{
		{}: "does not cover the period before", r.Since.Add(time.Minute): "covers only part of this period",
		r.Until: "nothing is known about this period",
	} {
		r.HistorySince = start
		text := historydoc.Report(r, 0).Text()
		rig.WantText(t, text, want)
		apitest.WantNoText(t, text, "up from", "unchanged")
	}
}
