package web

import (
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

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

// Text is the briefing for a terminal. Ages are by the server's clock.
func (b Briefing) Text() string {
	var t terminal.Text
	clock := &moment{now: b.At}
	t.Line("%s.", b.Headline())
	for _, p := range b.Problems {
		t.Line("%s: %s", p.Title(), p.Error())
	}
	for i := range b.Incidents {
		b.Incidents[i].write(&t, clock)
	}
	if b.Pending+b.Audit+b.Silences > 0 {
		t.Line("")
		t.Line("Also: %s, %s, %s.", display.Plural(int64(b.Pending), "pending finding"),
			display.Plural(int64(b.Audit), "audit finding"), display.Plural(int64(b.Silences), "silence"))
	}
	if len(b.Sources) > 0 {
		t.Line("")
		t.Table([]string{"CLUSTER", "SOURCE", "STATE", "LAST ANSWER", "PERIOD"}, convert(b.Sources, func(s SourceStatus) []string {
			return []string{s.Cluster, s.Name(), s.Condition(), clock.Ago(s.LastSuccess), display.Duration(s.Period)}
		}))
	}
	return t.String()
}

func (i *Incident) write(t *terminal.Text, clock *moment) {
	t.Line("")
	t.Line("%s  %s  (%s, for %s)", strings.ToUpper(string(i.Severity)), i.Title(), strings.Join(i.Owners, ", "), clock.Since(i.Since))
	for n, f := range i.Findings {
		f.Summary = evidence(&f.Finding, i.Subject.Name)
		switch {
		case !f.Ended.IsZero():
			continue
		case f.Unknown:
			f.Summary += " (last seen; unknown now)"
		case f.Clearing:
			f.Summary += " (clearing)"
		}
		t.Line("  %s: %s", f.Rule, f.Summary)
		if n == 0 && f.Fix != "" {
			t.Line("    Next: %s", f.Fix)
		}
		if n == 0 && f.Command != "" {
			t.Line("    $ %s", f.Command)
		}
	}
	if more := i.FindingCount - len(i.Findings); more > 0 {
		t.Line("  And %s.", display.Plural(int64(more), "more finding"))
	}
	if cause := i.FoldedInto; cause != nil {
		t.Line("  A symptom of %s %s.", cause.Kind, cause.Name)
	}
	if a := i.Acknowledged; a != nil {
		t.Line("  Acknowledged by %s %s.", a.By, clock.Ago(a.At))
	}
	if s := i.SilencedBy; s != nil {
		t.Line("  Silenced by %s for %s more: %s", s.By, clock.Until(s.Ends), s.Reason)
	}
}

// Text tells a terminal of the new silence.
func (s Silenced) Text() string {
	var t terminal.Text
	t.Line("Added silence %s: %s, until %s.", s.Silence.ID, covers(s.Silence.Selector), stamp(s.Silence.Ends))
	t.Line("It matches %s now.", display.Plural(int64(s.Matches), "finding"))
	return t.String()
}

// SilencesText lists silences for a terminal.
func SilencesText(silences []model.Silence, now time.Time) string {
	if len(silences) == 0 {
		return "No silences.\n"
	}
	var t terminal.Text
	t.Table([]string{"ID", "COVERS", "ENDS", "BY", "REASON"}, convert(silences, func(s model.Silence) []string {
		ends := "in " + (&moment{now: now}).Until(s.Ends)
		if s.Starts.After(now.Add(time.Minute)) { // allowing for clocks that differ
			ends += " (starts " + stamp(s.Starts) + ")"
		}
		return []string{s.ID, covers(s.Selector), ends, s.By, s.Reason}
	}))
	return t.String()
}
