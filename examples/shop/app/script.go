package app

import (
	"context"
	"strconv"
	"strings"
	"time"
)

type step struct {
	after         time.Duration // since the previous step
	message       string        // {lost} stands for Shop.Lost
	breaks, fixes []Fault
}

var script = []step{
	{
		after: 5 * time.Second,
		message: "The card processor goes down. " +
			"Charges fail four times, reach the delivery limit and become dead letters.",
		breaks: []Fault{CardProcessorDown},
	},
	{
		after: 20 * time.Second,
		message: "The card processor is back. Now the warehouse goes down. " +
			"Its dead-letter exchange was never declared, so each rejected reservation is lost without an error.",
		breaks: []Fault{WarehouseDown},
		fixes:  []Fault{CardProcessorDown},
	},
	{
		after: 25 * time.Second,
		message: "The warehouse is back, and {lost} reservations were lost. Now the mail server goes down. " +
			"A consumer drains that DLQ, so its depth stays at zero.",
		breaks: []Fault{MailServerDown},
		fixes:  []Fault{WarehouseDown},
	},
	{
		after: 25 * time.Second,
		message: "The mail server is back. Now the search indexer hangs. " +
			"Its queue fills, and the broker refuses new messages.",
		breaks: []Fault{IndexerHangs},
		fixes:  []Fault{MailServerDown},
	},
	{
		after: 40 * time.Second,
		message: "The indexer works again. Now the carrier goes down. " +
			"Labels pass through the retry and wait queues, and then go to the failure queue.",
		breaks: []Fault{CarrierDown},
		fixes:  []Fault{IndexerHangs},
	},
	{
		after: 25 * time.Second,
		message: "The carrier is back. " +
			"Now a bad release acks receipts before printing them, and mistypes the catalog's routing key.",
		breaks: []Fault{ReceiptsAckedEarly, CatalogKeyMistyped},
		fixes:  []Fault{CarrierDown},
	},
	{
		after: 30 * time.Second,
		message: "The release is rolled back, and the shop stays healthy from now on. " +
			"Incidents resolve once their failures are no longer recent. " +
			"Incidents with dead letters stay open until someone handles the messages.",
		fixes: []Fault{ReceiptsAckedEarly, CatalogKeyMistyped},
	},
}

// Misbehave injects one fault after another for about three minutes, and announces each one first.
func (s *Shop) Misbehave(ctx context.Context, announce func(string)) {
	select {
	case <-ctx.Done():
		return
	case <-s.Ready():
	}
	for _, next := range script {
		if !pause(ctx, next.after) {
			return
		}
		s.Fix(next.fixes...)
		announce(strings.ReplaceAll(next.message, "{lost}", strconv.FormatInt(s.Lost(), 10)))
		s.Break(next.breaks...)
	}
}
