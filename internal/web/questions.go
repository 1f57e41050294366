package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Verdict says whether a contract's promise holds.
type Verdict string

// The verdicts.
const (
	Kept        Verdict = "kept"
	Broken      Verdict = "broken"
	NotPromised Verdict = "not promised"
	Undecided   Verdict = "unknown"
)

// Tone is the verdict's colour.
func (v Verdict) Tone() string {
	return map[Verdict]string{Kept: "ok", Broken: "critical", NotPromised: "neutral", Undecided: "unknown"}[v]
}

// Answer answers one of a contract's four questions.
type Answer struct {
	// Key is the contract's key, and Promise its value.
	Key      string   `json:"key"`
	Promise  string   `json:"promise"`
	Question string   `json:"question"`
	Verdict  Verdict  `json:"verdict"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix,omitempty"`
}

// question is how to answer one.
type question struct {
	Answer
	promised bool
	// rules would find the promise broken.
	rules model.RuleSet
	// waived is what not promising means, and facts what the set-up shows.
	waived string
	facts  []string
	// kept is what the rules' silence shows, and doubt a reason why it shows nothing.
	kept, doubt string
}

const notAsked = "This is not asked of such a queue."

// unknownBecause says why a rule may have no verdict.
var unknownBecause = map[model.Rule]string{
	model.NoConfirms:        "No publisher to this queue can be seen. The broker does not say who publishes where, but an app's metrics do.",
	model.TransientMessages: "Whether its messages are published as persistent cannot be seen.",
	model.NotReplicated:     "The broker does not say how many replicas it has.",
	model.AutoAck:           "Its consumers cannot be seen.",
	model.EarlyAck:          "Whether consumers acknowledge before the work is done shows only in an app's metrics.",
	model.NoDeadLetterPath:  "Where its dead letters go cannot be decided from the topology.",
}

// answers are about the work queue, whose promises a retry or dead-letter queue serves.
func (m *moment) answers(q *row, findings []*model.Finding) []Answer {
	work := workQueue(q)
	p, c := work.Profile, work.Profile.Contract
	instrumented := slices.ContainsFunc(m.config.Apps, func(app model.App) bool { return app.Cluster == q.report.Cluster })
	questions := []question{publishQuestion(work), survivesQuestion(work), ackQuestion(work, instrumented), failuresQuestion(p)}
	return convert(questions, func(ask question) Answer {
		switch {
		case q.stale:
			ask.doubt = "The cluster cannot be seen, so this may have changed."
		case slices.ContainsFunc(q.report.Sources, func(s model.SourceStatus) bool { return s.Source == model.TopologySource && !s.Up }):
			ask.doubt = "The topology cannot be read, so this may have changed."
		case !p.Resolved && p.UnresolvedReason == "":
			ask.doubt = "Its bindings and policies have not been read yet."
		}
		return ask.answer(c, work.Unknown|q.Unknown, findings, q.Profile.ID.Name)
	})
}

func (q question) answer(c *model.Contract, unknown model.RuleSet, findings []*model.Finding, here string) Answer {
	a := q.Answer
	for _, f := range findings {
		if q.rules.Has(f.Rule) && len(a.Evidence) < 5 {
			a.Verdict, a.Evidence = Broken, append(a.Evidence, sentence(evidence(f, here)))
			if a.Fix == "" {
				a.Fix = f.Fix
			}
		}
	}
	if !q.promised {
		return Answer{a.Key, a.Promise, a.Question, NotPromised, append([]string{q.waived}, a.Evidence...), ""}
	}
	if a.Verdict == Broken {
		return a
	}
	doubts := q.doubts(c, unknown)
	if len(doubts) > 0 {
		a.Verdict, a.Evidence = Undecided, slices.Concat(q.facts, doubts)
	} else {
		a.Verdict, a.Evidence = Kept, slices.Concat(q.facts, []string{q.kept})
	}
	return a
}

func (q question) doubts(c *model.Contract, unknown model.RuleSet) (doubts []string) {
	if q.doubt != "" {
		return []string{q.doubt}
	}
	for rule := range q.rules.All() {
		switch {
		case c.Disable.Has(rule):
			doubts = append(doubts, fmt.Sprintf("The contract turns off the rule %s.", rule))
		case unknown.Has(rule) && unknownBecause[rule] != "":
			doubts = append(doubts, unknownBecause[rule])
		case unknown.Has(rule):
			doubts = append(doubts, fmt.Sprintf("The rule %s could not be judged.", rule))
		}
	}
	return doubts
}

// onlyHolds reports whether nobody is meant to consume the queue, so that nothing fails there.
func onlyHolds(p *model.Profile) bool { return p.Unrouted || p.Contract.HoldsMessages }

func publishQuestion(q *model.QueueReport) question {
	c := q.Profile.Contract
	ask := question{
		Answer:   Answer{Key: "publish", Promise: string(c.Publish), Question: "Can a publish be retried safely?"},
		promised: c.Publish == model.PublishConfirmed, rules: model.Rules(model.NoConfirms),
		waived: "A publisher need not learn whether its message arrived.",
		kept:   "Every publisher that can be seen uses confirms.",
	}
	switch role, counters := q.Profile.Role, q.Stats.Counters; {
	case q.Profile.Unrouted || role != model.WorkRole && role != model.StreamRole:
		ask.promised, ask.waived = false, notAsked
	case counters.Known && counters.Value.Published == 0:
		ask.doubt = "Nothing has been published to it, so there is no publisher to judge."
	}
	return ask
}

func survivesQuestion(q *model.QueueReport) question {
	p := q.Profile
	ask := question{
		Answer:   Answer{Key: "survives", Promise: string(p.Contract.Survives), Question: "What must a message outlive?"},
		promised: p.Contract.Survives != model.SurvivesNothing, rules: model.Rules(model.NotDurable, model.TransientMessages),
		waived: "Messages may be lost when the broker restarts.",
		kept:   "Its exchanges are durable, and no message that a restart would lose has been seen.",
	}
	if p.Contract.Survives == model.SurvivesNodeLoss {
		ask.rules |= model.Rules(model.NotReplicated)
	}
	if p.Durable {
		fact := fmt.Sprintf("It is a durable %s queue", p.Type)
		if members := q.Stats.Members; members > 0 {
			fact += fmt.Sprintf(" with %d of %s online", q.Stats.Online, display.Plural(int64(members), "replica"))
		}
		ask.facts = []string{fact + "."}
	}
	return ask
}

func ackQuestion(q *model.QueueReport, instrumented bool) question {
	c := q.Profile.Contract
	ask := question{
		Answer:   Answer{Key: "ack", Promise: string(c.Ack), Question: "Is a message retried after a crash?"},
		promised: c.Ack == model.AckAfterWork, rules: model.Rules(model.AutoAck, model.EarlyAck),
		waived: "A message may be lost if its consumer crashes.",
		kept:   "None uses auto-ack. Only an app's metrics could show an ack that comes before the work is done.",
	}
	if instrumented {
		ask.kept = "None uses auto-ack, and no app's metrics show an ack before the work was done."
	}
	switch consumers := q.Stats.Consumers; {
	case q.Profile.Role != model.WorkRole && q.Profile.Role != model.RetryRole:
		ask.promised, ask.waived = false, notAsked
	case consumers.Or(0) > 0:
		ask.facts = []string{"It has " + display.Plural(consumers.Value, "consumer") + "."}
	case consumers.Known:
		ask.doubt = "It has no consumer to judge."
	default:
		ask.doubt = unknownBecause[model.AutoAck]
	}
	return ask
}

func failuresQuestion(p *model.Profile) question {
	ask := question{
		Answer:   Answer{Key: "failures", Promise: string(p.Contract.Failures), Question: "Where does a failure go?"},
		promised: p.Contract.Failures == model.FailuresDeadLetter,
		rules:    model.Rules(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle),
		waived:   "A message that fails may be discarded.",
		kept:     "Nothing on the way drops them.",
	}
	names := func(ids []model.QueueID) string {
		return display.SomeOf(convert(ids, func(id model.QueueID) string { return id.Name }), 3)
	}
	var way []string
	if len(p.RetryQueues) > 0 {
		way = append(way, "are retried through "+names(p.RetryQueues))
	}
	if len(p.DeadLetterQueues) > 0 {
		way = append(way, "end in "+names(p.DeadLetterQueues))
	}
	switch {
	case p.Role == model.DeadLetterRole:
		ask.facts, ask.kept = []string{"Failures end here."}, "No TTL or limit drops them."
	case p.Role == model.StreamRole, onlyHolds(p) && p.DeadLetterRoute.Reach == model.ReachUnset:
		ask.promised, ask.waived = false, notAsked
	case len(way) > 0:
		ask.facts = []string{"Failures " + strings.Join(way, ", and ") + "."}
	case p.Role == model.WorkRole && len(p.Contract.DeadLetterQueues) > 0:
		ask.doubt = "The application is to move failures to a queue that does not exist yet."
	}
	return ask
}
