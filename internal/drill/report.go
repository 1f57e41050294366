package drill

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

const logOnly = "log"

// Report is the result of a drill.
type Report struct {
	Passed  bool     `json:"passed"`
	Run     string   `json:"run"`
	Cluster string   `json:"cluster"`
	Vhost   string   `json:"vhost"`
	Like    string   `json:"like,omitempty"`
	Owner   string   `json:"owner"`
	Results []Result `json:"drills"`
	// NotifyCheckError says why notifications could not be checked. It fails the drill.
	NotifyCheckError string   `json:"unheard,omitempty"`
	Notes            []string `json:"notes"`
	// Cleared counts earlier runs whose leftovers were removed.
	Cleared int `json:"runs_cleared"`
}

// Result is the result of one scenario.
type Result struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Sent   int    `json:"sent"`
	// Received counts the messages that a consumer processed, or that were kept in a failure queue.
	Received int `json:"received"`
	// Returned counts the messages that the broker returned to the publisher or refused.
	Returned   int `json:"returned"`
	Duplicated int `json:"duplicated"`
	Lost       int `json:"lost"`
	// Held counts the dead letters that an at-least-once queue keeps because there is no route.
	Held int `json:"held"`
	// NotifiedAfter is the time in seconds from the failure until the receiver, NotifiedBy, accepted the alert.
	NotifiedAfter model.Maybe[float64] `json:"told_after_seconds"`
	NotifiedBy    string               `json:"told_by,omitempty"`
	Problems      []string             `json:"problems,omitempty"`
	Notes         []string             `json:"notes,omitempty"`
}

func (r *Result) addProblem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Result) status() string {
	if r.Passed {
		return "ok"
	}
	return "FAILED"
}

// Text is the report for people.
func (r *Report) Text() string {
	var out terminal.Text
	like := "a quorum queue with a delivery limit"
	if r.Like != "" {
		like = "a queue like " + r.Like
	}
	out.Line("Drill %s on %s, in vhost %s of %s, for %s", r.Run, like, r.Vhost, r.Cluster, r.Owner)
	out.Line("")
	var rows [][]string
	for _, d := range r.Results {
		notified := ""
		if d.NotifiedAfter.Known {
			notified = fmt.Sprintf("after %.1fs, by %s", d.NotifiedAfter.Value, d.NotifiedBy)
		}
		rows = append(rows, []string{
			d.Name, d.status(), strconv.Itoa(d.Sent), strconv.Itoa(d.Received), strconv.Itoa(d.Returned),
			strconv.Itoa(d.Duplicated), strconv.Itoa(d.Lost), notified,
		})
	}
	out.Table([]string{"DRILL", "RESULT", "SENT", "RECEIVED", "RETURNED", "DUPLICATED", "LOST", "OWNER NOTIFIED"}, rows)
	out.Line("")
	for _, d := range r.Results {
		for _, text := range slices.Concat(d.Problems, d.Notes) {
			out.Line("%s: %s", d.Name, text)
		}
	}
	for _, note := range r.Notes {
		out.Line("%s", note)
	}
	if slices.ContainsFunc(r.Results, func(d Result) bool { return d.NotifiedBy == logOnly }) {
		out.Line("%s has no receiver that accepts warnings, so the alert is only in Thumper's log and page.", r.Owner)
	}
	if r.Cleared > 0 {
		out.Line("%s", ClearedText(r.Cleared))
	}
	if r.NotifyCheckError != "" {
		out.Line("Could not check that the owner is notified: %s.", r.NotifyCheckError)
	}
	if r.Passed {
		out.Line("The drill passed.")
	} else {
		out.Line("The drill FAILED.")
	}
	return out.String()
}

// ClearedText describes what Clean did.
func ClearedText(runs int) string {
	return fmt.Sprintf("Removed what %s left behind.", display.Plural(int64(runs), "earlier drill"))
}
