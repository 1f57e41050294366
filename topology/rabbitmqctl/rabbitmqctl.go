// Package rabbitmqctl writes the shell commands that Thumper suggests as fixes. It never runs them.
package rabbitmqctl

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// PolicyNames is the set of existing policies, by vhost and name.
type PolicyNames map[model.QueueID]bool

// PolicyNamesIn lists the policies of a topology, which may be nil.
func PolicyNamesIn(t *model.Topology) PolicyNames {
	names := PolicyNames{}
	if t != nil {
		for _, p := range t.Policies {
			names[model.QueueID{Vhost: p.Vhost, Name: p.Name}] = true
		}
	}
	return names
}

// QueuePolicy returns a policy that changes some keys for this queue only. A nil value removes a key.
//
// Only one policy applies to a queue, so the result keeps every other key of the current one. It replaces that
// policy if its pattern matches no other queue. Otherwise it has an unused name and a higher priority.
func QueuePolicy(q *model.Profile, changes model.Table, existing PolicyNames) model.Policy {
	pattern := "^" + regexp.QuoteMeta(q.ID.Name) + "$"
	p := model.Policy{Vhost: q.ID.Vhost, Pattern: pattern, ApplyTo: "queues", Definition: model.Table{}}
	if old := q.AppliedPolicy; old != nil {
		maps.Copy(p.Definition, old.Definition)
		p.Priority = old.Priority + 1
		if old.Pattern == pattern {
			p.Name, p.Priority, p.ApplyTo = old.Name, old.Priority, cmp.Or(old.ApplyTo, "all")
		}
	}
	if p.Name == "" {
		p.Name = "queue " + q.ID.Name
		for n := 2; existing[model.QueueID{Vhost: p.Vhost, Name: p.Name}]; n++ {
			p.Name = "queue-" + strconv.Itoa(n) + " " + q.ID.Name
		}
	}
	maps.Copy(p.Definition, changes)
	maps.DeleteFunc(p.Definition, func(_ string, value json.RawMessage) bool { return value == nil })
	if len(p.Definition) == 0 {
		// The broker refuses an empty policy. Without a length limit, this key changes nothing.
		p.Definition["overflow"] = JSON(cmp.Or(q.Effective.Overflow, "drop-head"))
	}
	return p
}

// PolicyChange returns the change that sets a policy.
func PolicyChange(p model.Policy) model.PolicyChange {
	return model.PolicyChange{
		Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority,
		Definition: string(JSON(p.Definition)),
	}
}

// SetPolicy returns the command that sets a policy.
func SetPolicy(p model.Policy) string { return setPolicy(PolicyChange(p)) }

func setPolicy(p model.PolicyChange) string {
	return shell("rabbitmqctl", "set_policy", "--vhost", p.Vhost, "--priority", strconv.Itoa(p.Priority),
		"--apply-to", p.ApplyTo, "--", p.Name, p.Pattern, p.Definition)
}

// SyncQueue returns the command that synchronises the mirrors of a classic queue.
func SyncQueue(id model.QueueID) string {
	return shell("rabbitmqctl", "sync_queue", "--vhost", id.Vhost, "--", id.Name)
}

// DeclareQueue returns the command that declares a durable queue.
func DeclareQueue(id model.QueueID, arguments model.Table) string {
	return Apply(&model.Change{Queue: Queue(id, arguments)})
}

// Queue returns a durable queue as a definitions file has it.
func Queue(id model.QueueID, arguments model.Table) string {
	return string(JSON(struct {
		Arguments  model.Table `json:"arguments"`
		AutoDelete bool        `json:"auto_delete"`
		Durable    bool        `json:"durable"`
		Name       string      `json:"name"`
		Vhost      string      `json:"vhost"`
	}{arguments, false, true, id.Name, id.Vhost}))
}

// Binding returns a queue's binding as a definitions file has it.
func Binding(id model.QueueID, exchange, routingKey string) string {
	return string(JSON(model.Table{
		"vhost": JSON(id.Vhost), "source": JSON(exchange), "routing_key": JSON(routingKey),
		"destination": JSON(id.Name), "destination_type": JSON("queue"), "arguments": JSON(model.Table{}),
	}))
}

// importObjects returns the command that imports objects, which is the only way for rabbitmqctl to declare a queue.
// The command uses a readable file: 3.13 hangs on a pipe, and a packaged rabbitmqctl runs as another user.
func importObjects(queues, bindings, policies []string) string {
	var lists []string
	add := func(kind string, objects []string) {
		if len(objects) > 0 {
			lists = append(lists, `"`+kind+`":[`+strings.Join(objects, ",")+"]")
		}
	}
	add("queues", queues)
	add("bindings", bindings)
	add("policies", policies)
	return "json=$(mktemp) && printf %s " + display.ShellQuote("{"+strings.Join(lists, ",")+"}") +
		` >"$json" && chmod a+r "$json" && rabbitmqctl import_definitions "$json" && rm "$json"`
}

// JSON encodes the value of a policy key or an argument.
func JSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // cannot fail on text, numbers and JSON that was decoded before
	return text
}

func shell(words ...string) string {
	for i, word := range words {
		words[i] = display.ShellQuote(word)
	}
	return strings.Join(words, " ")
}
