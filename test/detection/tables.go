package detection

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/test/cases"
)

const clearMargin = 10 * time.Second

// totals are one monitor's outcomes over all cases.
type totals struct {
	caught, rightCause, once, alerts, replies, falseAlarms, gapNotices int
	// sooner and later count the faults with an alert at least clearMargin before or after Thumper's.
	sooner, later int
	// delays are those of the faults that every monitor has caught.
	delays []time.Duration
}

func (r *results) totals(m monitor, list []cases.Case) (t totals) {
	count := func(total *int, yes bool) {
		if yes {
			*total++
		}
	}
	for _, c := range list {
		o := r.outcomes[m][c.Name]
		count(&t.caught, o.alerts > 0)
		count(&t.rightCause, o.rightCause)
		count(&t.once, o.alerts == 1)
		count(&t.falseAlarms, o.falseAlarms > 0)
		count(&t.gapNotices, o.gapNotices > 0)
		if own := r.outcomes[monitor{thumper, m.statistics}][c.Name]; own.alerts > 0 && o.alerts > 0 {
			count(&t.sooner, own.delay-o.delay >= clearMargin)
			count(&t.later, o.delay-own.delay >= clearMargin)
		}
		t.alerts, t.replies = t.alerts+o.alerts, t.replies+o.replies
		if !slices.ContainsFunc(monitors, func(other monitor) bool { return r.outcomes[other][c.Name].alerts == 0 }) {
			t.delays = append(t.delays, o.delay)
		}
	}
	slices.Sort(t.delays)
	return t
}

func (o outcome) String() string {
	var parts []string
	if o.alerts > 0 {
		parts = append(parts, fmt.Sprintf("%.0f s", o.delay.Seconds()))
		if !o.rightCause {
			parts = append(parts, "wrong cause")
		}
	}
	for _, count := range []struct {
		n, usual int
		what     string
	}{{o.alerts, 1, "alerts"}, {o.replies, 0, "in thread"}, {o.falseAlarms, 0, "false"}, {o.gapNotices, 0, "blind"}} {
		if count.n > count.usual {
			parts = append(parts, fmt.Sprint(count.n, " ", count.what))
		}
	}
	if parts == nil {
		return "-"
	}
	return strings.Join(parts, ", ")
}

// markdown has the totals, and then a row for each case.
func (r *results) markdown(list []cases.Case) string {
	var text strings.Builder
	row := func(first string, cell func(monitor) string) {
		text.WriteString("| " + first)
		for _, m := range monitors {
			text.WriteString(" | " + cell(m))
		}
		text.WriteString(" |\n")
	}
	table := func(title, first string) {
		fmt.Fprintf(&text, "\n### %s\n\n", title)
		row(first, monitor.String)
		row("---", func(monitor) string { return "---" })
	}
	total := func(name string, value func(totals) int) {
		row(name, func(m monitor) string { return fmt.Sprint(value(r.totals(m, list))) })
	}
	healthy := slices.DeleteFunc(slices.Clone(list), func(c cases.Case) bool { return isFault(&c) })
	faults := slices.DeleteFunc(slices.Clone(list), func(c cases.Case) bool { return !isFault(&c) })

	table(fmt.Sprintf("Detection of %d faults, beside %d healthy look-alikes", len(faults), len(healthy)), "Measure")
	total("Faults that the right owner heard of", func(t totals) int { return t.caught })
	total("With the right cause", func(t totals) int { return t.rightCause })
	total("With exactly one alert", func(t totals) int { return t.once })
	total("Alerts about faults", func(t totals) int { return t.alerts })
	total("Replies in a thread, with no mention", func(t totals) int { return t.replies })
	total("Cases with a false alarm", func(t totals) int { return t.falseAlarms })
	total("Cases with a notice that a limit cannot be judged", func(t totals) int { return t.gapNotices })
	row("Alerts to another owner", func(m monitor) string { return fmt.Sprint(r.others[m]) })
	total("Faults reported at least 10 s before Thumper", func(t totals) int { return t.sooner })
	total("Faults reported at least 10 s after Thumper", func(t totals) int { return t.later })
	if common := len(r.totals(monitors[0], list).delays); common > 0 {
		total(fmt.Sprintf("Median seconds to alert, of the %d faults that all caught", common),
			func(t totals) int { return int(t.delays[common/2].Round(time.Second).Seconds()) })
	}
	for _, group := range []struct {
		title string
		list  []cases.Case
	}{{"Each fault", faults}, {"Each healthy look-alike", healthy}} {
		table(group.title, "Case")
		for _, c := range group.list {
			row(c.Name, func(m monitor) string { return r.outcomes[m][c.Name].String() })
		}
	}
	return text.String()
}
