package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func self() spec {
	const source, receiver = "cluster, source", "owner, receiver"
	findings := "<cluster>, " + ruleIn(model.Blind)
	perSource := func(metric string) series { return topGauges("max", source, metric+"{<cluster>}") }
	// Every Go program exports the process metrics, so the join keeps only those of Thumper.
	perReplica := func(query string) series {
		return byLabels("instance", query+" and on (job, instance) thumper_build_info")
	}
	return spec{
		uid: display.SelfDashboard, title: "Thumper itself", description: "The health of Thumper's sources and receivers.",
		variables: []variable{clusterVariable}, findings: findings,
		rows: [][]panel{
			{
				invisibleClusters(),
				status("Notifier", "Whether a replica sends the alerts.", "None", "Active", "max(thumper_notifier_leader)"),
				problemCount("Receivers failing", "Receivers whose latest attempt failed.", red,
					"count(min by (owner, receiver) (thumper_receiver_up) == 0) or 0 * count(thumper_build_info)"),
				status("Config", "After a failed reload, the last good config stays in use, and a restart would fail.",
					"Reload failed", "Loaded", "min(thumper_config_last_reload_successful)"),
				status("Ledger", "While the ledger cannot be stored, a restart may repeat alerts.",
					"In memory only", "Stored", "min(thumper_ledger_up)"),
				number("Silences", "Current and future silences, and open maintenance windows.", count, "max(thumper_silences)"),
			},
			{
				timeline("Sources", "Whether each source and app answers, on every replica.", "Failing or stale", "Up",
					byLabels(source, "min by (cluster, source) (thumper_source_up{<cluster>})")),
				findingsTable(findings).Height(8),
			},
			{
				chart("Data age", "Time since each source last answered.", seconds, perSource("thumper_source_age_seconds")),
				chart("Period", "Time between two reads of each source. It grows to limit the load on the broker.", seconds,
					perSource("thumper_source_period_seconds")),
				chart("Read time", "Duration of each source's latest read.", seconds, perSource("thumper_source_duration_seconds")),
			},
			{
				chart("Source failures", "Failed reads.", perSecond, topRates(source, "thumper_source_failures_total{<cluster>}")),
				chart("Unknown results", "Subjects for which a rule has too little data. They neither alert nor resolve.", count,
					topGauges("max", "cluster, rule", "thumper_unknown_findings{<cluster>}")),
				timeline("Taps", "If a tap is not in place, its queue is polled instead.", "Polled", "In place",
					values(queueLegend, "bottomk("+maxSeries+", min by ("+queueKey+") (thumper_tap_up{<cluster>}))")),
			},
			{
				chart("Notifications", "Posts that a receiver accepted.", perSecond,
					topRates(receiver, "thumper_notifications_total")),
				chart("Failed notifications", "Failed attempts to post.", perSecond,
					topRates(receiver, "thumper_notification_failures_total")),
				chart("Pending notifications", "Incidents that have not been sent yet.", count,
					topGauges("max", receiver, "thumper_notifications_owed")),
			},
			{
				chart("Memory", "Resident memory of each replica.", bytes, perReplica("process_resident_memory_bytes")),
				chart("CPU", "Share of one core that each replica uses.", ratio, perReplica(rate("process_cpu_seconds_total"))),
				tablePanel("Replicas", "Each replica's version. The one that notifies has a 1.", "instance, version",
					column{query: maxBy("instance, version", "thumper_build_info")},
					column{"notifies", count, maxBy("instance", "thumper_notifier_leader")}).Height(8),
			},
		},
	}
}
