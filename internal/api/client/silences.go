package client

import (
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

// NewSilenceText describes a new silence for a terminal.
func NewSilenceText(added wire.SilenceReply) string {
	var t terminal.Text
	s := added.Silence
	t.Line("Added silence %s: %s, until %s.", s.ID, wire.Covers(s.Selector), wire.Timestamp(s.Ends))
	t.Line("It matches %s now.", display.Plural(int64(added.Matches), "finding"))
	return t.String()
}

// AcknowledgedText confirms an acknowledgement, and names the owners that it does not cover. owner may be empty.
func AcknowledgedText(subject model.Subject, owner string, notCovered []string) string {
	var t terminal.Text
	if owner != "" {
		owner = " for " + owner
	}
	t.Line("Acknowledged %s%s.", display.SubjectTitle(subject, true), owner)
	if len(notCovered) > 0 {
		t.Line("It is not acknowledged for %s.", strings.Join(notCovered, ", "))
	}
	return t.String()
}

// SilencesText lists silences for a terminal.
func SilencesText(silences []model.Silence, now time.Time) string {
	const maxClockSkew = time.Minute
	if len(silences) == 0 {
		return "No silences.\n"
	}
	var rows [][]string
	for _, s := range silences {
		ends := "in " + wire.Clock{Now: now}.Until(s.Ends)
		if s.Starts.After(now.Add(maxClockSkew)) {
			ends += " (starts " + wire.Timestamp(s.Starts) + ")"
		}
		rows = append(rows, []string{s.ID, wire.Covers(s.Selector), ends, s.By, s.Reason})
	}
	var t terminal.Text
	t.Table([]string{"ID", "COVERS", "ENDS", "BY", "REASON"}, rows)
	return t.String()
}
