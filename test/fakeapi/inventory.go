package fakeapi

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

// teams share the queues. Each has an exchange, a dead-letter exchange, a connection and a channel.
const teams = 20

// WorkQueue names the i-th work queue. Its dead-letter queue has ".dlq" added.
func WorkQueue(i int) string { return fmt.Sprintf("%s.service-%05d", team(i), i) }

func team(i int) string { return fmt.Sprintf("team%02d", i%teams) }

// queue is a queue and the one binding that leads to it.
type queue struct {
	name, exchange, key string
	team                int
	dlq                 bool
}

type inventory struct {
	// queues is sorted by name, and bySource by exchange. work holds only the work queues.
	queues, bySource, work []*queue
	exchanges              []string
}

// activity holds the numbers that change. Every work queue completes ten messages a second.
type activity struct {
	completed int64
	ready     map[string]int64
	changes   int
}

func newInventory(queues int) *inventory {
	inv := new(inventory)
	for i := range teams {
		inv.exchanges = append(inv.exchanges, team(i), team(i)+".dlx")
	}
	for i := range queues / 2 {
		name, t := WorkQueue(i), i%teams
		work := &queue{name: name, exchange: inv.exchanges[2*t], key: name, team: t}
		inv.work = append(inv.work, work)
		dlq := &queue{name: name + ".dlq", exchange: inv.exchanges[2*t+1], key: name, team: t, dlq: true}
		inv.queues = append(inv.queues, work, dlq)
	}
	slices.SortFunc(inv.queues, func(a, b *queue) int { return strings.Compare(a.name, b.name) })
	inv.bySource = slices.Clone(inv.queues)
	slices.SortStableFunc(inv.bySource, func(a, b *queue) int { return strings.Compare(a.exchange, b.exchange) })
	return inv
}

// WriteDefinitions writes the inventory of New(queues) as a definitions file, for a real broker to import.
func WriteDefinitions(w io.Writer, queues int) error {
	inv, out := newInventory(queues), bufio.NewWriter(w)
	fmt.Fprint(out, `{"queues":`)
	inv.queueList(activity{}).write(out, "name,vhost,durable,auto_delete,arguments")
	fmt.Fprint(out, `,"exchanges":`)
	inv.exchangeList().write(out, "")
	fmt.Fprint(out, `,"bindings":`)
	bindingList(inv.queues, false).write(out, "")
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// list finds the listing for a path's parts.
func (inv *inventory) list(path []string, now activity) (listing, bool) {
	if len(path) >= 3 && path[1] == "%2F" {
		return inv.part(path[0], path[2], strings.Join(path[3:], "/"))
	}
	switch strings.Join(path, "/") {
	case "queues":
		return inv.queueList(now), true
	case "exchanges":
		return inv.exchangeList(), true
	case "bindings":
		return bindingList(inv.queues, true), true
	case "consumers":
		return inv.consumerList(), true
	case "channels":
		return inv.channelList(now), true
	case "connections":
		columns := []column{text("name", connection), raw("vhost", `"/"`), raw("state", `"running"`)}
		return listing{to: teams, columns: columns}, true
	}
	return listing{}, false
}

// part finds the listing for one queue or exchange.
func (inv *inventory) part(kind, name, rest string) (listing, bool) {
	exchange := slices.Index(inv.exchanges, name)
	switch {
	case kind == "queues" && rest == "":
		list := inv.queueList(activity{})
		compare := func(q *queue, name string) int { return strings.Compare(q.name, name) }
		i, found := slices.BinarySearchFunc(inv.queues, name, compare)
		list.from, list.to, list.single = i, i+1, true
		return list, found
	case kind == "queues" && rest == "bindings":
		return bindingList(matching(inv.queues, name, func(q *queue) string { return q.name }), true), true
	case kind != "exchanges" || exchange < 0:
		return listing{}, false
	case rest == "bindings/source":
		return bindingList(matching(inv.bySource, name, func(q *queue) string { return q.exchange }), false), true
	case rest == "bindings/destination":
		return listing{}, true
	}
	return listing{from: exchange, to: exchange + 1, columns: inv.exchangeList().columns, single: true}, rest == ""
}

// matching returns the queues whose key is want. The list must be sorted by that key.
func matching(sorted []*queue, want string, key func(*queue) string) []*queue {
	compare := func(q *queue, want string) int { return strings.Compare(key(q), want) }
	from, _ := slices.BinarySearchFunc(sorted, want, compare)
	to, _ := slices.BinarySearchFunc(sorted, want+"\x00", compare)
	return sorted[from:to]
}

func (inv *inventory) queueList(now activity) listing {
	ready := func(i int) int64 { return now.ready[inv.queues[i].name] }
	// A dead-letter queue has no counters at all, as on a real broker.
	ifWork := func(n, otherwise int64) func(int) int64 {
		return func(i int) int64 {
			if inv.queues[i].dlq {
				return otherwise
			}
			return n
		}
	}
	completed, zero := ifWork(now.completed, absent), ifWork(0, absent)
	arguments := func(out []byte, i int) []byte {
		q := inv.queues[i]
		if q.dlq {
			return append(out, "{}"...)
		}
		out = append(append(out, `{"x-dead-letter-exchange":"`...), q.exchange...)
		return append(append(append(out, `.dlx","x-dead-letter-routing-key":"`...), q.key...), `"}`...)
	}
	return listing{to: len(inv.queues), columns: []column{
		{"arguments", arguments}, raw("auto_delete", "false"), number("consumers", ifWork(1, 0)), raw("durable", "true"),
		raw("effective_policy_definition", "{}"), raw("exclusive", "false"), raw("memory", "29800"),
		number("message_bytes_ready", ready),
		number("message_stats.ack", completed), number("message_stats.deliver_get", completed),
		number("message_stats.deliver_no_ack", zero), number("message_stats.get_no_ack", zero),
		number("message_stats.publish", completed), number("message_stats.redeliver", zero),
		number("messages", ready), number("messages_persistent", ready), number("messages_ready", ready),
		raw("messages_unacknowledged", "0"), text("name", func(i int) string { return inv.queues[i].name }),
		raw("node", `"`+Node+`"`), raw("operator_policy", "null"), raw("policy", "null"),
		number("reductions", ifWork(now.completed, 1)),
		raw("state", `"running"`), raw("type", `"classic"`), raw("vhost", `"/"`),
	}}
}

func (inv *inventory) exchangeList() listing {
	return listing{to: len(inv.exchanges), columns: []column{
		text("name", func(i int) string { return inv.exchanges[i] }), raw("vhost", `"/"`), raw("type", `"direct"`),
		raw("durable", "true"), raw("auto_delete", "false"), raw("internal", "false"), raw("arguments", "{}"),
	}}
}

// bindingList lists the queues' own bindings, and then the default exchange's if implicit is set.
func bindingList(queues []*queue, implicit bool) listing {
	n := len(queues)
	pick := func(own, byDefault func(*queue) string) func(int) string {
		return func(i int) string {
			if i < n {
				return own(queues[i])
			}
			return byDefault(queues[i-n])
		}
	}
	name := func(q *queue) string { return q.name }
	list := listing{to: n, columns: []column{
		text("source", pick(func(q *queue) string { return q.exchange }, func(*queue) string { return "" })),
		raw("vhost", `"/"`), text("destination", pick(name, name)), raw("destination_type", `"queue"`),
		text("routing_key", pick(func(q *queue) string { return q.key }, name)), raw("arguments", "{}"),
	}}
	if implicit {
		list.to += n
	}
	return list
}

func connection(team int) string { return fmt.Sprintf("127.0.0.1:%d -> 127.0.0.1:5672", 40000+team) }

func channel(team int) string { return connection(team) + " (1)" }

func (inv *inventory) consumerList() listing {
	return listing{to: len(inv.work), columns: []column{
		raw("ack_required", "true"), raw("activity_status", `"up"`),
		raw("prefetch_count", "10"), raw("consumer_tag", `"worker"`),
		text("channel_details.name", func(i int) string { return channel(inv.work[i].team) }),
		text("queue.name", func(i int) string { return inv.work[i].name }), raw("queue.vhost", `"/"`),
	}}
}

func (inv *inventory) channelList(now activity) listing {
	consumers := func(team int) int64 { return int64((len(inv.work) + teams - 1 - team) / teams) }
	completed := func(team int) int64 { return now.completed * consumers(team) }
	return listing{to: teams, columns: []column{
		text("name", channel), raw("vhost", `"/"`), raw("user", `"shop"`),
		raw("confirm", "true"), raw("transactional", "false"),
		number("consumer_count", consumers), raw("messages_unacknowledged", "0"),
		number("message_stats.ack", completed), number("message_stats.deliver_get", completed),
		number("message_stats.publish", completed),
	}}
}
