package audit

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// contractTie tells each owner involved that contracts match a queue equally well.
func contractTie(a *auditor, q *queue) {
	if len(q.Tied) == 0 {
		return
	}
	name := func(c *model.Contract) string { return c.Source + " (" + c.Owner + ")" }
	var others []string
	for _, c := range q.Tied {
		others = append(others, name(c))
	}
	summary := "the contract at " + name(q.Contract) + " is in force, but " + display.SomeOf(others, 3) + " fits it just as closely"
	var told []string
	for _, c := range append([]*model.Contract{q.Contract}, q.Tied...) {
		if !slices.Contains(told, c.Owner) && !c.Disable.Has(model.ContractTie) {
			told = append(told, c.Owner)
			f := a.breach(q, summary, "Make one glob more specific, or name the queue exactly in the contract that should have it.")
			f.Owner, f.Runbook = c.Owner, c.Runbook
		}
	}
}
