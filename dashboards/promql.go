package main

import (
	"fmt"
	"strings"

	"github.com/thumper/thumper/model"
)

// matcher selects a variable's values. The data source's own escaping leaves a
// double quote as it is, which ends the string. Grafana's regex format inside
// a raw string keeps quotes, backslashes and regex characters alike.
func matcher(label, variable string) string { return label + "=~`${" + variable + ":regex}`" }

var shorthand = strings.NewReplacer(
	"<cluster>", matcher("cluster", "cluster"),
	"<vhost>", matcher("vhost", "vhost"),
	"<owner>", matcher("owner", "owner"),
	"<queue>", matcher("queue", "queue"),
	"<node>", matcher("node", "node"),
	"<job>", matcher("job", "job"),
	"<source>", matcher("source", "queue"),
	// An application may leave its vhost empty, which stands for any.
	"<app-vhost>", "vhost=~`${vhost:regex}|`",
	// The most series in a chart, and the most rows in a table.
	"<few>", "20",
	"<many>", "200",
)

// expand writes out the shorthand that the queries here use.
func expand(query string) string { return shorthand.Replace(query) }

const (
	queueKey   = "cluster, vhost, queue"
	findingKey = "cluster, vhost, queue, node, app, rule, owner, severity"
	// wholeRange is worked out once for a chart, so that its top series are the same at every step.
	wholeRange = "[$__range] @ end()"

	// sight is 1 for a cluster that is seen whole, and 0 for one that is not, or whose series have gone.
	sight = `((max by (cluster) (thumper_up{<cluster>}) unless on (cluster) thumper_finding{<cluster>, rule="blind", app=""})` +
		` or 0 * max by (cluster) (max_over_time(thumper_up{<cluster>}[$__range])))`
	owned = "thumper_owner_queues{<cluster>, <owner>}"
	kept  = `cluster_owner:thumper_contracts_kept:bool{<cluster>, <owner>}`
)

// orZero reads no series as zero, but only while every cluster is seen and there are subjects to speak of.
func orZero(query, subjects string) string {
	return query + " or ((min" + sight + " == 1) - 1 and on () (" + subjects + "))"
}

// Replicas export the same series, so every query takes the max of them.
func firing(matchers string) string {
	return "max by (" + findingKey + `) (thumper_finding{state="firing", audit="false", ` + matchers + "})"
}

// anyOf matches the findings of these rules.
func anyOf(set model.RuleSet) string {
	return `rule=~"` + strings.Join(set.Names(), "|") + `"`
}

// queues is the matchers that pick the queues of a dashboard, but for their owner.
type queues string

const (
	ownersQueues queues = "<cluster>, <vhost>"
	namedQueues  queues = "<cluster>, <vhost>, <queue>"
)

func (q queues) series(metric string) string { return metric + "{" + string(q) + "}" }

func (q queues) info() string { return "thumper_queue_info{" + string(q) + ", <owner>}" }

func byQueue(query string) string { return "max by (" + queueKey + ") (" + query + ")" }

func among(query, others string) string { return query + " and on (" + queueKey + ") " + others }

// now is a metric of each queue.
func (q queues) now(metric string) string { return among(byQueue(q.series(metric)), q.info()) }

// top is the few queues whose metric rose highest in the time range.
func (q queues) top(metric string) string {
	ranked := byQueue("max_over_time(" + q.series(metric) + wholeRange + ")")
	return "topk(<few>, " + among(ranked, "max_over_time("+q.info()+wholeRange+")") + ")"
}

// beside is a metric of the queues that lead in another, or in the same.
func (q queues) beside(leading, metric string) string {
	return among(byQueue(q.series(metric)), q.top(leading))
}

func (q queues) highest(metric string) string { return q.beside(metric, metric) }

func (q queues) totalRate(counter string) string {
	return "sum(" + among(byQueue(rate(q.series(counter))), q.info()) + ")"
}

func rate(series string) string { return "rate(" + series + "[$__rate_interval])" }

// topRates adds up an application's replicas, and keeps the few busiest series.
func topRates(labels, counter string) string {
	return fmt.Sprintf("sum by (%s) (%s) and %s", labels, rate(counter), topIncreases(labels, counter))
}

func topIncreases(labels, counter string) string {
	return fmt.Sprintf("topk(<few>, sum by (%s) (increase(%s%s)))", labels, counter, wholeRange)
}

// topGauges joins series by the aggregation, and keeps the few that rose highest.
func topGauges(aggregation, labels, gauge string) string {
	return fmt.Sprintf("%s by (%s) (%s) and topk(<few>, %[1]s by (%[2]s) (max_over_time(%[3]s%s)))", aggregation, labels, gauge, wholeRange)
}

func topP99(labels, histogram, matchers string) string {
	return fmt.Sprintf("histogram_quantile(0.99, sum by (le, %s) (%s)) and %s",
		labels, rate(histogram+"_bucket"+matchers), topIncreases(labels, histogram+"_sum"+matchers))
}
