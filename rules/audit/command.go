package audit

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// setPolicy returns the command that changes some policy keys for this queue
// alone; a nil value removes a key. Only one policy applies to a queue, so the
// command keeps every other key of the one in force. That policy is rewritten
// if it can match no other queue, and else is left as it is, and outranked.
func (a *auditor) setPolicy(q *queue, changes model.Table) string {
	alone := "^" + regexp.QuoteMeta(q.ID.Name) + "$"
	p := model.Policy{Pattern: alone, ApplyTo: "queues", Definition: model.Table{}}
	if old := q.AppliedPolicy; old != nil {
		maps.Copy(p.Definition, old.Definition)
		p.Priority = old.Priority + 1
		if old.Pattern == alone {
			p.Name, p.Priority, p.ApplyTo = old.Name, old.Priority, cmp.Or(old.ApplyTo, "all")
		}
	}
	if p.Name == "" {
		p.Name = a.freshPolicyName(q)
	}
	maps.Copy(p.Definition, changes)
	maps.DeleteFunc(p.Definition, func(_ string, value json.RawMessage) bool { return value == nil })
	if len(p.Definition) == 0 {
		// The broker refuses an empty policy. Without a length limit, this key changes nothing.
		p.Definition["overflow"] = jsonText(cmp.Or(q.Effective.Overflow, "drop-head"))
	}
	return shell("rabbitmqctl", "set_policy", "--vhost", q.ID.Vhost, "--priority", strconv.Itoa(p.Priority), "--apply-to", p.ApplyTo,
		"--", p.Name, p.Pattern, string(jsonText(p.Definition)))
}

func (a *auditor) freshPolicyName(q *queue) string {
	if a.policyNames == nil && a.Topology != nil {
		a.policyNames = make(map[model.QueueID]bool, len(a.Topology.Policies))
		for _, p := range a.Topology.Policies {
			a.policyNames[model.QueueID{Vhost: p.Vhost, Name: p.Name}] = true
		}
	}
	name := "queue " + q.ID.Name
	for n := 2; a.policyNames[model.QueueID{Vhost: q.ID.Vhost, Name: name}]; n++ {
		name = "queue-" + strconv.Itoa(n) + " " + q.ID.Name
	}
	return name
}

// commands reports whether findings on the queue get a command. A name with
// control characters is shown spelt out, and a command copied from that would miss.
func (a *auditor) commands(q *queue) bool {
	return (q.HasContract || !a.terse) && display.Printable(q.ID.Name) == q.ID.Name && display.Printable(q.ID.Vhost) == q.ID.Vhost
}

// addDeadLetterQueue returns the command that gives a queue with no dead-letter
// exchange a DLQ. It goes by the default exchange, which no other queue's dead letters can stray into.
func (a *auditor) addDeadLetterQueue(q *queue) string {
	name, exists := a.deadLetterQueueFor(q)
	if !a.commands(q) || name == "" {
		return ""
	}
	command := a.setPolicy(q, model.Table{"dead-letter-exchange": jsonText(""), "dead-letter-routing-key": jsonText(name)})
	if exists {
		return command
	}
	arguments := model.Table{"x-queue-type": jsonText(model.Classic)}
	if q.Type == model.Quorum {
		arguments["x-queue-type"] = jsonText(model.Quorum)
		if a.liftsLimits() {
			arguments["x-delivery-limit"] = jsonText(-1)
		}
	}
	return define("queues", model.Table{
		"vhost": jsonText(q.ID.Vhost), "name": jsonText(name), "durable": jsonText(true), "auto_delete": jsonText(false),
		"arguments": jsonText(arguments),
	}) + " && " + command
}

// longestName is the most bytes in a queue's name.
const longestName = 255

// deadLetterQueueFor picks the queue's existing DLQ, or a name for a new one, or "".
func (a *auditor) deadLetterQueueFor(q *queue) (name string, exists bool) {
	work := q.Profile
	if len(q.SourceQueues) == 1 {
		work = a.Estate.Profile(q.SourceQueues[0])
	}
	candidates := topology.AppFilled(work.Contract, work.ID.Name)
	for _, id := range work.DeadLetterQueues[:min(len(work.DeadLetterQueues), 1)] {
		candidates = append(candidates, id.Name)
	}
	fresh := q.ID.Name + ".dlq"
	for _, name := range append(candidates, fresh) {
		if p := a.profile(q, name); p != nil && p.Role == model.DeadLetterRole {
			return name, true
		}
	}
	if len(fresh) > longestName || a.profile(q, fresh) != nil {
		return "", false
	}
	return fresh, false
}

// liftsLimits reports whether the broker that a command will run on takes -1
// for no delivery limit. On 3.x it deletes a message at its first return.
func (a *auditor) liftsLimits() bool {
	return topology.Assume(cmp.Or(a.Snapshot.Broker.Version, a.Estate.Version)).AtLeast(4, 0)
}

// define returns the command that declares one object, which rabbitmqctl does only by
// import. On 3.13 that hangs on a pipe, and a package's rabbitmqctl runs as another user.
func define(kind string, object model.Table) string {
	definitions := jsonText(map[string][]model.Table{kind: {object}})
	return "json=$(mktemp) && " + shell("printf", "%s", string(definitions)) +
		` >"$json" && chmod a+r "$json" && rabbitmqctl import_definitions "$json" && rm "$json"`
}

func jsonText[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // it cannot fail on text, numbers and JSON that was read before
	return text
}

func shell(words ...string) string {
	for i, word := range words {
		words[i] = display.ShellQuote(word)
	}
	return strings.Join(words, " ")
}
