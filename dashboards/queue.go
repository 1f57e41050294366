package main

import "github.com/thumper/thumper/display"

func queue() spec {
	const q, linkTo = queuesByName, display.ClientsDashboard
	findings := q.withOwner()
	return spec{
		uid: display.QueueDashboard, title: "Queue", description: "A queue, compared with its contract.",
		variables: queueVariables(""), findings: findings,
		rows: [][]panel{
			summaryRow(findings, q.ifJudged(q.metric("thumper_queue_messages_ready")), number("Longest wait",
				"Age of the oldest ready message.", seconds, "max("+q.metric("thumper_queue_wait_seconds")+")")),
			q.accountRow(),
			{findingsTable(findings).Height(5)},
			{q.lossChart(), q.lossTable()},
			{q.ready(), q.wait()},
			{
				queueChart(linkTo, "Unacknowledged", "Messages that consumers hold, compared with max_unacked.", count,
					q.withLimit("thumper_queue_messages_unacknowledged", "max_unacked", "thumper_queue_max_unacknowledged")...),
				queueChart(linkTo, "Consumers", "Number of consumers, compared with min_consumers.", count,
					q.withLimit("thumper_queue_consumers", "min_consumers", "thumper_queue_min_consumers")...),
			},
			{q.throughput(), tapChart("Dead letters from this queue", `<cluster>, <vhost>, source=~"$queue"`)},
			{queueChart(linkTo, "Stream lag", "Messages by which a stream's slowest consumer is behind, compared with max_lag.",
				count, q.withLimit("thumper_stream_lag_messages", "max_lag", "thumper_stream_max_lag_messages")...)},
			{queuesTable(q).Height(6)},
			{auditTable(findings).Height(6)},
		},
	}
}
