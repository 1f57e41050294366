package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func self() board {
	const (
		source   = "{{cluster}} {{source}}"
		receiver = "{{owner}} {{receiver}}"
		replica  = "{{instance}}"
	)
	findings := "<cluster>, " + anyOf(model.Rules(model.Blind))
	perSource := func(metric string) string { return topGauges("max", "cluster, source", metric+"{<cluster>}") }
	// Every Go program exports these, under any job name.
	ours := func(query string) string { return query + " and on (job, instance) thumper_build_info" }
	return board{
		uid: display.SelfDashboard, title: "Thumper itself", about: "Whether Thumper sees, judges and notifies.",
		variables: []variable{clusterVariable}, findings: findings,
		lines: [][]panel{
			{
				unseen(),
				check("Notifier", "Whether a replica sends the alerts.", "None", "Active", "max(thumper_notifier_leader)"),
				trouble("Receivers failing", "Receivers whose latest attempt failed.", red,
					"count(min by (owner, receiver) (thumper_receiver_up) == 0) or 0 * count(thumper_build_info)"),
				check("Config", "After a failed reload the last good config runs on, and a restart would fail.", "Reload failed", "Loaded",
					"min(thumper_config_last_reload_successful)"),
				check("Ledger", "While it cannot be stored, a restart may repeat alerts.", "In memory only", "Stored", "min(thumper_ledger_up)"),
				figure("Silences", "Silences in effect or to come, and open maintenance windows.", count, "max(thumper_silences)"),
			},
			{
				timeline("Sources", "Whether each lane and app answers, on every replica.", "Failing or stale", "Up",
					values(source, "min by (cluster, source) (thumper_source_up{<cluster>})")),
				findingsTable(findings).Height(8),
			},
			{
				chart("Age of the data", "Time since each source last answered.", seconds, values(source, perSource("thumper_source_age_seconds"))),
				chart("Period", "How often each source is read. It stretches to bound the load on the broker.", seconds,
					values(source, perSource("thumper_source_period_seconds"))),
				chart("Time to read", "How long each source's latest attempt took.", seconds, values(source, perSource("thumper_source_duration_seconds"))),
			},
			{
				chart("Source failures", "Attempts that failed.", perSecond, values(source, topRates("cluster, source", "thumper_source_failures_total{<cluster>}"))),
				chart("Could not judge", "Subjects for which a rule lacks the data. These neither alert nor resolve.", count,
					values("{{cluster}} {{rule}}", topGauges("max", "cluster, rule", "thumper_unknown_findings{<cluster>}"))),
				timeline("Taps", "A tap that is not in place falls back to polling.", "Polled", "In place",
					values(queueLegend, "bottomk(<few>, min by ("+queueKey+") (thumper_tap_up{<cluster>}))")),
			},
			{
				chart("Notifications", "Posts that a receiver accepted.", perSecond, values(receiver, topRates("owner, receiver", "thumper_notifications_total"))),
				chart("Failed notifications", "Attempts to post that failed.", perSecond,
					values(receiver, topRates("owner, receiver", "thumper_notification_failures_total"))),
				chart("Owed", "Incidents that wait to be told.", count, values(receiver, topGauges("max", "owner, receiver", "thumper_notifications_owed"))),
			},
			{
				chart("Memory", "Resident memory of each replica.", bytes, values(replica, ours("process_resident_memory_bytes"))),
				chart("CPU", "The share of one core that each replica uses.", ratio, values(replica, ours(rate("process_cpu_seconds_total")))),
				rows("Replicas", "Each replica's version, and 1 for the one that notifies.", "instance, version",
					column{query: "max by (instance, version) (thumper_build_info)"},
					column{"notifies", count, "max by (instance) (thumper_notifier_leader)"}).Height(8),
			},
		},
	}
}
