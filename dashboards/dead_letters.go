package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func deadLetters() spec {
	const q, dlqRole, labels = queuesByName, `, role="dead-letter"`, "queue, owner, cluster, vhost"
	findings := q.withOwner() + ", " + ruleIn(model.DeadLetters, model.NoDeadLetterPath)
	auditRules := ruleIn(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle)
	depth, delivered := q.metric("thumper_dlq_messages"), q.selector("thumper_queue_delivered_total")
	dlqs := "max_over_time(thumper_queue_info{" + q.withOwner() + dlqRole + "}" + wholeRange + ")"
	busiest, deepest := topSeries(onlyQueuesIn(byQueue("increase("+delivered+wholeRange+")"), dlqs)), topRows(depth)
	return spec{
		uid: display.DeadLettersDashboard, title: "Dead letters", variables: queueVariables(dlqRole), findings: findings,
		description: "Failed messages, with their source queues and reasons.",
		rows: [][]panel{
			summaryRow(findings, q.ifJudged(depth), q.deadLetterCount()),
			{findingsTable(findings).Height(6)},
			{q.deadLetterDepth(), tapChart("Arrivals", string(q))},
			{
				tablePanel("Dead-letter queues", "Deepest first. Read one with `thumper dlq inspect`."+maxRowsNote, labels,
					column{query: onlyQueuesIn(maxBy(labels, q.info()), deepest)},
					column{"messages", count, deepest},
					column{"max_dead_letters", count, q.metricOf("thumper_dlq_max_messages", deepest)},
					column{"consumers", count, q.metricOf("thumper_queue_consumers", deepest)},
				).SortBy(descending("messages")).Height(8),
				queueChart(display.QueueDashboard, "Deliveries",
					"Deliveries from dead-letter queues. A consumer can keep the depth at zero while messages fail.",
					perSecond, values(queueLegend, onlyQueuesIn(byQueue(rate(delivered)), busiest))),
			},
			{auditTable(queuesByVhost.withOwner() + ", " + auditRules)},
		},
	}
}
