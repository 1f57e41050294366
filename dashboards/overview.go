package main

import "github.com/thumper/thumper/display"

func overview() board {
	const q, findings = ownersQueues, "<cluster>, <vhost>, <owner>"
	return board{
		uid: display.OverviewDashboard, title: "Overview", about: "What is wrong now, and whose it is.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable}, findings: findings,
		lines: [][]panel{
			verdicts(findings, owned, q.deadLetterCount()),
			{findingsTable(findings)},
			{ownersTable(), keptTimeline()},
			{q.ready(), q.wait()},
			{q.throughput(), q.deadLetterDepth()},
		},
	}
}

func ownersTable() panel {
	perOwner := func(metric, labels string) string {
		return "sum by (owner) (max by (" + labels + ") (" + metric + "{<cluster>, <owner>}))"
	}
	return rows("Owners", "Each owner's open incidents and queues, in every vhost, and the share of the time range in which its contracts were kept.", "owner",
		column{"incidents", count, perOwner("thumper_incidents", "cluster, owner, severity")},
		column{"queues", count, perOwner("thumper_owner_queues", "cluster, owner")},
		column{"kept", ratio, "min by (owner) (avg_over_time(" + kept + "[$__range]))"},
	).SortBy(descending("incidents")).Height(8)
}
