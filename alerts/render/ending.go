package render

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// endingHeadings has the heading of a closed incident. Only a recovery is green.
var endingHeadings = map[model.Ending]heading{
	model.Replayed:  {"↩️", "Replayed"},
	model.Unwatched: {"⚪", "No longer watched"},
	model.Deleted:   {"⚪", "Deleted"},
	model.Discarded: {"🗑️", "Discarded"},
	model.Lost:      {"❌", "Ended with loss"},
}

// ending is the heading of a closed incident.
func ending(in *model.Incident) heading {
	if h, ok := endingHeadings[in.Ending]; ok {
		return h
	}
	return heading{"✅", "Resolved"}
}

// commonEnding is a heading that is true for all of the closed incidents.
func commonEnding(incidents []model.Incident) heading {
	first := ending(&incidents[0])
	switch {
	case count(incidents, func(in *model.Incident) bool { return ending(in) != first }) == 0:
		return first
	case lostIn(incidents) > 0:
		return heading{endingHeadings[model.Lost].icon, "Closed, some with loss"}
	}
	return heading{"⚪", "Closed"}
}

// lossSoFar is what an incident has lost, whether it is open or closed. It is empty if that is nothing.
func lossSoFar(in *model.Incident) model.Outcome {
	outcome := in.Outcome
	if in.Open() {
		findings := slices.Clone(in.Findings)
		for i := range findings {
			findings[i].Outcome = findings[i].Worse(findings[i].OwnLoss())
		}
		outcome = model.OutcomeOf(findings)
	}
	if outcome.Ending != model.Lost {
		return model.Outcome{}
	}
	return outcome
}

// lostIn adds up the messages that the incidents have lost.
func lostIn(incidents []model.Incident) (sum int64) {
	for i := range incidents {
		sum += lossSoFar(&incidents[i]).MessageCount
	}
	return sum
}

// outcome says how an incident closed, and how long it lasted.
func outcome(in *model.Incident) string {
	lasted := display.Duration(in.Duration())
	switch in.Ending {
	case model.Deleted:
		return "The " + string(in.Subject.Kind) + " was deleted " + lasted + " after the problem began."
	case model.Unwatched:
		return "A change of the config or of a queue's role ended this check after " + lasted + ". It may still be failing."
	case model.Lost, model.Discarded, model.Replayed:
		if onlyLosses(in) { // their summaries say when
			return capitalize(briefOutcome(in.Outcome)) + "."
		}
		return capitalize(briefOutcome(in.Outcome)) + ". The incident lasted " + lasted + "."
	}
	return "Recovered after " + lasted + "."
}

// briefOutcome is the ending in a few words, with its count and causes.
func briefOutcome(o model.Outcome) string {
	if text := display.Outcome(o); text != "" {
		return text
	} else if o.Ending == model.Unwatched {
		return "no longer watched"
	}
	return string(o.Ending)
}

func onlyLosses(in *model.Incident) bool {
	return !slices.ContainsFunc(in.Findings, func(f model.TrackedFinding) bool { return f.Rule != model.MessagesLost })
}

// ownEnding says how a finding ended, unless that is a recovery or the message says it already.
func ownEnding(in *model.Incident, f *model.TrackedFinding) string {
	if f.Ending.Rank() <= model.Recovered.Rank() || f.Rule == model.MessagesLost || f.Ending == in.Ending {
		return ""
	}
	return "Ending: " + briefOutcome(f.Outcome) + "."
}
