package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func deadLetters() board {
	const (
		q        = namedQueues
		matchers = "<cluster>, <vhost>, <queue>, <owner>"
		depth    = "thumper_dlq_messages"
	)
	findings := matchers + ", " + anyOf(model.Rules(model.DeadLetters, model.NoDeadLetterPath))
	fullest := "topk(<many>, " + q.now(depth) + ")"
	of := func(metric string) string { return among(byQueue(q.series(metric)), fullest) }
	drained := among(byQueue(rate(q.series("thumper_queue_delivered_total"))),
		"topk(<few>, "+among(byQueue("increase("+q.series("thumper_queue_delivered_total")+wholeRange+")"),
			`max_over_time(thumper_queue_info{`+matchers+`, role="dead-letter"}`+wholeRange+")")+")")
	return board{
		uid: display.DeadLettersDashboard, title: "Dead letters", about: "What has failed, from where and why.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable, queueVariable(`, role="dead-letter"`)}, findings: findings,
		lines: [][]panel{
			verdicts(findings, q.now(depth), q.deadLetterCount()),
			{findingsTable(findings).Height(6)},
			{q.deadLetterDepth(), tapped("Arrivals", string(q))},
			{
				rows("Dead-letter queues", "The 200 fullest. Look inside one with `thumper dlq inspect`.", "queue, owner, cluster, vhost",
					column{query: among("max by (queue, owner, cluster, vhost) ("+q.info()+")", fullest)},
					column{"messages", count, fullest},
					column{"max_dead_letters", count, of("thumper_dlq_max_messages")},
					column{"consumers", count, of("thumper_queue_consumers")},
				).SortBy(descending("messages")).Height(8),
				queueChart(display.QueueDashboard, "Taken out", "Deliveries from dead-letter queues. A listener can keep the depth at zero while messages fail.",
					perSecond, values(queueLegend, drained)),
			},
			{auditTable("<cluster>, <vhost>, <owner>, " + anyOf(model.Rules(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle)))},
		},
	}
}
