package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// Verdict says whether a contract's promise holds.
type Verdict string

// The verdicts.
const (
	Kept        Verdict = "kept"
	Broken      Verdict = "broken"
	NotPromised Verdict = "not promised"
	Unknown     Verdict = "unknown"
)

// Answer is the answer to one of a contract's four questions.
type Answer struct {
	// Key is the contract's key, and Promise its value.
	Key      string   `json:"key"`
	Promise  string   `json:"promise"`
	Question string   `json:"question"`
	Verdict  Verdict  `json:"verdict"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix,omitempty"`
}

// question holds what is needed to answer one of the questions.
type question struct {
	key, promise, text string
	// rules are the rules whose findings break the promise.
	rules model.RuleSet
	// promised is false if the contract makes no promise. Then ifNotPromised is the evidence.
	promised      bool
	ifNotPromised string
	// facts describe the queue's setup, and ifKept is the evidence if the rules have no finding.
	facts  []string
	ifKept string
	// unknownReason says why having no finding proves nothing.
	unknownReason string
	// losses describe the recent losses that broke the promise.
	losses []string
}

const (
	survivesKey, failuresKey = "survives", "failures"

	notApplicable = "This question does not apply to this kind of queue."
	// maxEvidence limits the findings in an answer, and maxQueueNames the names in a sentence.
	maxEvidence   = 5
	maxQueueNames = 3
)

// unknownReasons say why a rule may have no verdict.
var unknownReasons = map[model.Rule]string{
	model.NoConfirms: "No publisher to this queue can be seen. " +
		"The broker does not report which queues a client publishes to, but an app's metrics do.",
	model.TransientMessages: "Thumper cannot see whether its messages are published as persistent.",
	model.NotReplicated:     "The broker does not report how many replicas it has.",
	model.AutoAck:           "Its consumers cannot be seen.",
	model.EarlyAck:          "Only an app's metrics show whether consumers acknowledge before the work is done.",
	model.NoDeadLetterPath:  "The topology does not show where its dead letters go.",
}

// answers are about the work queue, because a retry or dead-letter queue exists to keep the work queue's promises.
func (v *View) answers(q *Row, findings []model.TrackedFinding) (answers []Answer) {
	work, losses := q.workQueue(), v.lossEvidence(q)
	hasApps := slices.ContainsFunc(v.Config.Apps, func(app model.App) bool { return app.Cluster == q.Report.Cluster })
	topologyDown := func(s model.SourceStatus) bool { return s.Source == model.TopologySource && !s.Up }
	it := "It"
	if work != q.QueueReport {
		it = "The work queue " + work.Profile.ID.Name
	}
	for _, ask := range []question{
		publishQuestion(work), survivesQuestion(work, it), ackQuestion(work, it, hasApps), failuresQuestion(work.Profile),
	} {
		switch {
		case q.Stale:
			ask.unknownReason = "The cluster cannot be seen, so this may have changed."
		case slices.ContainsFunc(q.Report.Sources, topologyDown):
			ask.unknownReason = "The topology cannot be read, so this may have changed."
		case !work.Profile.Resolved && work.Profile.UnresolvedReason == "":
			ask.unknownReason = "Its bindings and policies have not been read yet."
		}
		ask.losses = losses[ask.key]
		unknowns := ask.unknowns(work.Profile.Contract.Disable, work.Unknown|q.Unknown)
		answers = append(answers, ask.answer(findings, unknowns, q.Profile.ID.Name))
	}
	return answers
}

func (q question) answer(findings []model.TrackedFinding, unknowns []string, queue string) Answer {
	a := Answer{Key: q.key, Promise: q.promise, Question: q.text, Evidence: q.losses[:min(len(q.losses), maxEvidence)]}
	for _, f := range findings {
		if q.rules.Has(f.Rule) && len(a.Evidence) < maxEvidence {
			a.Evidence, a.Fix = append(a.Evidence, sentence(wire.Evidence(&f.Finding, queue))), cmp.Or(a.Fix, f.Fix)
		}
	}
	switch {
	case !q.promised:
		a.Verdict, a.Evidence, a.Fix = NotPromised, slices.Insert(a.Evidence, 0, q.ifNotPromised), ""
	case len(a.Evidence) > 0:
		a.Verdict = Broken
	case len(unknowns) > 0:
		a.Verdict, a.Evidence = Unknown, slices.Concat(q.facts, unknowns)
	default:
		a.Verdict, a.Evidence = Kept, slices.Concat(q.facts, []string{q.ifKept})
	}
	return a
}

// unknowns returns the reasons why the question may have no answer.
func (q question) unknowns(disabled, unjudged model.RuleSet) (reasons []string) {
	if q.unknownReason != "" {
		return []string{q.unknownReason}
	}
	for rule := range q.rules.All() {
		if disabled.Has(rule) {
			reasons = append(reasons, fmt.Sprintf("The contract turns off the rule %s.", rule))
		} else if unjudged.Has(rule) {
			reasons = append(reasons, cmp.Or(unknownReasons[rule], fmt.Sprintf("The rule %s could not be judged.", rule)))
		}
	}
	return reasons
}

// sentence turns a finding's summary into a sentence. It does not capitalize a first word that may be a name.
func sentence(summary string) string {
	word, _, _ := strings.Cut(summary, " ")
	if slices.Contains([]string{"it", "its", "the", "a", "no", "none", "for", "exchange"}, word) {
		summary = strings.ToUpper(word[:1]) + summary[1:]
	}
	return summary + "."
}

func publishQuestion(q *model.QueueReport) question {
	c := q.Profile.Contract
	ask := question{
		key: "publish", promise: string(c.Publish), text: "Can a publish be retried safely?",
		promised: c.Publish == model.PublishConfirmed, rules: model.Rules(model.NoConfirms),
		ifNotPromised: "A publisher does not have to know whether its message arrived.",
		ifKept:        "Every publisher that can be seen uses confirms.",
	}
	role, counters := q.Profile.Role, q.Stats.Counters
	switch {
	case q.Profile.Unrouted || role != model.WorkRole && role != model.StreamRole:
		ask.promised, ask.ifNotPromised = false, notApplicable
	case counters.Known && counters.Value.Published == 0:
		ask.unknownReason = "Nothing has been published to " + q.Profile.ID.Name + ", so there is no publisher to judge."
	}
	return ask
}

func survivesQuestion(q *model.QueueReport, it string) question {
	p := q.Profile
	ask := question{
		key: survivesKey, promise: string(p.Contract.Survives), text: "Which failure must a message survive?",
		promised:      p.Contract.Survives != model.SurvivesNothing,
		rules:         model.Rules(model.NotDurable, model.TransientMessages, model.QueueCanExpire),
		ifNotPromised: "Messages may be lost when the broker restarts.",
		ifKept:        "Its exchanges are durable, and no message that a restart would lose has been seen.",
	}
	if p.Contract.Survives == model.SurvivesNodeLoss {
		ask.rules |= model.Rules(model.NotReplicated)
	}
	if p.Durable {
		fact := fmt.Sprintf("%s is a durable %s queue", it, p.Type)
		if p.Type == model.Stream {
			fact = it + " is a stream"
		}
		if members := q.Stats.Members; members > 0 {
			fact += fmt.Sprintf(" with %d of %s online", q.Stats.Online, display.Plural(int64(members), "replica"))
		}
		ask.facts = []string{fact + "."}
	}
	return ask
}

func ackQuestion(q *model.QueueReport, it string, hasApps bool) question {
	c := q.Profile.Contract
	ask := question{
		key: "ack", promise: string(c.Ack), text: "Is a message retried after a crash?",
		promised: c.Ack == model.AckAfterWork, rules: model.Rules(model.AutoAck, model.EarlyAck),
		ifNotPromised: "A message may be lost if its consumer crashes.",
		ifKept:        "No consumer uses auto-ack. Only an app's metrics can show an ack before the work is done.",
	}
	if hasApps {
		ask.ifKept = "No consumer uses auto-ack, and no app's metrics show an ack before the work was done."
	}
	consumers := q.Stats.Consumers
	switch {
	case q.Profile.Role != model.WorkRole && q.Profile.Role != model.RetryRole:
		ask.promised, ask.ifNotPromised = false, notApplicable
	case consumers.Or(0) > 0:
		ask.facts = []string{it + " has " + display.Plural(consumers.Value, "consumer") + "."}
	case consumers.Known:
		ask.unknownReason = it + " has no consumer to judge."
	default:
		ask.unknownReason = unknownReasons[model.AutoAck]
	}
	return ask
}

func failuresQuestion(p *model.Profile) question {
	ask := question{
		key: failuresKey, promise: string(p.Contract.Failures), text: "Where does a failed message go?",
		promised:      p.Contract.Failures == model.FailuresDeadLetter,
		rules:         model.Rules(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle),
		ifNotPromised: "A message that fails may be discarded.",
		ifKept:        "No step on the route drops them.",
	}
	var routes []string
	if len(p.RetryQueues) > 0 {
		routes = append(routes, "are retried through "+queueNames(p.RetryQueues))
	}
	if len(p.DeadLetterQueues) > 0 {
		routes = append(routes, "end in "+queueNames(p.DeadLetterQueues))
	}
	notConsumed := p.Unrouted || p.HoldsMessages() // so no message can fail there
	switch {
	case p.Role == model.DeadLetterRole:
		ask.facts, ask.ifKept = []string{"Failed messages end here."}, "No TTL or limit drops them."
	case p.Role == model.StreamRole, notConsumed && p.DeadLetterRoute.Reach == model.ReachUnset:
		ask.promised, ask.ifNotPromised = false, notApplicable
	case len(routes) > 0:
		ask.facts = []string{"Failed messages " + strings.Join(routes, ", and ") + "."}
	case p.Role == model.WorkRole && len(p.AppDeadLetterQueues()) > 0:
		ask.unknownReason = "The app must move failed messages to a queue that does not exist yet."
	}
	return ask
}

func queueNames(ids []model.QueueID) string {
	var names []string
	for _, id := range ids {
		names = append(names, id.Name)
	}
	return display.SomeOf(names, maxQueueNames)
}
