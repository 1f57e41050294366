package historydoc

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/thumper/thumper/display"
)

// Text writes the document for a terminal. It escapes control characters.
func (d *Document) Text() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	write := func(indent string, cells ...string) {
		for i := range cells {
			cells[i] = display.Printable(cells[i])
		}
		fmt.Fprintln(columns, indent+strings.Join(cells, "\t"))
	}
	write("", d.Title.String())
	for _, l := range d.Intro {
		write("", l.String())
	}
	for _, s := range d.Sections {
		write("\n", s.Heading.String())
		for _, f := range s.Facts {
			write("  ", f.Label, f.WithNote().String())
		}
		for _, e := range s.Entries {
			write("  ", timestamp(e.At), e.Line.String())
		}
		for _, l := range s.Lines {
			write("  ", l.String())
		}
		if s.Table != nil {
			write("\n  ", append([]string{}, s.Table.Columns...)...)
			for _, row := range s.Table.Rows {
				write("  ", append([]string{row.Name.String()}, row.Values...)...)
			}
		}
		if s.Footnote != "" {
			write("  ", s.Footnote)
		}
	}
	_ = columns.Flush() // writing to a Builder cannot fail
	return out.String()
}
