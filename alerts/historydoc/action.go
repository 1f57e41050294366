package historydoc

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/display"
)

var (
	actionNames = map[string]string{
		"inspect": "an inspection", "export": "an export", "replay": "a replay", "discard": "a discard",
	}
	actionPlaces  = map[string]string{"api": " through the API", "page": " on the page", "slack": " in Slack"}
	actionResults = map[history.ActionResult]string{
		history.Done: "It finished", history.Partial: "It finished, except for some messages",
		history.Stopped: "It was stopped", history.Failed: "It failed",
	}
)

// ActionLine says who asked for an action on dead letters, and how it ended.
func ActionLine(a *history.Action) Line {
	name := cmp.Or(actionNames[a.Verb], "an action")
	if a.DryRun {
		name = "a dry run of " + name
	}
	result := actionResults[a.Result] + ", after " + display.Plural(int64(a.Messages), "message") + "."
	switch a.Result {
	case history.Started:
		result = "It is running, or Thumper was killed before its end."
	case history.Refused:
		result = "It was refused."
	}
	who := Line{code(a.By), plain(" (for all owners)")}
	if a.Owner != "" {
		who = Line{code(a.By), plain(" (for "), code(a.Owner), plain(")")}
	}
	return slices.Concat(who, Line{plain(" started " + name + " of "), code(a.Queue)},
		line(actionPlaces[a.Via]+". "+result))
}
