package main

import "github.com/thumper/thumper/display"

func queue() board {
	const q, findings = namedQueues, "<cluster>, <vhost>, <queue>, <owner>"
	return board{
		uid: display.QueueDashboard, title: "Queue", about: "A queue against its contract.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable, queueVariable("")}, findings: findings,
		lines: [][]panel{
			verdicts(findings, q.now("thumper_queue_messages_ready"), figure("Longest wait", "Age of the oldest ready message.", seconds, "max("+q.now("thumper_queue_wait_seconds")+")")),
			{findingsTable(findings).Height(5)},
			{q.ready(), q.wait()},
			{
				queueChart(display.ClientsDashboard, "Unacknowledged", "Messages that consumers hold, against max_unacked.", count,
					q.against("thumper_queue_messages_unacknowledged", "max_unacked", "thumper_queue_max_unacknowledged")...),
				queueChart(display.ClientsDashboard, "Consumers", "Consumers attached, against min_consumers.", count,
					q.against("thumper_queue_consumers", "min_consumers", "thumper_queue_min_consumers")...),
			},
			{q.throughput(), tapped("Dead letters from this queue", "<cluster>, <vhost>, <source>")},
			{queuesTable(q).Height(6)},
			{auditTable(findings).Height(6)},
		},
	}
}
