// Package terminal builds the output of commands. It escapes control characters, so that
// untrusted text cannot move the cursor or start a new line.
package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/thumper/thumper/display"
)

// Text collects lines and tables.
type Text struct{ strings.Builder }

// Line adds exactly one line, even if its arguments contain line breaks.
func (t *Text) Line(format string, args ...any) {
	t.WriteString(display.Printable(fmt.Sprintf(format, args...)) + "\n")
}

// Table adds rows in columns, under a heading. An empty cell shows as a dash.
func (t *Text) Table(heading []string, rows [][]string) {
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = display.Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // writing to a Builder cannot fail
}

// JSON escapes the control and direction characters that a JSON encoder leaves unescaped.
func JSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r > '~' && display.Printable(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
