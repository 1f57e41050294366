// Package display writes values for people: durations, counts, links, and users' text made safe for a terminal
// or a shell. It does no I/O.
package display

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
)

// Printable escapes control and text direction characters, so that untrusted
// text cannot move the cursor or reorder the line that it is printed in.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unprintable(r) {
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func unprintable(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r)
	}
	return r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// ShellQuote makes text one word of a POSIX shell command.
func ShellQuote(text string) string {
	special := func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("_./:@%+,-", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Duration writes a duration rounded for reading: 250ms, 1.7s, 45s, 12m30s, 3h5m, 2d4h.
func Duration(d time.Duration) string {
	unit := time.Millisecond
	switch {
	case d >= 24*time.Hour:
		unit = time.Hour
	case d >= time.Hour:
		unit = time.Minute
	case d >= 2*time.Second:
		unit = time.Second
	case d >= time.Second:
		return d.Round(time.Second / 10).String()
	}
	return prommodel.Duration(max(d, 0).Round(unit)).String()
}

// Plural writes "1 message" or "5,000 messages".
func Plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(n) + " " + noun + "s"
}

// SomeOf lists at most limit names and counts the rest: "a, b, c and 4 more".
func SomeOf(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:limit], ", ") + " and " + humanize.Comma(int64(len(names)-limit)) + " more"
}

// Clip shortens text to at most maxBytes. It cuts between two characters, and marks the cut.
func Clip(text string, maxBytes int) string {
	const mark = "…"
	if len(text) <= maxBytes {
		return text
	}
	end := max(maxBytes-len(mark), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}

// Value writes a value with its unit.
func Value(u model.Unit, value float64) string {
	switch u {
	case "":
		return ""
	case model.Seconds:
		return Duration(time.Duration(value * float64(time.Second)))
	case model.Bytes:
		return humanize.IBytes(uint64(max(value, 0)))
	case model.Ratio:
		return humanize.FtoaWithDigits(value*100, 1) + "%"
	}
	return Plural(int64(value), string(u))
}
