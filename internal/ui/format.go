package ui

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// unknownNumber is shown in place of an unknown number, which must not look like 0.
const unknownNumber = "–"

var funcs = template.FuncMap{
	"printable":  display.Printable,
	"duration":   display.Duration,
	"timestamp":  wire.Timestamp,
	"covers":     wire.Covers,
	"period":     display.Period,
	"lostBy":     display.LostBy,
	"ending":     wire.Ending,
	"pastEnding": historydoc.Ending,
	"pastRules":  historydoc.Rules,
	"number":     humanize.Comma,
	"minute":     func(t time.Time) string { return t.UTC().Format("Jan 2 15:04 UTC") },
	"messages":   func(n int64) string { return display.Plural(n, "message") },
	"count":      formatCount,
	"bytes":      formatBytes,
	"seconds":    formatSeconds,
	"wait":       formatWait,
	"meter":      newMeter[int64],
	"elementID":  elementID,
	"comma":      func(n int) string { return humanize.Comma(int64(n)) },
	"plural":     func(n int, noun string) string { return display.Plural(int64(n), noun) },
	"clip":       func(maxBytes int, text string) string { return display.Clip(text, maxBytes) },
	"label":      func(s wire.State) string { return strings.ReplaceAll(s.String(), "-", " ") },
	"join":       strings.Join,
	"splitN":     strings.SplitN,
	"add":        func(a, b int) int { return a + b },
	"subtract":   func(a, b int) int { return a - b },
	"min":        func(a, b int) int { return min(a, b) },

	"rulePath":     display.RulePath,
	"staticURL":    func(name string) string { return staticURLs()[name] },
	"subjectName":  display.SubjectName,
	"subjectPath":  display.SubjectPath,
	"incidentPath": display.IncidentPath,
	"historyPath":  display.HistoryPath,
	"queuePath": func(cluster, vhost, name string) string {
		return display.QueuePath(cluster, model.QueueID{Vhost: vhost, Name: name})
	},
}

func formatCount(n model.Count) string {
	if !n.Known {
		return unknownNumber
	}
	return humanize.Comma(n.Value)
}

func formatBytes(n model.Count) string { return formatValue(model.Bytes, n) }

func formatSeconds(n model.Maybe[float64]) string { return formatValue(model.Seconds, n) }

func formatValue[T int64 | float64](unit model.Unit, n model.Maybe[T]) string {
	if !n.Known {
		return unknownNumber
	}
	return display.Value(unit, float64(n.Value))
}

func formatWait(q wire.Queue) string {
	if q.Wait.Known && q.WaitAtLeast {
		return "≥ " + formatSeconds(q.Wait)
	}
	return formatSeconds(q.Wait)
}

// formatShort writes a number in a few characters: 0.25, 12, 2.5k.
func formatShort(value float64) string {
	const kilo = 1000
	switch {
	case value < 1:
		return humanize.Ftoa(math.Round(value*100) / 100)
	case value < kilo:
		return humanize.Ftoa(roundTenth(value))
	}
	return strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
}

func roundTenth(value float64) float64 { return math.Round(value*10) / 10 }

func percent(part, whole float64) float64 {
	const minWhole = 1e-9 // avoids a division by zero
	return roundTenth(100 * part / max(whole, minWhole))
}

// elementID makes an ID from what an element shows, so that a refresh finds the element after it has moved.
func elementID(parts ...any) string {
	hash := fnv.New64a()
	fmt.Fprintln(hash, parts...)
	return fmt.Sprintf("a%x", hash.Sum64())
}
