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

// Report is how a drill went.
type Report struct {
	Passed  bool     `json:"passed"`
	Run     string   `json:"run"`
	Cluster string   `json:"cluster"`
	Vhost   string   `json:"vhost"`
	Like    string   `json:"like,omitempty"`
	Owner   string   `json:"owner"`
	Results []Result `json:"drills"`
	// Unheard is why it could not be checked that the owner is told, which fails the drill.
	Unheard string   `json:"unheard,omitempty"`
	Notes   []string `json:"notes"`
	// Cleared counts earlier runs whose leftovers were removed.
	Cleared int `json:"runs_cleared"`
}

// Result is how one scenario went.
type Result struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Sent   int    `json:"sent"`
	// Received counts messages that a consumer finished, or that were kept in a queue of failures.
	Received int `json:"received"`
	// Returned counts those that the broker told the publisher it had not taken.
	Returned   int `json:"returned"`
	Duplicated int `json:"duplicated"`
	Lost       int `json:"lost"`
	// Held counts dead letters that an at-least-once queue keeps for want of a route.
	Held int `json:"held"`
	// ToldAfter is the seconds from the failure until the owner's receiver, ToldBy, had accepted the message.
	ToldAfter model.Maybe[float64] `json:"told_after_seconds"`
	ToldBy    string               `json:"told_by,omitempty"`
	Problems  []string             `json:"problems,omitempty"`
	Notes     []string             `json:"notes,omitempty"`
}

func (r *Result) verdict() string {
	if r.Passed {
		return "ok"
	}
	return "FAILED"
}

// Text is the report for people.
func (r *Report) Text() string {
	var page terminal.Text
	like := "a quorum queue with a delivery limit"
	if r.Like != "" {
		like = "a queue like " + r.Like
	}
	page.Line("Drill %s on %s, in vhost %s of %s, for %s", r.Run, like, r.Vhost, r.Cluster, r.Owner)
	page.Line("")
	var rows [][]string
	for _, d := range r.Results {
		row := []string{d.Name, d.verdict()}
		for _, n := range []int{d.Sent, d.Received, d.Returned, d.Duplicated, d.Lost} {
			row = append(row, strconv.Itoa(n))
		}
		row = append(row, "")
		if d.ToldAfter.Known {
			row[len(row)-1] = fmt.Sprintf("after %.1fs, by %s", d.ToldAfter.Value, d.ToldBy)
		}
		rows = append(rows, row)
	}
	page.Table([]string{"DRILL", "RESULT", "SENT", "RECEIVED", "RETURNED", "DUPLICATED", "LOST", "OWNER TOLD"}, rows)
	page.Line("")
	for _, d := range r.Results {
		for _, text := range slices.Concat(d.Problems, d.Notes) {
			page.Line("%s: %s", d.Name, text)
		}
	}
	for _, note := range r.Notes {
		page.Line("%s", note)
	}
	if slices.ContainsFunc(r.Results, func(d Result) bool { return d.ToldBy == logOnly }) {
		page.Line("%s has no receiver that takes a warning, so only Thumper's log and page were told.", r.Owner)
	}
	if r.Cleared > 0 {
		page.Line("%s", ClearedText(r.Cleared))
	}
	if r.Unheard != "" {
		page.Line("Could not check that the owner is told: %s.", r.Unheard)
	}
	if r.Passed {
		page.Line("The drill passed.")
	} else {
		page.Line("The drill FAILED.")
	}
	return page.String()
}

// ClearedText tells what Clean did.
func ClearedText(runs int) string {
	return fmt.Sprintf("Removed what %s left behind.", display.Plural(int64(runs), "earlier drill"))
}
