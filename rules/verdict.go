package rules

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// verdict is a rule's answer. It can have breaches and still be unknown, if the rule could judge only a part.
type verdict struct {
	unknown  bool
	breaches []model.Finding
	// certain means that the answer does not depend on the rule's lookback.
	certain bool
	// input, if set, is what the answer rests on, in place of the thing that was judged.
	input *window.Validity
	// lookback, if set, replaces the rule's, because it depends on the contract.
	lookback time.Duration
}

var (
	healthy = verdict{}
	unknown = verdict{unknown: true}
	// clearlyHealthy is for a rule with a lookback, if it does not apply or the present numbers settle it.
	clearlyHealthy = verdict{certain: true}
)

func breach(f model.Finding) verdict { return verdict{breaches: []model.Finding{f}} }

// healthyIf is healthy if the rule's input is known, and otherwise unknown.
func healthyIf(known bool) verdict { return verdict{unknown: !known} }

func (v verdict) and(other verdict) verdict {
	v.unknown, v.breaches = v.unknown || other.unknown, append(v.breaches, other.breaches...)
	v.certain, v.lookback = v.certain && other.certain, max(v.lookback, other.lookback)
	if v.input == nil || other.input != nil && other.input.ValidSince.After(v.input.ValidSince) {
		v.input = other.input
	}
	return v
}

// countFinding starts a finding about a number of messages.
func countFinding(q *window.Queue, rule model.Rule, value, limit int64) model.Finding {
	f := q.Finding(rule)
	f.Value, f.Limit, f.Unit = float64(value), model.Some(float64(limit)), model.Messages
	return f
}

// durationFinding starts a finding about a length of time that ends now.
func durationFinding(q *window.Queue, rule model.Rule, value, limit time.Duration) model.Finding {
	f := q.Finding(rule)
	f.Value, f.Limit, f.Unit = value.Round(time.Second).Seconds(), model.Some(limit.Seconds()), model.Seconds
	f.LastedFor(q.Window.Now, value)
	return f
}

func capAtWarning(f *model.Finding) {
	if f.Severity == model.Critical {
		f.Severity = model.Warning
	}
}

// makeAudit sends the finding to the audit digest, so that it opens no incident.
func makeAudit(f *model.Finding) {
	f.Audit, f.For, f.ResolveAfter = true, 0, 0
	capAtWarning(f)
}

// These choose the number that a finding's trend shows.
func readyOf(s model.Sample) float32 { return float32(s.Ready) }
func depthOf(s model.Sample) float32 { return float32(s.Ready) + float32(s.Unacked) }

// An alert lists at most this many items of one kind.
const shortList, longList = 3, 5

func messages(n int64) string { return display.Plural(n, "message") }
func number(n int64) string   { return humanize.Comma(n) }
func size(bytes int64) string { return display.Value(model.Bytes, float64(bytes)) }

func perSecond(n int64, span time.Duration) string {
	return humanize.Commaf(math.Round(10*float64(n)/span.Seconds())/10) + "/s"
}

// rabbitmqctl returns the command for a listing in the queue's vhost.
func rabbitmqctl(q *window.Queue, command, columns string) string {
	return "rabbitmqctl " + command + " -p " + display.ShellQuote(q.ID.Vhost) + " " + columns
}

// routedTo ends a summary with the queues that an exchange routes to.
func routedTo(queues []*window.Queue) string {
	if len(queues) == 0 {
		return ""
	}
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.ID.Name
	}
	return "; it routes to " + display.SomeOf(names, longList)
}

// eachTarget judges each exchange that the app publishes to.
func eachTarget(a *window.App, minPublishes float64, judge func(window.Target) verdict) (v verdict) {
	if a.Blind() {
		return unknown
	}
	for _, t := range a.Targets(minPublishes) {
		v = v.and(judge(t))
	}
	return v
}

// eachApp judges what each app does with the queue.
func eachApp(q *window.Queue, judge func(*window.App, *window.Consumption) verdict) verdict {
	apps := q.Apps()
	// An app that has not been scraped yet may be the one that consumes the queue.
	v := verdict{unknown: len(apps) == 0 && q.Window.AnyAppUnknown && q.Stats.Consumers.Or(1) > 0, certain: true}
	for _, a := range apps {
		if a.Blind() {
			v.unknown = true
		} else {
			v = v.and(judge(a, a.Consuming[q.ID])).and(verdict{input: &a.Validity})
		}
	}
	return v
}
