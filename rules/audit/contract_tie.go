package audit

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// contractTie reports, to each owner involved, that several contracts match a queue equally well.
func contractTie(a *auditor, q *queue) {
	if len(q.Tied) == 0 {
		return
	}
	name := func(c *model.Contract) string { return c.Source + " (" + c.Owner + ")" }
	var others []string
	for _, c := range q.Tied {
		others = append(others, name(c))
	}
	summary := "the contract at " + name(q.Contract) + " applies, but " +
		display.SomeOf(others, maxListed) + " matches it equally well"
	const fix = "Make one glob more specific, or name the queue exactly in the contract that should have it."
	var notified []string
	for _, c := range append([]*model.Contract{q.Contract}, q.Tied...) {
		if !slices.Contains(notified, c.Owner) && !c.Disable.Has(model.ContractTie) {
			notified = append(notified, c.Owner)
			f := a.breach(q, summary, fix)
			f.Owner, f.Runbook, f.Settings, f.NotifyOff = c.Owner, c.Runbook, c.Rules[model.ContractTie], c.NotifyOff
		}
	}
}
