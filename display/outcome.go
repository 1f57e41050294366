package display

import (
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/model"
)

// Outcome says what became of the messages, as in "492 messages lost, by a purge" or "340 dead letters discarded".
// It is "" for an ending that has no count.
func Outcome(o model.Outcome) string {
	switch {
	case o.MessageCount == 0:
		return ""
	case o.Ending != model.Lost:
		return Plural(o.MessageCount, "dead letter") + " " + string(o.Ending)
	}
	text, causes := Plural(o.MessageCount, "message")+" lost", o.Causes()
	switch len(causes) {
	case 0:
		return text
	case 1:
		return text + ", " + LostBy(causes[0])
	}
	parts := make([]string, len(causes))
	for i, cause := range causes {
		parts[i] = humanize.Comma(o.LossCauses[cause]) + " " + LostBy(cause)
	}
	return text + ": " + strings.Join(parts, ", ")
}

// Causes lists the causes of a loss by their names in the config, the largest first: "purged,expired".
func Causes(o model.Outcome) string {
	var names []string
	for _, cause := range o.Causes() {
		names = append(names, string(cause))
	}
	return strings.Join(names, ",")
}

// CauseWithIDs is a finding's cause for its owner, who may see the IDs of messages.
func CauseWithIDs(f *model.Finding) string {
	if len(f.MessageIDs) == 0 {
		return f.Cause
	}
	return f.Cause + " Message IDs: " + strings.Join(f.MessageIDs, ", ") + "."
}
