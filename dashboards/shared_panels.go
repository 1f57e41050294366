package main

import "github.com/thumper/thumper/display"

// summaryRow is a dashboard's first row: the clusters that are not visible, the counts of findings, and one more panel.
func summaryRow(matchers, subjects string, last panel) []panel {
	const note = " Shows Unknown instead of 0 while a cluster is not visible or the selection cannot be judged."
	total := func(severity string) string { return orZero("count("+firing(severity+", "+matchers)+")", subjects) }
	return []panel{
		invisibleClusters(),
		problemCount("Critical", "Critical findings that are firing."+note, red, total(`severity="critical"`)),
		problemCount("Other findings", "Other findings that are firing."+note, yellow, total(`severity!="critical"`)),
		last,
	}
}

func invisibleClusters() panel {
	const description = "Clusters that Thumper cannot see completely, or whose series stopped during the time range."
	return problemCount("Clusters not visible", description, red, "sum(1 - "+visible+")")
}

func (q queues) deadLetterCount() panel {
	return number("Dead letters waiting", "Messages in dead-letter queues, ready or unacknowledged.", count,
		"sum("+q.metric("thumper_dlq_messages")+")")
}

func (q queues) throughput() panel {
	var all []series
	for _, name := range []string{"published", "delivered", "acknowledged", "redelivered"} {
		rates := byQueue(rate(q.selector("thumper_queue_" + name + "_total")))
		all = append(all, values(name, "sum("+onlyQueuesIn(rates, q.info())+")"))
	}
	return chart("Throughput", "Messages per second, summed over the selected queues.", perSecond, all...)
}

// withLimit draws a metric of the top queues, and their limit if they have one.
func (q queues) withLimit(metric, limitName, limitMetric string) []series {
	return []series{
		values(queueLegend, q.metricOf(metric, q.top(metric))),
		limit(limitName+" of {{queue}}", q.metricOf(limitMetric, q.top(metric))),
	}
}

func (q queues) ready() panel {
	const metric = "thumper_queue_messages_ready"
	const description = "Messages that wait for a consumer, compared with max_ready and the broker's length limit."
	maxLength := limit("max length of {{queue}}", q.metricOf("thumper_queue_max_length", q.top(metric)))
	return queueChart(display.QueueDashboard, "Ready", description, count,
		append(q.withLimit(metric, "max_ready", "thumper_queue_max_ready"), maxLength)...)
}

func (q queues) wait() panel {
	return queueChart(display.QueueDashboard, "Wait", "Age of the oldest ready message, compared with max_wait.", seconds,
		q.withLimit("thumper_queue_wait_seconds", "max_wait", "thumper_queue_max_wait_seconds")...)
}

func (q queues) deadLetterDepth() panel {
	const description = "Messages in each dead-letter queue, compared with max_dead_letters."
	return queueChart(display.DeadLettersDashboard, "Dead letters", description, count,
		q.withLimit("thumper_dlq_messages", "max_dead_letters", "thumper_dlq_max_messages")...)
}

// tapChart draws the dead letters that taps have counted.
func tapChart(title, matchers string) panel {
	const labels = "cluster, vhost, queue, source, reason"
	counter := "thumper_dead_letters_total{" + matchers + "}"
	query := maxBy(labels, rate(counter)) + " and " + topIncreases(labels, counter)
	return chart(title, "Exact counts by source queue and reason, for contracts with `tap: true`."+topNote, perSecond,
		values("{{source}}: {{reason}} ({{cluster}} {{vhost}})", query))
}
