package metrics

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Family describes one metric.
type Family struct {
	Name, Help string
	Labels     []string
}

// Type is "counter" or "gauge".
func (f Family) Type() string {
	if strings.HasSuffix(f.Name, "_total") {
		return "counter"
	}
	return "gauge"
}

// Families lists every metric of Thumper's own, sorted by name.
func Families() []Family {
	all := []Family{findingFamily}
	for _, f := range queueFamilies {
		all = append(all, f.Family)
	}
	for _, f := range healthFamilies {
		all = append(all, f.Family)
	}
	slices.SortFunc(all, func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (f Family) header() *chunk {
	return compress(func(w io.Writer) { fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", f.Name, f.Help, f.Name, f.Type()) })
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// appendLabel adds name="value" and a comma, which endLabels takes back.
func appendLabel(line []byte, name, value string) []byte {
	line = append(append(line, name...), '=', '"')
	return append(append(line, labelEscaper.Replace(labelValue(value))...), '"', ',')
}

func endLabels(line []byte) []byte { return append(line[:len(line)-1], '}', ' ') }

// labelValue spells out bytes that are not UTF-8, since one of them would fail the whole scrape.
func labelValue(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}
