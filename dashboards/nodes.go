package main

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func nodes() spec {
	// There is no node matcher, because some of these findings are about the whole cluster.
	findings := "<cluster>, " + ruleIn(model.MemoryAlarm, model.DiskAlarm, model.Headroom, model.NodeDown,
		model.Partition, model.BlockedConnections, model.ConnectionChurn, model.LinkDown)
	const legend, alarm = "{{node}} ({{cluster}})", "An alarm blocks every publisher in the cluster."
	metric := func(name string) string { return maxBy("cluster, node", "thumper_node_"+name+"{<cluster>, <node>}") }
	resource := func(title, description, unit, name, limitName string) panel {
		return chart(title, description, unit, values(legend, metric(name)), limit("limit of {{node}}", metric(limitName)))
	}
	running := metric("running")
	return spec{
		uid: display.NodesDashboard, title: "Nodes", description: "The broker's nodes, compared with their limits.",
		variables: []variable{clusterVariable, {"node", `thumper_node_running{<cluster>}`}}, findings: findings,
		rows: [][]panel{
			summaryRow(findings, running, number("Nodes running", "Nodes that are running now.", count, "sum("+running+")")),
			{findingsTable(findings).Height(6)},
			{
				timeline("Running", "Whether each node is running.", "Down", "Running", values(legend, running)),
				timeline("Memory alarm", alarm, "Alarm", "Clear", values(legend, "1 - "+metric("memory_alarm"))),
				timeline("Disk alarm", alarm, "Alarm", "Clear", values(legend, "1 - "+metric("disk_alarm"))),
			},
			{
				resource("Memory", "The alarm starts above the limit.", bytes, "memory_used_bytes", "memory_limit_bytes"),
				resource("Free disk", "The alarm starts below the limit.", bytes, "disk_free_bytes", "disk_limit_bytes"),
				resource("File descriptors", "At the limit, the node accepts no more connections.", count,
					"descriptors_used", "descriptors_limit"),
			},
			{tablePanel("Versions", "The RabbitMQ version of each cluster.", "cluster, version",
				column{query: maxBy("cluster, version", "thumper_broker_info{<cluster>}")}).Height(5)},
		},
	}
}
