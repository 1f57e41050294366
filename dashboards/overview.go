package main

import "github.com/thumper/thumper/display"

func overview() spec {
	const q = queuesByVhost
	findings := q.withOwner()
	return spec{
		uid: display.OverviewDashboard, title: "Overview", description: "Current problems and their owners.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable}, findings: findings,
		rows: [][]panel{
			summaryRow(findings, allJudged, q.deadLetterCount()),
			{findingsTable(findings)},
			{ownersTable(), contractsKeptChart()},
			q.lossRow(),
			{q.ready(), q.wait()},
			{q.throughput(), q.deadLetterDepth()},
		},
	}
}

func ownersTable() panel {
	const description = "Each owner's open incidents and queues in all vhosts, " +
		"and the share of the time range in which its contracts were kept."
	incidents := maxBy("cluster, owner, severity", "thumper_incidents{<cluster>, <owner>}")
	return tablePanel("Owners", description, "owner",
		column{"incidents", count, "sum by (owner) (" + incidents + ")"},
		column{"queues", count, "sum by (owner) (" + maxBy("cluster, owner", ownerQueues) + ")"},
		column{"kept", ratio, "avg_over_time((" + ownerKeptShare() + ")[$__range:])"},
	).SortBy(descending("incidents")).Height(8)
}
