package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// The applications' own series have no cluster and no owner.
func clients() board {
	const (
		publishing = "{<job>, <app-vhost>}"
		consuming  = "{<job>, <app-vhost>, <queue>}"
		top        = " The 20 highest in the time range."
	)
	// An app that cannot be seen is a finding here, so that its silence does not look green.
	findings := "<cluster>, <app-vhost>, <owner>, " + anyOf(model.ClientRules|model.Rules(model.Blind, model.Unroutable))
	return board{
		uid: display.ClientsDashboard, title: "Clients", about: "What publishers and consumers report through the hooks.",
		variables: []variable{
			clusterVariable, vhostVariable, ownerVariable, queueVariable(""),
			{"job", `{__name__=~"thumper_client_publishes_total|thumper_client_consumed_total"}`},
		},
		findings: findings,
		lines: [][]panel{
			verdicts(findings, "thumper_client_consumed_total"+consuming+" or thumper_client_publishes_total"+publishing,
				figure("In flight", "Deliveries being handled or not yet settled.", count, "sum(thumper_client_in_flight"+consuming+")")),
			{findingsTable(findings).Height(6)},
			{
				chart("Deliveries", "Deliveries by outcome.", perSecond, values("{{outcome}}", topRates("outcome", "thumper_client_consumed_total"+consuming))),
				chart("Handler errors", "Errors and panics by class."+top, perSecond,
					values("{{queue}}: {{class}}", topRates("queue, class", "thumper_client_errors_total"+consuming))),
				chart("Retries", "Deliveries that are a second or later attempt."+top, perSecond,
					values("{{queue}}: attempt {{attempt}}", topRates("queue, attempt", "thumper_client_retries_total"+consuming))),
			},
			{
				chart("Handler time, p99", "How long a delivery takes to handle."+top, seconds,
					values("{{queue}}", topP99("queue", "thumper_client_handler_seconds", consuming))),
				chart("Message age, p99", "From a message's timestamp to the start of its handling."+top, seconds,
					values("{{queue}}", topP99("queue", "thumper_client_message_age_seconds", consuming))),
				chart("Oldest unsettled", "The longest that a delivery now held has gone unsettled."+top, seconds,
					values("{{queue}}", topGauges("max", "queue", "thumper_client_oldest_unsettled_seconds"+consuming))),
			},
			{
				chart("Publishes", "Publishes by outcome, to any queue.", perSecond,
					values("{{outcome}}", topRates("outcome", "thumper_client_publishes_total"+publishing))),
				chart("Failed publishes", "Publishes that were nacked, returned, lost or refused."+top, perSecond,
					values("{{job}} {{exchange}} {{routing_key}}: {{outcome}}", topRates("job, exchange, routing_key, outcome",
						`thumper_client_publishes_total{<job>, <app-vhost>, outcome!~"acked|unconfirmed"}`))),
				chart("Confirm time, p99", "From a publish to the broker's confirm, by exchange."+top, seconds,
					values("{{job}} {{exchange}}", topP99("job, exchange", "thumper_client_confirm_seconds", publishing))),
			},
			{
				chart("Confirms outstanding", "Publishes that wait for a confirm, by exchange."+top, count,
					values("{{job}} {{exchange}}", topGauges("sum", "job, exchange", "thumper_client_confirms_outstanding"+publishing))),
				chart("Blocked", "The share of time in which an alarm blocked a connection of the worst replica.", ratio,
					values("{{job}}", "topk(<few>, max by (job) ("+rate("thumper_client_blocked_seconds_total"+publishing)+"))")),
				chart("Early acks", "Deliveries acked before the work finished or failed."+top, perSecond,
					values("{{queue}}", topRates("queue", "thumper_client_early_acks_total"+consuming))),
			},
		},
	}
}
