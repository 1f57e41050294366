package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/thumper/thumper/model"
)

// The most series in a chart, and the most rows in a table.
const maxSeries, maxRows = "20", "200"

const (
	queueKey   = "cluster, vhost, queue"
	findingKey = "cluster, vhost, queue, node, app, rule, owner, severity"
	// wholeRange is evaluated once for a chart, so that its top series are the same at every step.
	wholeRange = "[$__range] @ end()"
	// appVhost also matches an empty vhost, which in an application's series means any vhost.
	appVhost = `vhost=~"$vhost|"`

	// visible is 1 for a cluster that Thumper sees completely. It is 0 for any other, or if its series have stopped.
	visible = `(max by (cluster) (thumper_visible{<cluster>})` +
		` or 0 * max by (cluster) (max_over_time(thumper_up{<cluster>}[$__range])))`
	ownerQueues = "thumper_owner_queues{<cluster>, <owner>}"
	// allJudged has a series only if all queues of the selected owners are judged.
	allJudged = "max(min by (cluster, owner) (thumper_owner_unjudged_queues{<cluster>, <owner>})) == 0"
)

var placeholder = regexp.MustCompile(`<(\w+)>`)

// expand replaces each <name> with a matcher for the label and the variable of that name.
// It leaves the escaping to the data source, because each of Grafana's formats leaves some quote or
// backslash unescaped. For a double quote, that needs the feature toggle prometheusSpecialCharsInLabelValues.
func expand(query string) string { return placeholder.ReplaceAllString(query, `${1}=~"$$${1}"`) }

func topSeries(query string) string { return "topk(" + maxSeries + ", " + query + ")" }
func topRows(query string) string   { return "topk(" + maxRows + ", " + query + ")" }
func rate(counter string) string    { return "rate(" + counter + "[$__rate_interval])" }

// maxBy counts replicas of Thumper once, because they all export the same series.
func maxBy(labels, query string) string { return "max by (" + labels + ") (" + query + ")" }
func byQueue(query string) string       { return maxBy(queueKey, query) }

// onlyQueuesIn keeps the series of query whose queue is also in others.
func onlyQueuesIn(query, others string) string { return query + " and on (" + queueKey + ") " + others }

// orZero gives zero if query has no series, but only while every cluster is visible and subjects has series.
func orZero(query, subjects string) string {
	return query + " or ((min" + visible + " == 1) - 1 and on () (" + subjects + "))"
}

func firing(matchers string) string {
	return maxBy(findingKey, `thumper_finding{state="firing", audit="false", `+matchers+"}")
}

// ruleIn matches the findings of these rules.
func ruleIn(rules ...model.Rule) string {
	return `rule=~"` + strings.Join(model.Rules(rules...).Names(), "|") + `"`
}

// queues is the label matchers that select a dashboard's queues. The owner is not among them.
type queues string

const (
	queuesByVhost queues = "<cluster>, <vhost>"
	queuesByName  queues = "<cluster>, <vhost>, <queue>"
)

func (q queues) withOwner() string             { return string(q) + ", <owner>" }
func (q queues) info() string                  { return "thumper_queue_info{" + q.withOwner() + "}" }
func (q queues) selector(metric string) string { return metric + "{" + string(q) + "}" }

// metricOf is a metric of the queues in others.
func (q queues) metricOf(metric, others string) string {
	return onlyQueuesIn(byQueue(q.selector(metric)), others)
}

// metric is a metric of all selected queues.
func (q queues) metric(name string) string { return q.metricOf(name, q.info()) }

// ifJudged keeps the series of a query by queue only if all those queues are judged.
func (q queues) ifJudged(query string) string {
	return "(" + query + ") unless on () (" + onlyQueuesIn(q.selector("thumper_queue_unjudged"), "("+query+")") + ")"
}

// top selects the queues with the highest values of the metric in the time range.
func (q queues) top(metric string) string {
	highest := byQueue("max_over_time(" + q.selector(metric) + wholeRange + ")")
	return topSeries(onlyQueuesIn(highest, "max_over_time("+q.info()+wholeRange+")"))
}

// topRates sums a counter's rates by the labels, and keeps the highest series.
func topRates(labels, counter string) series {
	return byLabels(labels, fmt.Sprintf("sum by (%s) (%s) and %s", labels, rate(counter), topIncreases(labels, counter)))
}

func topIncreases(labels, counter string) string {
	return topSeries(fmt.Sprintf("sum by (%s) (increase(%s%s))", labels, counter, wholeRange))
}

// topGauges aggregates a gauge by the labels, and keeps the series with the highest values in the time range.
func topGauges(aggregation, labels, gauge string) series {
	by := aggregation + " by (" + labels + ") "
	return byLabels(labels, by+"("+gauge+") and "+topSeries(by+"(max_over_time("+gauge+wholeRange+"))"))
}

func topP99(labels, histogram, matchers string) series {
	return byLabels(labels, fmt.Sprintf("histogram_quantile(0.99, sum by (le, %s) (%s)) and %s",
		labels, rate(histogram+"_bucket"+matchers), topIncreases(labels, histogram+"_sum"+matchers)))
}
