package render

import (
	"strings"

	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const maxReportContracts = 5

// report is an owner's scheduled report.
func (c *composer) report() {
	d := historydoc.Report(c.post.Report, maxReportContracts)
	c.title("📊", d.Title.String())
	page := display.PageURL(c.Links, model.Subject{})
	if page != "" {
		page += d.Path
	}
	c.reserve(seeAllSize+TextSize(page), func() {
		c.addText(c.post.Note)
		for _, l := range d.Intro {
			c.addLine(reportLine(l)...)
		}
		for i := range d.Sections {
			c.reportSection(&d.Sections[i])
		}
	})
	c.seeAll(page, "thumper report")
}

func (c *composer) reportSection(s *historydoc.Section) {
	for i, f := range s.Facts {
		l := append(Line{bold(f.Label + ": ")}, reportLine(f.WithNote())...)
		if i == 0 {
			c.Preview = f.Label + ": " + f.WithNote().String()
			c.addParagraph(l...)
		} else {
			c.addLine(l...)
		}
	}
	for _, l := range s.Lines {
		if c.addParagraph(reportLine(l)...) && c.Preview == "" {
			c.Preview = l.String()
		}
	}
	if s.Table == nil || !c.addParagraph(bold("Contracts, least kept first")) {
		return
	}
	for _, row := range s.Table.Rows {
		shares := make([]string, len(row.Values))
		for i, value := range row.Values {
			shares[i] = strings.ToLower(s.Table.Columns[i+1]) + " " + value
		}
		c.addLine(append(append(Line{plain("• ")}, reportLine(row.Name)...), plain(": "+strings.Join(shares, ", ")))...)
	}
	c.addText(s.Footnote)
}

func reportLine(l historydoc.Line) (spans Line) {
	for _, span := range l {
		if span.Code {
			spans = append(spans, Span{Text: shortName(span.Text), Code: true})
		} else {
			spans = append(spans, plain(span.Text))
		}
	}
	return spans
}
