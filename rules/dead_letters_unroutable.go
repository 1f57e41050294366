package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// explainUnroutable corrects the cause and the advice for a DLQ behind an alternate exchange. Messages that
// came that way never were in a work queue, so no consumer is at fault, and a replay cannot know where they belong.
func explainUnroutable(f *model.Finding, dlq *window.Queue, deaths []model.Deaths) {
	exchanges, keys := dlq.UnroutableSources()
	if len(exchanges) == 0 || window.CountDeaths(deaths) >= int64(f.Value) {
		return
	}
	cause := "matched no binding of exchange " + display.SomeOf(exchanges, shortList) +
		", so its alternate exchange put them here."
	fix := "Add the binding or correct the key"
	if len(keys) > 0 {
		cause += " Unroutable keys: " + display.SomeOf(keys, shortList) + "."
	} else {
		fix = "Read their routing keys on the queue's page of failures, or with thumper dlq inspect. " + fix
	}
	fix += ", then send them to their queue with thumper dlq replay --to QUEUE."
	if dlq.Unrouted && len(dlq.SourceQueues) == 0 {
		f.Cause, f.Fix = "They "+cause, fix
		return
	}
	f.Cause = "Some may have " + cause + " For the others: " + f.Cause
	f.Fix = "For those that were not routed: " + fix + " For the others: " + f.Fix
}
