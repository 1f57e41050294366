package check_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
)

// object is an entry of a definitions file.
type object map[string]json.RawMessage

// with returns a copy that also has the members of a JSON object, written without its braces.
func (o object) with(format string, args ...any) object {
	merged := object{}
	maps.Copy(merged, o)
	if err := json.Unmarshal(fmt.Appendf(nil, "{"+format+"}", args...), &merged); err != nil {
		panic(err)
	}
	return merged
}

// extend adds members to the object under key.
func (o object) extend(key, members string) {
	var inner object
	_ = json.Unmarshal(o[key], &inner) // without one, it starts empty
	o[key], _ = json.Marshal(inner.with("%s", members))
}

// randomFile is a definitions file for one vhost of a whole broker. Its names start with prefix, so files can share
// the vhost.
type randomFile struct {
	*rand.Rand
	vhost, prefix string
	sections      map[string][]object
}

func (f *randomFile) pick(choices ...string) string { return choices[f.IntN(len(choices))] }

// add adds an entry to the vhost. In members, @ stands for the prefix.
func (f *randomFile) add(section, members string) object {
	o := object{}.with(`"vhost": %q, %s`, f.vhost, strings.ReplaceAll(members, "@", f.prefix))
	f.sections[section] = append(f.sections[section], o)
	return o
}

func (f *randomFile) one(section string) object {
	return f.sections[section][f.IntN(len(f.sections[section]))]
}

func (f *randomFile) bind(source, kind, destination string) object {
	return f.add("bindings", fmt.Sprintf(
		`"source": %q, "destination_type": %q, "destination": %q, "routing_key": "k", "arguments": {}`,
		source, kind, destination))
}

// addOperatorPolicy adds an operator policy with the members of value.
func (f *randomFile) addOperatorPolicy(name string, value object) {
	f.add("parameters", `"component": "operator_policy", "name": "@`+name+`"`)["value"], _ = json.Marshal(value)
}

func (f *randomFile) policyFields(definition string) object {
	pattern := f.pick("^@", "^@q0$", "@q[12]", "^@(q0|q2)", "^@(?!q1)", `^@q\\d$`)
	return object{}.with(`"pattern": "%s", "priority": %d, "apply-to": %q, "definition": {%s}`,
		strings.ReplaceAll(pattern, "@", f.prefix), f.IntN(6)-1,
		f.pick("all", "all", "queues", "queues", "classic_queues", "quorum_queues", "streams", "exchanges"), definition)
}

// newRandomFile makes a sound file, and then gives two of three files one change, which may break them.
func newRandomFile(seed uint64, vhost, metadata string) *randomFile {
	f := &randomFile{rand.New(rand.NewPCG(seed, 0)), vhost, fmt.Sprintf("f%d-", seed), map[string][]object{}}
	f.add("vhosts", fmt.Sprintf(`"name": %q, "metadata": {%s}`, vhost, metadata))
	f.add("exchanges", `"name": "@x", "durable": true, "auto_delete": false, "arguments": {}, "type": "`+
		f.pick("direct", "fanout", "topic", "headers")+`"`)
	for i := range 2 + f.IntN(2) {
		name := fmt.Sprintf("@q%d", i)
		q := f.add("queues", `"name": "`+name+`", "durable": true, "auto_delete": false, "arguments": {}`)
		kind := f.pick("", "", "", "classic", "classic", "classic", "classic", "quorum", "quorum", "stream")
		if kind != "" {
			q.extend("arguments", `"x-queue-type": "`+kind+`"`)
		}
		if kind != "stream" {
			q.extend("arguments", f.pick("", `"x-message-ttl": 5000`, `"x-max-length": 50, "x-overflow": "reject-publish"`,
				`"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead"`))
		}
		if i == 0 {
			f.bind(f.pick("@x", "@x", "amq.topic"), "queue", name)
		}
	}
	for i := range 1 + f.IntN(3) {
		definition := f.pick(`"message-ttl": 1000`, `"dead-letter-exchange": "other", "max-length": 9`, `"max-age": "1D"`,
			`"delivery-limit": 3, "max-length-bytes": 70000`, `"queue-mode": "lazy", "overflow": "drop-head"`,
			`"max-length-bytes": 90000`, `"queue-leader-locator": "balanced", "expires": 900000`)
		maps.Copy(f.add("policies", fmt.Sprintf(`"name": "@p%d"`, i)), f.policyFields(definition))
	}
	if f.IntN(3) == 0 {
		f.addOperatorPolicy("cap", f.policyFields(f.pick(`"max-length": 20`, `"message-ttl": 3000`, `"delivery-limit": 2`)))
	}
	if seed%3 != 0 {
		changes[int(seed-seed/3)%len(changes)](f)
	}
	return f
}

// Each list has values on both sides of what the broker accepts.
var (
	arguments = members("x-", `expires: 0|900000|"900000"|315360000001; message-ttl: -1|0|1.5|1e3|315360000000|null;
		dead-letter-exchange: ""|5|"d"; dead-letter-routing-key: "k"|true; dead-letter-strategy: "at-most-once"|"once";
		max-length: -1|0|"5"; max-length-bytes: 99999|-1; max-in-memory-length: 5|-1; max-in-memory-bytes: 5|"5";
		overflow: "reject-publish-dlx"|"drop-tail"; max-priority: 0|3|256; queue-mode: "lazy"|"eager";
		queue-version: 2|3; single-active-consumer: true|"true"; quorum-initial-group-size: 0|1; delivery-limit: 5|-1;
		max-age: "7D"|"7d"|"0s"|7; stream-max-segment-size-bytes: 99999|-1|3000000001; initial-cluster-size: 0|1;
		stream-filter-size-bytes: 15|16; queue-leader-locator: "balanced"|"min-masters"|"any"; consumer-timeout: 900000;
		queue-master-locator: "min-masters"; queue-type: "Quorum"|"lazy"|1; custom: [1]|{"a":null}|"null"`)
	policyKeys = members("", `expires: 0|900000; message-ttl: -1|0|"5"|1.5; dead-letter-exchange: ""|5;
		dead-letter-routing-key: "k"|null; dead-letter-strategy: "at-least-once"|"once"; alternate-exchange: "a"|1;
		max-length: -1|0; max-length-bytes: 99999|"1"; max-in-memory-length: 5|-1; max-in-memory-bytes: 5;
		overflow: "reject-publish"|"drop-tail"; max-priority: 3; queue-mode: "default"|"eager"; queue-version: 2|3;
		delivery-limit: -1|"5"; max-age: "7D"|"7d"|"0s"; stream-max-segment-size-bytes: 99999|3000000001;
		stream-filter-size-bytes: 15|16; initial-cluster-size: 0|-1; target-group-size: 0|1; consumer-timeout: 900000|-1;
		queue-leader-locator: "random"|"min-masters"; queue-master-locator: "min-masters"|"balanced"|"any";
		ha-mode: "all"|"exactly"|"some"|"exactly","ha-params":2|"all","ha-params":2|"nodes","ha-params":[];
		ha-sync-mode: "automatic"; x-message-ttl: 5; delayed-retry-min: 5`)
)

// members turns "a: 1|2; b: 3" into `"a": 1`, `"a": 2` and `"b": 3`.
func members(prefix, text string) (all []string) {
	for entry := range strings.SplitSeq(text, ";") {
		key, values, _ := strings.Cut(strings.TrimSpace(entry), ": ")
		for value := range strings.SplitSeq(values, "|") {
			all = append(all, fmt.Sprintf("%q: %s", prefix+key, value))
		}
	}
	return all
}

type change func(*randomFile)

// set gives one entry of a section one of the choices of members.
func set(section string, choices ...string) change {
	return func(f *randomFile) {
		entry := f.one(section)
		maps.Copy(entry, entry.with("%s", strings.ReplaceAll(f.pick(choices...), "@", f.prefix)))
	}
}

func remove(section string, fields ...string) change {
	return func(f *randomFile) { delete(f.one(section), f.pick(fields...)) }
}

func addArgument(f *randomFile)  { f.one("queues").extend("arguments", f.pick(arguments...)) }
func addPolicyKey(f *randomFile) { f.one("policies").extend("definition", f.pick(policyKeys...)) }
func addOperatorKey(f *randomFile) {
	f.addOperatorPolicy("more", f.policyFields(f.pick(policyKeys...)))
}

// withUser adds a user and its permissions before the change.
func withUser(c change) change {
	return func(f *randomFile) {
		f.add("users", `"name": "@u", "password_hash": "c2VjcmV0", "tags": []`)
		f.add("permissions", `"user": "@u", "configure": "", "write": ".*", "read": "^a"`)
		f.add("topic_permissions", `"user": "@u", "exchange": "any", "write": ".*", "read": "^a"`)
		c(f)
	}
}

var changes = []change{
	addArgument, addPolicyKey, addOperatorKey, addArgument, addPolicyKey, addArgument, addPolicyKey, addArgument,
	set("queues", `"type": "quorum"`, `"type": "classic"`, `"type": "rabbit_stream_queue"`,
		`"arguments": {"x-queue-type": "undefined"}`),
	set("queues", `"durable": false`, `"auto_delete": true`, `"exclusive": true`),
	set("queues", `"durable": false, "arguments": {"x-queue-type": "quorum"}`,
		`"auto_delete": true, "arguments": {"x-queue-type": "stream"}`),
	set("queues", `"durable": "true"`, `"auto_delete": null`, `"arguments": null`, `"arguments": []`, `"name": "amq.@"`),
	set("exchanges", `"type": "Direct"`, `"type": "queue"`, `"name": "amq.@"`, `"arguments": {"a": null}`,
		`"internal": true`, `"durable": "false"`, `"durable": false, "auto_delete": true`),
	set("bindings", `"source": "@none"`, `"destination": "@none"`, `"destination_type": "exchange"`,
		`"destination_type": "stream"`, `"source": "amq.rabbitmq.trace"`, `"arguments": {"a": null}`),
	set("bindings", `"source": "amq.match", "arguments": {"x-match": "any-with-x"}`,
		`"source": "amq.headers", "arguments": {"x-match": "one"}`, `"arguments": {"x-match": 1}`,
		`"destination_type": "exchange", "destination": "amq.fanout"`),
	set("policies", `"pattern": "*"`, `"pattern": "^*@"`, `"pattern": "(@"`, `"pattern": "@)"`, `"pattern": "[@"`,
		`"pattern": "@[z-a]"`, `"pattern": "@\\"`, `"pattern": "@|+"`, `"pattern": "(?i)@Q"`, `"pattern": 1`),
	set("policies", `"apply-to": "queue"`, `"apply-to": null`, `"priority": "1"`, `"definition": {}`,
		`"definition": [["max-length", 5]]`),
	remove("queues", "vhost", "durable", "auto_delete", "arguments"),
	remove("exchanges", "vhost", "type", "durable", "auto_delete", "arguments"),
	remove("bindings", "vhost", "source", "destination", "destination_type", "arguments"),
	remove("policies", "vhost", "name", "pattern", "definition", "priority", "apply-to"),
	withUser(set("users", `"password": "p"`, `"password_hash": "not base64"`, `"tags": "a,b"`, `"tags": null`,
		`"limits": {"max-channels": 5}`, `"limits": {"max-queues": 5}`, `"name": "@other"`)),
	withUser(remove("users", "tags", "password_hash")),
	withUser(set("permissions", `"user": "@none"`, `"vhost": "@none"`, `"read": "*"`, `"write": null`, `"read": ""`)),
	withUser(set("topic_permissions", `"user": "@none"`, `"vhost": "@none"`, `"write": "("`, `"exchange": ""`)),
	func(f *randomFile) { set(f.pick("queues", "exchanges", "bindings", "policies"), `"vhost": "@none"`)(f) },
	func(f *randomFile) { f.add("vhosts", `"name": "@v", "metadata": {"default_queue_type": "lazy"}`) },
	set("vhosts", `"default_queue_type": "stream"`),
	func(f *randomFile) {
		again := f.one("policies").with(`"definition": {"max-length": 7}`)
		f.sections["policies"] = append(f.sections["policies"], again)
	},
	func(f *randomFile) {
		value := f.policyFields(`"max-length": 4`)
		delete(value, f.pick("priority", "apply-to", "pattern", "definition"))
		f.addOperatorPolicy("more", value)
	},
	func(f *randomFile) {
		f.addOperatorPolicy("more", f.policyFields(`"max-length": 4`).with("%s",
			f.pick(`"name": "n"`, `"definition": [["max-length", 5]]`, `"apply-to": "any"`)))
	},
	func(f *randomFile) {
		f.sections["bindings"] = []object{}
		f.add("parameters", `"component": "vhost-limits", "name": "limits", "value": {`+
			f.pick(`"max-queues": 0`, `"max-queues": -1`, `"max-queues": "5"`, `"max-channels": 5`)+`}`)
	},
}
