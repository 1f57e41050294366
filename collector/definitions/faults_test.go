package definitions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// A test in internal/check compares most rules with a real broker. These are the texts, and the other versions.
func TestFaultsAndUnknowns(t *testing.T) {
	policy := func(pattern, definition string) string {
		return fmt.Sprintf(`"policies": [{"name": "p", "pattern": %q, "definition": {%s}}]`, pattern, definition)
	}
	const bound = `"queues": [{"name": "q"}], "bindings": [` + "\n" +
		`{"source": "x", "destination": "q", "destination_type": "queue", "routing_key": "#.a.#.#"}]`
	for _, c := range []struct{ version, members, want string }{
		{"4.2", bound, `2: the broker refuses the file at the binding to "q": exchange "x" does not exist`},
		{"3.12", bound, `2: the broker leaves out the binding to "q"`},
		{"4.2", bound + `, "exchanges": [{"name": "x", "type": "topic"}]`, ""},
		{"4.3", bound + `, "exchanges": [{"name": "x", "type": "topic"}]`, `more than 2 "#"`},
		{"4.2", bound + `, "exchanges": [{"name": "x", "type": "x-local-random"}]`, "with an empty routing key"},
		{"4.2", `"queues": [{"name": "q", "type": "quorum"}]`, "it becomes a classic queue"},
		{"4.2", `"queues": [{"name": "q", "type": "rabbit_classic_queue"}]`, ""},
		{"4.2", "\"queues\": [{\"name\": \"q\"},\n\n  {}]", `3: the broker refuses the file at queue "": it has no usable`},
		{"4.2", "\"queues\": [{\"name\": \"q\"},\n{\"name\": \"q\", \"durable\": false}]", "line 1 declares it too"},
		{"4.2", `"queues": [{"name": "q"}, {"name": "q", "durable": true}]`, ""},
		{"4.2", `"exchanges": [{"name": "x", "type": "topic"}, {"name": "x", "type": "direct"}]`, "may keep either"},
		{"4.2", `"queues": [{"name": "a", "vhost": "v"}, {"name": "b", "vhost": "v"}]`, `vhost "v" does not exist`},
		{"4.2", `"queues": [{"name": "q", "durable": false}]`, ""},
		{"3.13", `"exchanges": [{"name": "x", "type": "topic"}]`, `no usable "durable"`},
		{"4.3", `"queues": [{"name": "q", "durable": false}]`, "leaves out queue \"q\", and reports no error"},
		{"4.2", `"exchanges": [{"name": "amq.topic", "type": "topic"}]`, ""},
		{"4.2", `"exchanges": [{"name": "amq.topic", "type": "direct"}]`, "are reserved"},
		{"4.2", `"users": [{"name": "u", "tags": [], "password_hash": "hunter2"}]`, "must be base64"},
		{"3.13", policy("", `"ha-mode": "exactly", "ha-params": 2`), ""},
		{"4.2", policy("", `"ha-mode": "exactly", "ha-params": 2`), "it has ha-mode, ha-params, and RabbitMQ 4.0 removed"},
		{"4.2", policy("", `"delayed-retry-min": 5`), `RabbitMQ 4.2 does not accept the key "delayed-retry-min"`},
		{"4.3", policy("", `"delayed-retry-type": "all", "delayed-retry-min": 5`), ""},
		{"4.3", policy("", `"delayed-retry-type": "all"`), `no usable "delayed-retry-min"`},
		{"4.2", policy("", `"federation-upstream-set": "all"`), `unknown: policy key "federation-upstream-set" needs`},
		{"4.2", policy(`^[a-z]+-[0-9]+$`, `"expires": 5`), ""},
		{"4.2", policy(`[a-z-[b]]`, `"expires": 5`), `unknown: "pattern" of policy "p"`},
		{"4.2", policy(`(a)\1`, `"expires": 5`), `unknown: "pattern" of policy "p"`},
		{"4.2", policy(`(?<!a+)b`, `"expires": 5`), `unknown: "pattern" of policy "p"`},
		{"4.2", policy(`^(?!amq\.).*(?<!\.dlq)$`, `"expires": 5`), ""},
		{"4.2", `"exchanges": [{"name": "x", "type": "x-delayed-message"}]`, "unknown: exchange type"},
		{"4.2", `"parameters": [{"component": "shovel", "value": {"src-uri": "hunter2"}}]`, "unknown: parameter"},
	} {
		version, _ := model.ParseVersion(c.version)
		imported := rig.Must(Read(strings.NewReader("{"+c.members+"}"), version))(t)
		var got []string
		for _, f := range imported.Faults {
			got = append(got, fmt.Sprintf("%d: %s. %s", f.Line, f.Summary, f.Fix))
		}
		for _, u := range imported.Unknowns {
			got = append(got, "unknown: "+u.Reason)
		}
		text := strings.Join(got, "\n")
		if len(got) != min(len(c.want), 1) || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s for %s:\ngot  %s\nwant %s", c.members, c.version, text, c.want)
		}
	}
}
