package render

import (
	"strconv"
	"strings"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// maxSummaryBytes is PagerDuty's limit.
const maxSummaryBytes = 1024

// Alert is the text of one incident, for receivers that keep one alert for each incident.
type Alert struct {
	// Summary is one line, and Description is the whole message.
	Summary, Description string
	// Rules are the names of the broken rules, separated by commas.
	Rules string
	Links []Span
	// Outcome has the fields ending, message_count and loss_causes, as far as they apply.
	Outcome map[string]string
}

// NewAlert writes the text for one of the post's incidents.
func NewAlert(links model.Links, post notify.Post, in *model.Incident) Alert {
	summary := headline(in)
	if in.Ending.Rank() > model.Recovered.Rank() && !in.Notice() {
		summary = ending(in).text + ": " + summary + ": " + outcome(in)
	} else if len(in.Findings) > 0 {
		summary += ": " + display.Printable(in.Findings[0].Summary)
	}
	if isDrill(in) {
		summary = drillPrefix + summary
	}
	var rules model.RuleSet
	for _, f := range currentFindings(in) {
		rules |= model.Rules(f.Rule)
	}
	kind := notify.Opened
	if Closed(post, in) {
		kind = notify.Resolved
	}
	alone := notify.Post{Kind: kind, At: post.At, Owner: post.Owner, Note: post.Note, Incidents: []model.Incident{*in}}
	return Alert{
		Summary: display.Clip(summary, maxSummaryBytes), Description: Text(links, alone),
		Rules: strings.Join(rules.Names(), ","), Links: Links(links, in), Outcome: outcomeFields(in),
	}
}

func outcomeFields(in *model.Incident) map[string]string {
	if in.Ending == "" || in.Notice() {
		return nil
	}
	fields := map[string]string{"ending": string(in.Ending)}
	if in.MessageCount > 0 {
		fields["message_count"] = strconv.FormatInt(in.MessageCount, 10)
	}
	if causes := display.Causes(in.Outcome); causes != "" {
		fields["loss_causes"] = causes
	}
	return fields
}

// TrialSummary is the one line of a test message.
func TrialSummary(owner string) string {
	return Phrase("Nothing is wrong. This is a test message from thumper test-alert for " + owner)
}

// Closed reports whether the incident has ended for the post's owner. It may still be open for another owner.
func Closed(post notify.Post, in *model.Incident) bool {
	return post.Kind == notify.Resolved || !in.Open()
}
