package main

import "github.com/thumper/thumper/display"

func owner() spec {
	const q = queuesByVhost
	findings := q.withOwner()
	kept := func(period string) panel {
		const description = "Share of time in which the contracts were kept, for the worst selected owner."
		return number("Contracts kept, "+period, description+recordingRulesNote, ratio,
			"min(owner:thumper_contracts_kept:ratio_"+period+"{<owner>})").Decimals(2)
	}
	return spec{
		uid: display.OwnerDashboard, title: "Owner", description: "One team's queues, compared with their contracts.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable}, findings: findings,
		rows: [][]panel{
			summaryRow(findings, allJudged, q.deadLetterCount()),
			{kept("1d"), kept("7d"), kept("30d")},
			{contractsTable()},
			{findingsTable(findings)},
			q.lossRow(),
			{queuesTable(q)},
			{q.ready(), q.wait()},
			{q.deadLetterDepth(), contractsKeptChart()},
			{auditTable(findings)},
		},
	}
}
