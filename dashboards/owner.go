package main

import "github.com/thumper/thumper/display"

func owner() board {
	const q, findings = ownersQueues, "<cluster>, <vhost>, <owner>"
	share := func(period string) panel {
		return figure("Kept, "+period, "The share of time with nothing firing and every cluster seen; the lowest of the selected owners. Needs Thumper's recording rules.",
			ratio, "min(owner:thumper_contracts_kept:ratio_"+period+"{<owner>})").Decimals(2)
	}
	return board{
		uid: display.OwnerDashboard, title: "Owner", about: "One team's queues against their contracts.",
		variables: []variable{clusterVariable, vhostVariable, ownerVariable}, findings: findings,
		lines: [][]panel{
			verdicts(findings, owned, q.deadLetterCount()),
			{share("1d"), share("7d"), share("30d")},
			{findingsTable(findings)},
			{queuesTable(q)},
			{q.ready(), q.wait()},
			{q.deadLetterDepth(), keptTimeline()},
			{auditTable(findings)},
		},
	}
}
