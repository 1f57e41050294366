package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func nodes() board {
	const legend = "{{node}} ({{cluster}})"
	// Some of these are about the cluster, and name no node.
	findings := "<cluster>, " + anyOf(model.Rules(model.MemoryAlarm, model.DiskAlarm, model.Headroom, model.NodeDown,
		model.Partition, model.BlockedConnections, model.ConnectionChurn, model.LinkDown))
	of := func(metric string) string { return "max by (cluster, node) (" + metric + "{<cluster>, <node>})" }
	resource := func(title, about, unit, metric, limitMetric string) panel {
		return chart(title, about, unit, values(legend, of(metric)), limit("limit of {{node}}", of(limitMetric)))
	}
	return board{
		uid: display.NodesDashboard, title: "Nodes", about: "The broker's nodes against their limits.",
		variables: []variable{clusterVariable, {"node", `thumper_node_running{cluster=~"$cluster"}`}}, findings: findings,
		lines: [][]panel{
			verdicts(findings, of("thumper_node_running"), figure("Nodes running", "Nodes that run now.", count, "sum("+of("thumper_node_running")+")")),
			{findingsTable(findings).Height(6)},
			{
				timeline("Running", "Whether each node runs.", "Down", "Running", values(legend, of("thumper_node_running"))),
				timeline("Memory alarm", "An alarm blocks every publisher in the cluster.", "Alarm", "Clear", values(legend, "1 - "+of("thumper_node_memory_alarm"))),
				timeline("Disk alarm", "An alarm blocks every publisher in the cluster.", "Alarm", "Clear", values(legend, "1 - "+of("thumper_node_disk_alarm"))),
			},
			{
				resource("Memory", "The alarm goes off above the limit.", bytes, "thumper_node_memory_used_bytes", "thumper_node_memory_limit_bytes"),
				resource("Free disk", "The alarm goes off below the limit.", bytes, "thumper_node_disk_free_bytes", "thumper_node_disk_limit_bytes"),
				resource("File descriptors", "At the limit, the node takes no more connections.", count, "thumper_node_descriptors_used", "thumper_node_descriptors_limit"),
			},
			{rows("Versions", "The RabbitMQ version of each cluster.", "cluster, version", column{query: "max by (cluster, version) (thumper_broker_info{<cluster>})"}).Height(5)},
		},
	}
}
