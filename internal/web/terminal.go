package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/thumper/thumper/model"
)

// Briefing is what thumper status shows.
type Briefing struct {
	Status
	Incidents []Incident     `json:"incidents"`
	Sources   []SourceStatus `json:"sources"`
}

// Briefing asks for the owner's status, or everyone's for "".
func (c *Client) Briefing(ctx context.Context, owner string) (b Briefing, err error) {
	if b.Incidents, err = c.Incidents(ctx, owner); err != nil {
		return b, err
	}
	if b.Sources, err = c.Sources(ctx); err != nil {
		return b, err
	}
	b.Status, err = c.Status(ctx, owner)
	// Incidents can open and close between the calls. The headline goes by the list, and OK by both.
	b.Open, b.OK = len(b.Incidents), b.OK && len(b.Incidents) == 0
	b.Critical = len(having(b.Incidents, func(i *Incident) bool { return i.Severity == model.Critical }))
	return b, err
}

// FindIncident finds the one open incident that a name or key means. cluster and vhost may be empty.
func (c *Client) FindIncident(ctx context.Context, name, cluster, vhost string) (*Incident, error) {
	open, err := c.Incidents(ctx, "")
	if err != nil {
		return nil, err
	}
	found := having(open, func(i *Incident) bool {
		named := i.Key == name || cmp.Or(i.Subject.Name, i.Subject.Cluster) == name ||
			slices.ContainsFunc(i.Findings, func(t model.Tracked) bool { return t.Queue == name })
		return name != "" && named && fits(cluster, i.Subject.Cluster) && fits(vhost, i.Subject.Vhost)
	})
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no open incident is about %q; thumper status lists them", name)
	case 1:
		return found[0], nil
	}
	keys := convert(found, func(i *Incident) string { return model.ShellQuote(i.Key) })
	return nil, fmt.Errorf("%d open incidents are about %q; add --cluster or --vhost, or give one of these keys: %s", len(found), name, model.SomeOf(keys, 10))
}

// Title names the incident's subject and where it is.
func (i *Incident) Title() string {
	s := i.Subject
	title := strings.TrimSpace(string(s.Kind) + " " + s.Name)
	if s.Vhost != "" && s.Vhost != "/" {
		title += " in vhost " + s.Vhost
	}
	if s.Cluster != "" && (s.Kind != model.ClusterSubject || s.Name == "") {
		title += " on " + s.Cluster
	}
	return title
}

// terminal collects text in which nothing from outside can move the cursor or start a line.
type terminal struct{ strings.Builder }

func (t *terminal) line(format string, args ...any) {
	t.WriteString(model.Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (t *terminal) table(heading []string, rows [][]string) {
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	for _, cells := range append([][]string{heading}, rows...) {
		fmt.Fprintln(table, strings.Join(convert(cells, model.Printable), "\t"))
	}
	_ = table.Flush() // a Builder takes every write
}

// Text is the briefing for a terminal. Ages are by the server's clock.
func (b Briefing) Text() string {
	var t terminal
	clock := &moment{now: b.At}
	t.line("%s.", b.Headline())
	for _, p := range b.Problems {
		t.line("%s: %s", p.Title(), p.Error())
	}
	for i := range b.Incidents {
		t.incident(&b.Incidents[i], clock)
	}
	if b.Pending+b.Audit+b.Silences > 0 {
		t.line("")
		t.line("Also: %s, %s, %s.", model.Plural(int64(b.Pending), "pending finding"),
			model.Plural(int64(b.Audit), "audit finding"), model.Plural(int64(b.Silences), "silence"))
	}
	if len(b.Sources) > 0 {
		t.line("")
		t.table([]string{"CLUSTER", "SOURCE", "STATE", "LAST ANSWER", "PERIOD"}, convert(b.Sources, func(s SourceStatus) []string {
			return []string{s.Cluster, s.Name(), s.Condition(), clock.Ago(s.LastSuccess), model.Span(s.Period)}
		}))
	}
	return t.String()
}

func (t *terminal) incident(i *Incident, clock *moment) {
	t.line("")
	t.line("%s  %s  (%s, for %s)", strings.ToUpper(string(i.Severity)), i.Title(), strings.Join(i.Owners, ", "), clock.Since(i.Since))
	for n, f := range i.Findings {
		switch f.Summary = evidence(&f.Finding, i.Subject.Name); {
		case !f.Ended.IsZero():
			continue
		case f.Unknown:
			f.Summary += " (last seen; unknown now)"
		case f.Clearing:
			f.Summary += " (clearing)"
		}
		if t.line("  %s: %s", f.Rule, f.Summary); n == 0 && f.Fix != "" {
			t.line("    Next: %s", f.Fix)
		}
		if n == 0 && f.Command != "" {
			t.line("    $ %s", f.Command)
		}
	}
	if more := i.FindingCount - len(i.Findings); more > 0 {
		t.line("  And %s.", model.Plural(int64(more), "more finding"))
	}
	if cause := i.FoldedInto; cause != nil {
		t.line("  A symptom of %s %s.", cause.Kind, cause.Name)
	}
	if a := i.Acknowledged; a != nil {
		t.line("  Acknowledged by %s %s.", a.By, clock.Ago(a.At))
	}
	if s := i.SilencedBy; s != nil {
		t.line("  Silenced by %s for %s more: %s", s.By, clock.Until(s.Ends), s.Reason)
	}
}

// Text tells a terminal of the new silence.
func (s Silenced) Text() string {
	var t terminal
	t.line("Added silence %s: %s, until %s.", s.Silence.ID, covers(s.Silence.Selector), stamp(s.Silence.Ends))
	t.line("It matches %s now.", model.Plural(int64(s.Matches), "finding"))
	return t.String()
}

// SilencesText lists silences for a terminal.
func SilencesText(silences []model.Silence, now time.Time) string {
	if len(silences) == 0 {
		return "No silences.\n"
	}
	var t terminal
	t.table([]string{"ID", "COVERS", "ENDS", "BY", "REASON"}, convert(silences, func(s model.Silence) []string {
		ends := "in " + (&moment{now: now}).Until(s.Ends)
		if s.Starts.After(now.Add(time.Minute)) { // allowing for clocks that differ
			ends += " (starts " + stamp(s.Starts) + ")"
		}
		return []string{s.ID, covers(s.Selector), ends, s.By, s.Reason}
	}))
	return t.String()
}

// TerminalJSON escapes the control and direction characters that JSON allows as they are.
func TerminalJSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r > '~' && model.Printable(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
