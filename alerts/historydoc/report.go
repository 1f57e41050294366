package historydoc

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// AllContracts makes Report list every contract.
const AllContracts = -1

// nearlyAlways allows for the time that a restart leaves unjudged.
const nearlyAlways = 0.999

// Report has one section for each owner, which lists the owner's worst contracts up to maxContracts.
func Report(r *history.Report, maxContracts int) *Document {
	const layout = "2006-01-02 15:04"
	d := &Document{Title: line("Report"), Path: reportPath(r, "")}
	if len(r.Owners) == 1 {
		d.Title, d.Path = Line{plain("Report for "), code(r.Owners[0].Owner)}, reportPath(r, r.Owners[0].Owner)
	}
	d.Intro = []Line{line("From " + r.Since.UTC().Format(layout) + " to " + r.Until.UTC().Format(layout) + " UTC.")}
	starts := "The history starts at " + r.HistorySince.UTC().Format(layout) + " UTC, so "
	switch {
	case !r.HistorySince.Before(r.Until):
		d.Intro = append(d.Intro, line(starts+"nothing is known about this period."))
		return d
	case !r.HistorySince.IsZero():
		d.Intro = append(d.Intro, line(starts+"it covers only part of this period, and not the period before."))
	case slices.ContainsFunc(r.Owners, func(o history.OwnerReport) bool { return o.Previous == nil }):
		d.Intro = append(d.Intro, line("The history does not cover the period before, so no change is shown."))
	default:
		d.Intro = append(d.Intro, line("It is compared with the period of the same length before."))
	}
	for i := range r.Owners {
		o := &r.Owners[i]
		s := ownerSection(o, maxContracts)
		s.Heading = Line{{Text: o.Owner, Code: true, Path: reportPath(r, o.Owner)}}
		d.Sections = append(d.Sections, s)
	}
	return d
}

func reportPath(r *history.Report, owner string) string {
	query := url.Values{"since": {r.Since.UTC().Format(time.RFC3339)}, "until": {r.Until.UTC().Format(time.RFC3339)}}
	if owner != "" {
		query.Set("owner", owner)
	}
	return "report?" + query.Encode()
}

func ownerSection(o *history.OwnerReport, maxContracts int) (s Section) {
	if o.Incidents == 0 && o.StillOpen == 0 && o.Mentions == 0 && o.DeadLettered == 0 && o.Lost == 0 {
		s.Lines = []Line{quietLine(o)}
		if len(o.Contracts) < 2 || o.Contracts[0].Kept >= nearlyAlways { // the line says it all
			return s
		}
	} else {
		s.Facts = figures(o)
	}
	if n := o.Noisiest; n != nil {
		s.Lines = append(s.Lines, slices.Concat(
			line("The noisiest queue was "), subjectLine(n.Subject, display.HistoryPath(n.Subject)),
			Line{plain(", with "), code(n.Rule), plain(" in " + display.Plural(int64(n.Incidents), "incident") +
				". The rule would not have fired with "), code(n.Setting), plain(" in its contract.")}))
	}
	shown := o.Contracts
	if maxContracts != AllContracts && len(shown) > maxContracts {
		shown = shown[:maxContracts]
		s.Footnote = "And " + display.Plural(int64(len(o.Contracts)-maxContracts), "more contract") +
			", kept at least as well."
	}
	if len(shown) > 0 {
		s.Table = &Table{Columns: []string{"Contract", "Kept", "Broken", "Unjudged"}}
	}
	for _, c := range shown {
		s.Table.Rows = append(s.Table.Rows, Row{contractName(c), []string{share(c.Kept), share(c.Broken), share(c.Unjudged)}})
	}
	return s
}

func contractName(c history.ContractReport) Line {
	return Line{code(c.Name), plain(" on "), code(c.Cluster)}
}

func quietLine(o *history.OwnerReport) Line {
	text := "No incidents, dead letters or losses"
	if o.Previous != nil && o.Previous.Incidents > 0 {
		text += " (down from " + display.Plural(int64(o.Previous.Incidents), "incident") + ")"
	}
	if o.Time == nil {
		return line(text + ".")
	}
	text += ". " + display.Plural(int64(len(o.Contracts)), "contract") + " kept " + share(o.Time.Kept) + " of the time"
	if o.Time.Kept < 1 {
		text += " (" + notKept(*o.Time) + ")"
	}
	return line(text + ".")
}

func figures(o *history.OwnerReport) []Fact {
	before := cmp.Or(o.Previous, &history.Figures{})
	count := func(label string, is, was int64, details string) Fact {
		f := Fact{Label: label, Value: line(humanize.Comma(is)), Note: details}
		if o.Previous != nil {
			f.Note = joinNotes(details, change(is, was, humanize.Comma))
		}
		return f
	}
	facts := []Fact{
		count("Incidents", int64(o.Incidents), int64(before.Incidents), severities(&o.Figures)),
		{Label: "Still open", Value: line(humanize.Comma(int64(o.StillOpen)))},
		times("Time to acknowledge", o.TimeToAcknowledge, before.TimeToAcknowledge, "none acknowledged"),
		times("Time to resolve", o.TimeToResolve, before.TimeToResolve, "none resolved"),
		count("Mentions", o.Mentions, before.Mentions, "in "+display.Plural(o.Notifications, "notification")),
		count("Messages dead-lettered", o.DeadLettered, before.DeadLettered, ""),
		count("Messages lost", o.Lost, before.Lost, ""),
	}
	if o.Time != nil {
		kept := Fact{Label: "Contracts kept", Value: line(share(o.Time.Kept)), Note: notKept(*o.Time)}
		if before.Time != nil {
			kept.Note = joinNotes(kept.Note, change(o.Time.Kept, before.Time.Kept, share))
		}
		facts = append(facts, kept)
	}
	return facts
}

func severities(f *history.Figures) string {
	var parts []string
	for i, n := range []int{f.Critical, f.Warning, f.Info} {
		if n > 0 {
			severity := []model.Severity{model.Critical, model.Warning, model.Info}[i]
			parts = append(parts, humanize.Comma(int64(n))+" "+string(severity))
		}
	}
	return strings.Join(parts, ", ")
}

func times(label string, is, was history.Times, none string) Fact {
	if is.Count == 0 {
		return Fact{Label: label, Value: line("–"), Note: none}
	}
	seconds := func(value float64) string { return display.Value(model.Seconds, value) }
	f := Fact{Label: label, Value: line(seconds(is.Median)), Note: "1 incident"}
	if is.Count > 1 {
		f.Note = "median of " + humanize.Comma(int64(is.Count)) + ", longest " + seconds(is.Longest)
	}
	if was.Count > 0 {
		f.Note = joinNotes(f.Note, change(is.Median, was.Median, seconds))
	}
	return f
}

func change[T int64 | float64](is, was T, format func(T) string) string {
	switch {
	case format(is) == format(was):
		return "unchanged"
	case is > was:
		return "up from " + format(was)
	}
	return "down from " + format(was)
}

func joinNotes(details, change string) string { return strings.TrimPrefix(details+"; "+change, "; ") }

func notKept(s history.Shares) string {
	return "broken " + share(s.Broken) + ", unjudged " + share(s.Unjudged)
}

// share is 0% or 100% only if that is exact.
func share(part float64) string {
	const step = 0.001
	switch {
	case part > 0 && part < step:
		return "<0.1%"
	case part < 1 && part > 1-step:
		return ">99.9%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", 100*part), ".0") + "%"
}
