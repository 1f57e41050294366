package main

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// clients shows the applications' own series, which have no cluster or owner label.
func clients() spec {
	const (
		publishers = "{<job>, " + appVhost + "}"
		consumers  = "{<job>, " + appVhost + ", <queue>}"
		published  = "thumper_client_publishes_total" + publishers
		consumed   = "thumper_client_consumed_total" + consumers
		failed     = "thumper_client_publishes_total{<job>, " + appVhost + `, outcome!~"acked|unconfirmed"}`
	)
	// Blind is included, so that an app that cannot be scraped does not look healthy.
	rules := append(slices.Collect(model.ClientRules.All()), model.Blind, model.Unroutable)
	findings := "<cluster>, " + appVhost + ", <owner>, " + ruleIn(rules...)
	job := variable{"job", `{__name__=~"thumper_client_publishes_total|thumper_client_consumed_total"}`}
	return spec{
		uid: display.ClientsDashboard, title: "Clients", variables: append(queueVariables(""), job), findings: findings,
		description: "What publishers and consumers report through the hooks.",
		rows: [][]panel{
			summaryRow(findings, consumed+" or "+published, number("In flight",
				"Deliveries that are being handled or are not yet settled.", count, "sum(thumper_client_in_flight"+consumers+")")),
			{findingsTable(findings).Height(6)},
			{
				chart("Deliveries", "Deliveries by outcome.", perSecond, topRates("outcome", consumed)),
				chart("Handler errors", "Errors and panics by queue and class."+topNote, perSecond,
					topRates("queue, class", "thumper_client_errors_total"+consumers)),
				chart("Retries", "Second and later attempts, by queue and attempt number."+topNote, perSecond,
					topRates("queue, attempt", "thumper_client_retries_total"+consumers)),
			},
			{
				chart("Handler time, p99", "Time to handle a delivery."+topNote, seconds,
					topP99("queue", "thumper_client_handler_seconds", consumers)),
				chart("Message age, p99", "Time from a message's timestamp to the start of its handling."+topNote, seconds,
					topP99("queue", "thumper_client_message_age_seconds", consumers)),
				chart("Oldest unsettled", "Age of the oldest delivery that is not yet settled."+topNote, seconds,
					topGauges("max", "queue", "thumper_client_oldest_unsettled_seconds"+consumers)),
			},
			{
				chart("Publishes", "Publishes by outcome, to any queue.", perSecond, topRates("outcome", published)),
				chart("Failed publishes", "Publishes that were nacked, returned, lost or failed."+topNote, perSecond,
					topRates("job, exchange, routing_key, outcome", failed)),
				chart("Confirm time, p99", "Time from a publish to the broker's confirm, by exchange."+topNote, seconds,
					topP99("job, exchange", "thumper_client_confirm_seconds", publishers)),
			},
			{
				chart("Confirms outstanding", "Publishes that wait for a confirm, by exchange."+topNote, count,
					topGauges("sum", "job, exchange", "thumper_client_confirms_outstanding"+publishers)),
				chart("Blocked", "Share of time in which an alarm blocked a connection, for the worst replica.", ratio,
					byLabels("job", topSeries(maxBy("job", rate("thumper_client_blocked_seconds_total"+publishers))))),
				chart("Early acks", "Deliveries that were acked before the work finished or failed."+topNote, perSecond,
					topRates("queue", "thumper_client_early_acks_total"+consumers)),
			},
		},
	}
}
