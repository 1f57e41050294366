package main

import "github.com/thumper/thumper/display"

// The panels that several dashboards have.

// verdicts is the top line of a dashboard: whether Thumper sees, what it has found, and one figure more.
func verdicts(matchers, subjects string, more panel) []panel {
	const about = " Unknown, in place of 0, while a cluster is unseen or the selection has no data."
	return []panel{
		unseen(),
		trouble("Critical", "Critical findings that are firing."+about, red, orZero("count("+firing(`severity="critical", `+matchers)+")", subjects)),
		trouble("Other findings", "Lesser findings that are firing."+about, yellow, orZero("count("+firing(`severity!="critical", `+matchers)+")", subjects)),
		more,
	}
}

func unseen() panel {
	return trouble("Clusters unseen", "Clusters that Thumper cannot see whole, or that it reported earlier in the time range and no longer does.",
		red, "sum(1 - "+sight+")")
}

func keptTimeline() panel {
	return timeline("Contracts kept", "Whether each owner had nothing firing while the cluster was seen. Needs Thumper's recording rules.",
		"Broken or unseen", "Kept", values("{{owner}}", "min by (owner) ("+kept+")"))
}

func (q queues) deadLetterCount() panel {
	return figure("Dead letters held", "Messages in dead-letter queues, ready or unacknowledged.", count, "sum("+q.now("thumper_dlq_messages")+")")
}

func (q queues) throughput() panel {
	return chart("Throughput", "Messages a second, over all the selected queues.", perSecond,
		values("published", q.totalRate("thumper_queue_published_total")),
		values("delivered", q.totalRate("thumper_queue_delivered_total")),
		values("acknowledged", q.totalRate("thumper_queue_acknowledged_total")),
		values("redelivered", q.totalRate("thumper_queue_redelivered_total")))
}

// against draws a metric of the leading queues, and their limit where they have one.
func (q queues) against(metric, limitName, limitMetric string) []line {
	return []line{values(queueLegend, q.highest(metric)), limit(limitName+" of {{queue}}", q.beside(metric, limitMetric))}
}

func (q queues) ready() panel {
	const metric = "thumper_queue_messages_ready"
	return queueChart(display.QueueDashboard, "Ready", "Messages that wait for a consumer, against max_ready and the broker's length limit.", count,
		append(q.against(metric, "max_ready", "thumper_queue_max_ready"), limit("max length of {{queue}}", q.beside(metric, "thumper_queue_max_length")))...)
}

func (q queues) wait() panel {
	return queueChart(display.QueueDashboard, "Wait", "Age of the oldest ready message, against max_wait.", seconds,
		q.against("thumper_queue_wait_seconds", "max_wait", "thumper_queue_max_wait_seconds")...)
}

func (q queues) deadLetterDepth() panel {
	return queueChart(display.DeadLettersDashboard, "Dead letters", "Messages in each dead-letter queue, against max_dead_letters.", count,
		q.against("thumper_dlq_messages", "max_dead_letters", "thumper_dlq_max_messages")...)
}

// tapped draws the dead letters that taps have counted.
func tapped(title, matchers string) panel {
	const labels = "cluster, vhost, queue, source, reason"
	counter := "thumper_dead_letters_total{" + matchers + "}"
	return chart(title, "Exact counts by source queue and reason, for contracts with `tap: true`. The 20 highest in the time range.", perSecond,
		values("{{source}}: {{reason}} ({{cluster}} {{vhost}})",
			"max by ("+labels+") ("+rate(counter)+") and "+topIncreases(labels, counter)))
}
