package app

import (
	"context"
	"time"
)

type step struct {
	after       time.Duration // since the last step
	say         string
	breaks, fix []Fault
}

var script = []step{
	{
		after:  5 * time.Second,
		say:    "The card processor goes down. Charges fail four times, reach the delivery limit and become dead letters.",
		breaks: []Fault{CardProcessorDown},
	},
	{
		after:  20 * time.Second,
		say:    "The card processor is back. Now the mail server goes down. A listener drains that DLQ, so its depth stays at zero.",
		breaks: []Fault{MailServerDown},
		fix:    []Fault{CardProcessorDown},
	},
	{
		after:  25 * time.Second,
		say:    "Mail is back. Now the search indexer hangs: its queue fills, and the broker refuses new messages.",
		breaks: []Fault{IndexerHangs},
		fix:    []Fault{MailServerDown},
	},
	{
		after:  40 * time.Second,
		say:    "The indexer wakes up. Now the carrier goes down: labels go round the retry and wait queues, then to the failure queue.",
		breaks: []Fault{CarrierDown},
		fix:    []Fault{IndexerHangs},
	},
	{
		after:  25 * time.Second,
		say:    "The carrier is back. Now the warehouse goes down. Its dead-letter exchange was never declared, so only the hooks see the failures.",
		breaks: []Fault{WarehouseDown},
		fix:    []Fault{CarrierDown},
	},
	{
		after:  25 * time.Second,
		say:    "The warehouse is back. Now a bad release acks receipts before printing them, and mistypes the catalog's routing key.",
		breaks: []Fault{ReceiptsAckedEarly, CatalogKeyMistyped},
		fix:    []Fault{WarehouseDown},
	},
	{
		after: 30 * time.Second,
		say:   "The release is rolled back, and the shop stays healthy from here. Incidents resolve as their failures age out; those with dead letters stay open until someone deals with them.",
		fix:   []Fault{ReceiptsAckedEarly, CatalogKeyMistyped},
	},
}

// Misbehave breaks one thing after another for about three minutes, saying each beforehand.
func (s *Shop) Misbehave(ctx context.Context, say func(string)) {
	select {
	case <-ctx.Done():
		return
	case <-s.Ready():
	}
	for _, next := range script {
		if !pause(ctx, next.after) {
			return
		}
		say(next.say)
		s.Mend(next.fix...)
		s.Break(next.breaks...)
	}
}
