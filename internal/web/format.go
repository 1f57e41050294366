package web

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// absent stands where a number is unknown, so that it never reads as 0.
const absent = "–"

var formats = template.FuncMap{
	"ruleURL": display.RuleURL,
	"asset":   func(name string) string { return assets()[name] },
	"name":    display.Printable,
	"comma":   comma,
	"count":   formatCount,
	"bytes":   formatBytes,
	"seconds": formatSeconds,
	"span":    display.Duration,
	"plural":  func(n int, noun string) string { return display.Plural(int64(n), noun) },
	"minus":   func(a, b int) int { return a - b },
	"stamp":   stamp,
	"opening": func(text string) string { line, _, _ := strings.Cut(text, "\n"); return line },
	"rest":    func(text string) string { _, rest, _ := strings.Cut(text, "\n"); return rest },
	"anchor":  anchor,
	"clip":    func(most int, text string) string { return display.Clip(text, most) },
	"where":   where,
	"label":   func(s State) string { return strings.ReplaceAll(s.String(), "-", " ") },
	"covers":  covers,
	"queueAt": func(cluster, vhost, name string) string {
		return display.QueuePath(cluster, model.QueueID{Vhost: vhost, Name: name})
	},
}

func comma(n int) string { return humanize.Comma(int64(n)) }

func formatCount(n model.Count) string {
	if !n.Known {
		return absent
	}
	return humanize.Comma(n.Value)
}

func formatBytes(n model.Count) string {
	if !n.Known {
		return absent
	}
	return display.Value(model.Bytes, float64(n.Value))
}

func formatSeconds(n model.Maybe[float64]) string {
	if !n.Known {
		return absent
	}
	return display.Value(model.Seconds, n.Value)
}

// compact writes an axis's number in a few characters: 0.5, 12, 2.5k.
func compact(value float64) string {
	switch {
	case value < 1:
		return humanize.Ftoa(math.Round(value*100) / 100)
	case value < 1000:
		return humanize.Ftoa(tenths(value))
	}
	return strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
}

// anchor makes an element's ID from what it shows, so that a refresh finds it again after the list has moved.
func anchor(parts ...any) string {
	hash := fnv.New64a()
	fmt.Fprintln(hash, parts...)
	return fmt.Sprintf("a%x", hash.Sum64())
}

// evidence is a finding's summary, which says "it" of its queue, for a reader who has the queue named here in mind.
func evidence(f *model.Finding, here string) string {
	if f.Queue == "" || f.Queue == here || strings.Contains(f.Summary, f.Queue) && !strings.Contains(here, f.Queue) {
		return f.Summary
	}
	return f.Queue + ": " + f.Summary
}

// sentence makes one of a summary. It leaves alone a first word that may be a name.
func sentence(summary string) string {
	switch word, _, _ := strings.Cut(summary, " "); word {
	case "it", "its", "the", "a", "no", "none", "for", "exchange":
		summary = strings.ToUpper(word[:1]) + summary[1:]
	}
	return summary + "."
}

// where links to the page that shows a subject best.
func where(s model.Subject) string {
	switch s.Kind {
	case model.QueueSubject:
		return display.QueuePath(s.Cluster, model.QueueID{Vhost: s.Vhost, Name: s.Name})
	case model.NodeSubject:
		return "nodes"
	}
	return "sources"
}

// Since is the time from t until now, to the second.
func (m *moment) Since(t time.Time) string { return display.Duration(m.now.Sub(t).Round(time.Second)) }

// Until is the time from now until t, to the second.
func (m *moment) Until(t time.Time) string { return display.Duration(t.Sub(m.now).Round(time.Second)) }

// Ago says how long ago something last happened.
func (m *moment) Ago(t time.Time) string {
	switch {
	case t.IsZero():
		return "never"
	case m.now.Sub(t) < time.Second:
		return "just now"
	}
	return m.Since(t) + " ago"
}

// covers says in words what a silence matches.
func covers(s model.Selector) string {
	var parts []string
	add := func(what string, names []string) {
		if len(names) > 0 {
			parts = append(parts, what+" "+display.SomeOf(names, 5))
		}
	}
	text := func(g model.Glob) string { return string(g) }
	add("queue", convert(s.Queues, text))
	add("rule", convert(s.Rules, model.Rule.String))
	add("owner", s.Owners)
	add("vhost", convert(s.Vhost, text))
	add("cluster", convert(s.Cluster, text))
	if s.Subject != "" {
		parts = append(parts, "incident "+s.Subject)
	}
	if len(parts) == 0 {
		return "everything"
	}
	return strings.Join(parts, "; ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
