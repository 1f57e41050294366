package client

import (
	"context"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

// Summary is what thumper status shows.
type Summary struct {
	wire.Status
	Incidents []wire.Incident     `json:"incidents"`
	Sources   []wire.SourceStatus `json:"sources"`
}

// Summary returns the owner's status and incidents, and the health of the sources.
func (c *Client) Summary(ctx context.Context, owner string) (s Summary, err error) {
	if s.Incidents, err = c.Incidents(ctx, owner); err != nil {
		return s, err
	}
	if s.Sources, err = list[wire.SourceStatus](ctx, c, "sources", nil); err != nil {
		return s, err
	}
	s.Status, err = c.Status(ctx, owner)
	// Incidents can open and close between the calls. The counts follow the list, and OK needs both to agree.
	s.Open, s.Critical, s.OK = len(s.Incidents), 0, s.OK && len(s.Incidents) == 0
	for _, incident := range s.Incidents {
		if incident.Severity == model.Critical {
			s.Critical++
		}
	}
	return s, err
}

// Text writes the summary for a terminal. Ages are measured by the server's clock.
func (s Summary) Text() string {
	var t terminal.Text
	clock := wire.Clock{Now: s.At}
	t.Line("%s.", s.Headline())
	for _, p := range s.Problems {
		t.Line("%s: %s", p.Title(), p.Error())
	}
	for _, incident := range s.Incidents {
		writeIncident(&t, clock, incident)
	}
	if s.Pending+s.Audit+s.Silences > 0 {
		t.Line("")
		t.Line("Also: %s, %s, %s.", display.Plural(int64(s.Pending), "pending finding"),
			display.Plural(int64(s.Audit), "audit finding"), display.Plural(int64(s.Silences), "silence"))
	}
	var rows [][]string
	for _, source := range s.Sources {
		age, period := clock.Ago(source.LastSuccess), display.Duration(source.Period)
		rows = append(rows, []string{source.Cluster, source.Title(), source.Condition(), age, period})
	}
	if len(rows) > 0 {
		t.Line("")
		t.Table([]string{"CLUSTER", "SOURCE", "STATE", "LAST ANSWER", "PERIOD"}, rows)
	}
	for _, source := range s.Sources {
		if source.Note != "" {
			t.Line("%s: %s", source.Cluster, source.Note)
		}
	}
	return t.String()
}

func writeIncident(t *terminal.Text, clock wire.Clock, i wire.Incident) {
	severity, owners := strings.ToUpper(string(i.Severity)), strings.Join(i.Owners, ", ")
	t.Line("")
	lasted := clock.Since(i.FirstEvidence())
	t.Line("%s  %s  (%s, for %s)", severity, display.SubjectTitle(i.Subject, true), owners, lasted)
	for n, f := range i.Findings {
		summary := wire.Evidence(&f.Finding, i.Subject.Name)
		switch {
		case !f.Ended.IsZero() && f.MessageCount == 0:
			continue
		case !f.Ended.IsZero():
			summary += " (" + wire.Ending(f.Outcome) + ")"
		case f.Unknown:
			summary += " (last seen; unknown now)"
		case f.Clearing:
			summary += " (clearing)"
		}
		if f.NotifyOff {
			summary += " (" + display.NotifyOff + ")"
		}
		t.Line("  %s: %s", f.Rule, summary)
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
		t.Line("  A symptom of %s.", display.SubjectName(*cause))
	}
	for _, a := range i.ShownAcknowledgements() {
		t.Line("  %s by %s %s.", a.Label, a.By, clock.Ago(a.At))
	}
	if owners := i.UnacknowledgedOwners(); len(owners) > 0 && len(i.Acknowledgements) > 0 {
		t.Line("  Not acknowledged for %s.", strings.Join(owners, ", "))
	}
	if s := i.SilencedBy; s != nil {
		t.Line("  Silenced by %s for %s more: %s", s.By, clock.Until(s.Ends), s.Reason)
	}
}
