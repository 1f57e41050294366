package rules

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func messages(n int64) string { return display.Plural(n, "message") }
func number(n int64) string   { return humanize.Comma(n) }

func perSecond(n int64, span time.Duration) string {
	return humanize.Commaf(math.Round(10*float64(n)/span.Seconds())/10) + "/s"
}

// counting starts a finding about a number of messages.
func (q *queue) counting(rule model.Rule, value, limit int64, pick func(model.Sample) float32) model.Finding {
	f := q.finding(rule)
	f.Value, f.Limit, f.Unit = float64(value), model.Some(float64(limit)), model.Messages
	f.Trend = q.trend(f.Value, pick)
	return f
}

// timing starts a finding about a length of time.
func (q *queue) timing(rule model.Rule, value, limit time.Duration) model.Finding {
	f := q.finding(rule)
	f.Value, f.Limit, f.Unit = value.Round(time.Second).Seconds(), model.Some(limit.Seconds()), model.Seconds
	return f
}

// whyBehind says why messages pile up, from the last minute's traffic.
func (q *queue) whyBehind() (cause, fix string) {
	consumers := q.consumers()
	if consumers.Is(0) {
		return "No consumer is attached.", "Start the consumers, or find out why they left."
	}
	if !q.latest.Counted || !consumers.Known || len(q.history) == 0 || q.latest.At <= q.history[0].At {
		return "Messages arrive faster than they are consumed.", "Check that the consumers are healthy, and add more if they are."
	}
	since := max(q.history[0].At, q.latest.At-time.Minute.Milliseconds())
	from, _ := q.history.at(since) // it lies within the history
	c, span := changeBetween(from, q.latest), time.Duration(q.latest.At-since)*time.Millisecond
	attached := display.Plural(consumers.Value, "consumer")
	if c.completed == 0 {
		return fmt.Sprintf("With %s attached, nothing has completed in %s.", attached, display.Duration(span)),
			"Look at the consumers' logs, and at what they depend on."
	}
	cause = fmt.Sprintf("Messages come in at %s and complete at %s, with %s.", perSecond(c.published, span), perSecond(c.completed, span), attached)
	if c.ready < 0 {
		left := time.Duration(float64(span) * float64(q.latest.Ready) / float64(-c.ready))
		return cause, fmt.Sprintf("It is draining, and will be empty in about %s. Add consumers if that is too late.", display.Duration(left))
	}
	return cause, "Add consumers, or find what has slowed them."
}

func atMost(severity, most model.Severity) model.Severity {
	if severity.Rank() > most.Rank() {
		return most
	}
	return severity
}
