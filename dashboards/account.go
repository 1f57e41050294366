package main

import (
	"fmt"
	"strings"

	"github.com/thumper/thumper/display"
)

const (
	lostTotal = "thumper_queue_lost_total"
	lossKey   = queueKey + ", cause"
)

// counted is how much a counter grew in the time range. Unlike increase(), it is exact unless the counter was reset.
func counted(counter string) string {
	return fmt.Sprintf("(max_over_time(%[1]s) - min_over_time(%[1]s) and resets(%[1]s) == 0) or round(increase(%[1]s))",
		counter+"[$__range]")
}

// orDeleted is like info, but also has the queues that were deleted in the time range.
func (q queues) orDeleted() string { return "last_over_time(" + q.info() + wholeRange + ")" }

// losses counts the lost messages of the time range by queue and cause.
func (q queues) losses() string {
	return onlyQueuesIn(maxBy(lossKey, counted(q.selector(lostTotal))), q.orDeleted())
}

// hasAccount has a series only if there are selected queues besides streams, and each of them has an account.
func (q queues) hasAccount() string {
	info := `thumper_queue_info{type!="stream", ` + q.withOwner() + "}"
	return info + " unless on () (" + onlyQueuesIn(q.selector("thumper_queue_unaccounted"), info) + ")"
}

// accountTotal adds up some counters' growth in the time range, or gives 0 if the queues have none of their series.
func (q queues) accountTotal(counters ...string) string {
	var terms []string
	for _, counter := range counters {
		growth := byQueue(counted(q.selector("thumper_queue_" + counter + "_total")))
		queues := "last_over_time(thumper_queue_info{type!=\"stream\", " + q.withOwner() + "}[$__range])"
		terms = append(terms, "(sum("+onlyQueuesIn(growth, queues)+") or vector(0))")
	}
	return strings.Join(terms, " + ")
}

// accountRow says what has become of the messages of the selected queues.
func (q queues) accountRow() []panel {
	const note = " Shows Unknown for a stream, and while a selected queue has no account."
	part := func(title, description, query string) panel {
		return number(title, description+note, wholeNumber, "("+query+") and on () ("+q.hasAccount()+")")
	}
	waitingIn := func(metric string) string { return "sum(" + q.metricOf(metric, "("+q.hasAccount()+")") + ")" }
	waiting := waitingIn("thumper_queue_messages_ready") + " + " + waitingIn("thumper_queue_messages_unacknowledged")
	left := q.accountTotal("acknowledged", "auto_acknowledged", "dead_lettered", "discarded", "unexplained")
	return []panel{
		part("In", "Messages that arrived in the time range, or were waiting at its start: the sum of this row.",
			left+" + (sum("+q.losses()+") or vector(0)) + "+waiting),
		part("Completed", "Messages that consumers acknowledged or took with auto-ack in the time range.",
			q.accountTotal("acknowledged", "auto_acknowledged")),
		part("Dead-lettered", "Messages that the broker moved to another queue in the time range.",
			q.accountTotal("dead_lettered")),
		q.lostCount("Lost"),
		part("Discarded or unexplained", "Dead letters that were purged in the time range, "+
			"and messages that may have been lost or completed.", q.accountTotal("discarded", "unexplained")),
		part("Waiting", "Messages that are ready or unacknowledged now.", waiting),
	}
}

// lossRow shows the lost messages of many queues.
func (q queues) lossRow() []panel {
	return []panel{q.lostCount("Lost messages"), q.lossChart(), q.lossTable()}
}

func (q queues) lostCount(title string) panel {
	const description = "Messages that left a queue unfinished in the time range, and reached no other queue. " +
		"Shows Unknown instead of 0 unless every selected queue is judged and has an account."
	return number(title, description, wholeNumber, orZero("sum("+q.losses()+") > 0", q.ifJudged(q.hasAccount())))
}

func (q queues) lossChart() panel {
	counter := q.selector(lostTotal)
	inRange := onlyQueuesIn(maxBy(lossKey, "increase("+counter+wholeRange+")")+" > 0", q.orDeleted())
	return queueChart(display.QueueDashboard, "Losses", "Lost messages per second, by queue and cause.", perSecond,
		values("{{queue}}: {{cause}} ({{cluster}} {{vhost}})", maxBy(lossKey, rate(counter))+" and "+topSeries(inRange)))
}

func (q queues) lossTable() panel {
	const description = "Messages lost in the time range, including intended losses and those of deleted queues."
	return tablePanel("Losses by cause", description+maxRowsNote, "queue, cause, cluster, vhost",
		column{"lost", wholeNumber, topRows("(" + q.losses() + ") > 0")}).SortBy(descending("lost")).Height(8)
}
