package dlq

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// How much of each value the text shows.
const (
	maxShownSources = 3
	maxShownError   = 80
	maxShownHeader  = 200
	maxHexDump      = 256
)

func number(n int) string   { return humanize.Comma(int64(n)) }
func messages(n int) string { return display.Plural(int64(n), "message") }

// Text is the listing for people.
func (l *Listing) Text() string {
	var page terminal.Text
	var rows [][]string
	for _, q := range l.Queues {
		depth, trend := Unknown, Unknown
		if q.Depth.Known {
			depth = humanize.Comma(q.Depth.Value)
		}
		span := display.Value(model.Seconds, q.Seconds)
		if q.Change.Is(0) {
			trend = "steady for " + span
		} else if q.Change.Known {
			trend = fmt.Sprintf("%+d in %s", q.Change.Value, span)
		}
		if q.Consumers.Value > 0 {
			trend += ", being consumed"
		}
		sources := display.SomeOf(q.Sources, maxShownSources)
		rows = append(rows, []string{q.Cluster, q.Vhost, q.Name, depth, trend, sources, q.Owner})
	}
	if len(rows) == 0 {
		page.Line("Found no dead-letter queue.")
	} else {
		page.Table([]string{"CLUSTER", "VHOST", "QUEUE", "DEPTH", "TREND", "SOURCES", "OWNER"}, rows)
		page.Line("")
	}
	if l.More > 0 {
		page.Line("And %s more.", number(l.More))
	}
	for _, problem := range l.Unseen {
		page.Line("Not listed: %v", problem)
	}
	return page.String()
}

func (o *Outcome) notes(page *terminal.Text) {
	if o.Incomplete != "" {
		page.Line("Incomplete: %s.", o.Incomplete)
	}
	for _, m := range o.BadMessages {
		page.Line("Bad message: %s.", m)
	}
	if o.MoreBadMessages > 0 {
		page.Line("And %s more like these.", number(o.MoreBadMessages))
	}
	if o.Remedy != nil {
		o.Remedy.write(page)
	}
	if o.Consumers > 0 {
		page.Line("The queue has %s of its own, whose messages could not be read.",
			display.Plural(int64(o.Consumers), "consumer"))
	}
	if o.Cleared > 0 {
		page.Line("Removed %s that a killed run left behind.", display.Plural(int64(o.Cleared), "temporary exchange"))
	}
}

func (r *Remedy) write(page *terminal.Text) {
	for _, line := range r.lines() {
		page.Line("%s", line)
	}
}

// Text is the inspection for people.
func (i *Inspection) Text() string {
	var page terminal.Text
	page.Line("%s in vhost %s: read %s of %s; %s matched.",
		i.Queue, i.Vhost, number(i.Read), messages(i.Depth), number(i.Matched))
	if i.NotOwned > 0 {
		page.Line("%s", display.NotOwned(i.NotOwned))
	}
	i.notes(&page)
	writeGroups(&page, i.Groups)
	for _, s := range i.Samples {
		s.write(&page)
	}
	if i.SamplesCut {
		page.Line("Only %s are shown, since they are large. thumper dlq export gives all.", messages(len(i.Samples)))
	}
	return page.String()
}

func writeGroups(page *terminal.Text, groups []*Group) {
	if len(groups) == 0 {
		return
	}
	var rows [][]string
	for _, g := range groups {
		shownError, ids := display.Clip(g.Error, maxShownError), strings.Join(g.MessageIDs, " ")
		rows = append(rows, []string{number(g.Count), g.Source, g.Reason, g.Age, shownError, ids})
	}
	page.Line("")
	page.Table([]string{"COUNT", "SOURCE", "REASON", "AGE", "ERROR", "FIRST IDS"}, rows)
	page.Line("")
}

// Text is the discard for people.
func (d *Discarded) Text() string {
	var page terminal.Text
	verb := "Discarded"
	if d.DryRun {
		verb = "Dry run: would discard"
	}
	page.Line("%s %s of %s from %s.", verb, number(d.Discarded), messages(d.Depth), d.Queue)
	writeGroups(&page, d.Groups)
	d.notes(&page)
	switch {
	case d.DryRun && d.Discarded == 0:
		page.Line("Nothing was removed.")
	case d.DryRun:
		page.Line("Nothing was removed. Add --yes to discard.")
	case !d.BrokeOff:
		page.Line("%s now holds %s.", d.Queue, messages(d.Remaining))
	}
	return page.String()
}

// UndoText says how to get the messages back from the file that Saved names.
func (d *Discarded) UndoText(connectionFlags string) string {
	var page terminal.Text
	from := "--from " + display.ShellQuote(d.Saved)
	page.Line("They are saved in %s. To send them to the queues where they failed:", d.Saved)
	page.Line("  %s", d.Command("replay", connectionFlags, from+" --yes"))
	if d.NotRestorable {
		page.Line("To put them back into %s, which is another owner's queue, use the top-level token:", d.Queue)
	} else {
		page.Line("To put them back into %s:", d.Queue)
	}
	page.Line("  %s", d.Command("replay", connectionFlags, from+" --to "+display.ShellQuote(d.Queue)+" --yes"))
	return page.String()
}

func (s *Sample) write(page *terminal.Text) {
	m := s.message
	page.Line("Message %s from %s, %s", cmp.Or(m.MessageId, "without ID"), s.Source, s.Reason)
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if !strings.HasPrefix(name, "x-first-death-") && !strings.HasPrefix(name, "x-last-death-") && name != "x-death" {
			page.Line("  %s: %s", name, display.Clip(frameworks.Text(m.Headers[name]), maxShownHeader))
		}
	}
	body := string(m.Body)
	if !utf8.ValidString(body) {
		body = hex.Dump(m.Body[:min(len(m.Body), maxHexDump)])
	}
	size := display.Plural(int64(s.BodyBytes), "byte")
	page.Line("  body, %s:", strings.TrimSpace(size+" "+m.ContentType+" "+m.ContentEncoding))
	for text := range strings.Lines(body) {
		page.Line("  | %s", strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\t", "    "))
	}
	if len(m.Body) < s.BodyBytes || !utf8.Valid(m.Body) && len(m.Body) > maxHexDump {
		page.Line("  … thumper dlq export gives the rest")
	}
	page.Line("")
}

// Text is the export's summary for people.
func (e *Exported) Text() string {
	var page terminal.Text
	page.Line("Exported %s of %s. They are still in %s.", number(e.Exported), messages(e.Depth), e.Queue)
	e.notes(&page)
	return page.String()
}

var advice = map[LeftReason]string{
	AlreadySent:   "pass --again to send all again",
	UnknownOrigin: "send them with --source unknown --to QUEUE",
	NotOwned:      "use --to QUEUE",
	TooOften:      "raise --max-replays",
	TooManyQueues: "replay again",
	Missing:       "declare it, or use --to QUEUE",
	Full:          "replay again when it has room",
	Rejected:      "replay again when it has room",
	Forbidden:     "grant it, and replay again",
	Exclusive:     "use --to QUEUE",
	FailedHere:    "use --to QUEUE",
	RejectedToDLX: "replay again when it has room",
	Unsafe:        "see below",
	Unpublishable: "see below",
	NotSeenYet:    "replay again",
}

// Text is the replay for people.
func (r *Replayed) Text() string {
	var page terminal.Text
	verb, moved, left := "Replayed", "moved", "left"
	if r.DryRun {
		verb, moved, left = "Dry run: would replay", "would move", "would stay"
	}
	page.Line("%s %s of %s from %s.", verb, number(r.Replayed), messages(r.Depth), cmp.Or(r.From, r.Queue))
	var rows [][]string
	for _, t := range r.Targets {
		rows = append(rows, []string{number(t.Count), t.Queue, moved, strings.Join(t.MessageIDs, " ")})
	}
	for _, t := range r.Left {
		result := left + ": " + string(t.Why)
		if next, ok := advice[t.Why]; ok {
			result += "; " + next
		}
		rows = append(rows, []string{number(t.Count), t.Queue, result, strings.Join(t.MessageIDs, " ")})
	}
	if len(rows) > 0 {
		page.Line("")
		page.Table([]string{"COUNT", "TO", "RESULT", "FIRST IDS"}, rows)
		page.Line("")
	}
	for _, risk := range r.Risks {
		page.Line("%s could drop messages: %s.", risk.Queue, risk.Cause)
		risk.write(&page)
		page.Line("%s.", risk.override())
	}
	if r.Stopped != "" {
		page.Line("Stopped early: %s. Fix the consumer first, or pass --keep-going.", r.Stopped)
	}
	r.notes(&page)
	restored := len(r.Targets) > 0 && r.Targets[0].Queue == r.Queue
	if r.From != "" && !restored {
		page.Line("These are copies from a file: %s keeps its own %s.", r.Queue, messages(r.Remaining))
	} else if !r.DryRun && !r.BrokeOff {
		page.Line("%s now holds %s.", r.Queue, messages(r.Remaining))
	}
	if r.From != "" && !r.DryRun && r.Replayed > 0 && (r.BrokeOff || r.Failed()) {
		page.Line("A repeated replay of this file leaves out those that moved.")
	}
	switch {
	case r.DryRun && r.Replayed == 0:
		page.Line("Nothing was moved.")
	case r.DryRun:
		page.Line("Nothing was moved. Add --yes to replay.")
	case r.Record != "":
		page.Line("Record: %s", r.Record)
	}
	return page.String()
}
