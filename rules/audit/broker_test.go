package audit_test

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// liveVhost is a vhost on a real broker. Its fixture holds the contracts, and what was last read.
type liveVhost struct {
	*topologytest.Fixture
	t         *testing.T
	broker    *rig.Broker
	ch        *amqp.Channel
	collector *collector.Collector
}

func newLiveVhost(t *testing.T) *liveVhost {
	t.Parallel()
	l := &liveVhost{Fixture: topologytest.New(), t: t, broker: rig.SharedBroker(t)}
	l.Vhost = l.broker.Vhost(t)
	l.ch = l.broker.Channel(t, l.Vhost)
	l.collector = rig.Must(collector.New(l.broker.Cluster(l.Vhost), slog.New(slog.DiscardHandler)))(t)
	return l
}

func (l *liveVhost) declare(name string, arguments amqp.Table) {
	rig.Must(l.ch.QueueDeclare(name, true, false, false, false, arguments))(l.t)
}

func (l *liveVhost) policy(name, body string) {
	l.broker.Put(l.t, rig.Path("policies", l.Vhost, name), body)
}

func (l *liveVhost) read() audit.Facts {
	var facts audit.Facts
	for _, seen := range l.collector.Once(l.t.Context()) {
		if seen.Snapshot != nil {
			facts.Snapshot, l.Queues, l.Version = seen.Snapshot, seen.Snapshot.Queues, seen.Snapshot.Broker.Version
		}
		if seen.Topology != nil {
			facts.Topology, l.Topology = seen.Topology, seen.Topology
		}
	}
	facts.Inventory = l.Resolve()
	return facts
}

// await returns the rule's finding on the queue, once one contains text.
func (l *liveVhost) await(rule model.Rule, queue, text string) (found model.Finding) {
	l.t.Helper()
	rig.Eventually(l.t, rule.String()+" fires on "+queue, func() bool {
		findings, _ := judge(l.read())
		i := slices.IndexFunc(findings, func(f model.Finding) bool {
			return f.Rule == rule && f.Queue == queue && strings.Contains(f.Summary, text)
		})
		if i >= 0 {
			found = findings[i]
		}
		return i >= 0
	})
	return found
}

func (l *liveVhost) run(text string) {
	l.t.Helper()
	command := rig.Must(rig.Start(l.broker.Shell(text)))(l.t)
	select {
	case <-command.Done():
	case <-time.After(rig.Timeout):
		command.Kill()
	}
	if command.ExitCode() != 0 || text == "" {
		l.t.Fatalf("%q failed:\n%s", text, command.Output())
	}
}

// applyFix runs a finding's command, and waits until the queue's subject is ok.
func (l *liveVhost) applyFix(f model.Finding) {
	l.t.Helper()
	l.run(f.Command)
	rig.Eventually(l.t, f.Command+" fixes "+f.Rule.String(), func() (fixed bool) {
		audit.Judge(l.read(), func(j model.Judgement) {
			if j.Subject == f.Subject {
				fixed = !j.Unknown.Has(f.Rule) && !slices.ContainsFunc(j.Breaches, func(b model.Finding) bool {
					return b.Rule == f.Rule
				})
			}
		})
		return fixed
	})
}

// rejectReaches rejects a message in one queue, and waits for it in another.
func (l *liveVhost) rejectReaches(work, dlq string) {
	rig.Check(l.t, l.ch.Publish("", work, false, false, amqp.Publishing{}))
	for _, queue := range []string{work, dlq} {
		rig.Eventually(l.t, "a message is in "+queue, func() bool {
			message, ok, err := l.ch.Get(queue, false)
			rig.Check(l.t, err)
			return ok && message.Reject(false) == nil
		})
	}
}

var decoded = cmp.Transformer("JSON", func(raw json.RawMessage) (value any) {
	_ = json.Unmarshal(raw, &value) // invalid JSON decodes to nil, and so differs
	return value
})

func (l *liveVhost) hasPolicy(queue, name, definition string) {
	l.t.Helper()
	var p *model.Policy
	// The name comes with the queue's statistics, a moment after the policy itself.
	rig.Eventually(l.t, "the broker applies "+name+" to "+queue, func() bool {
		profile := l.read().Inventory.Profile(l.ID(queue))
		if profile == nil || !profile.Policy.Is(name) {
			return false
		}
		p = profile.AppliedPolicy
		return p != nil
	})
	if diff := cmp.Diff(topologytest.Table(definition), p.Definition, decoded); diff != "" {
		l.t.Errorf("the policy of %s:\n%s", queue, diff)
	}
}

func TestRulesFireOnARealBroker(t *testing.T) {
	l := newLiveVhost(t)
	l.Contract("a", model.CriticalTier, "work", "single", "loop", "limited")
	l.Contract("b", model.StandardTier, "loop")
	l.declare("work", nil)
	l.declare("single", amqp.Table{"x-queue-type": "quorum"})
	l.declare("limited", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2, "x-dead-letter-exchange": "missing"})
	l.declare("loop", amqp.Table{"x-dead-letter-exchange": ""})
	l.declare("old.dlq", amqp.Table{"x-message-ttl": 1000})
	rig.Check(t, l.ch.ExchangeDeclare("transient", "direct", false, false, false, false, nil))
	rig.Check(t, l.ch.QueueBind("work", "", "transient", false, nil))
	rig.Must(l.ch.Consume("single", "", false, false, false, false, nil))(t)
	rig.Must(l.ch.Consume("loop", "", true, false, false, false, nil))(t)
	for _, mode := range []uint8{amqp.Persistent, amqp.Transient, amqp.Transient} {
		rig.Check(t, l.ch.Publish("transient", "", false, false, amqp.Publishing{DeliveryMode: mode, Body: []byte("x")}))
	}
	l.await(model.NotDurable, "work", "exchange transient")
	l.await(model.TransientMessages, "work", "2 transient messages of the 3")
	l.await(model.NotReplicated, "work", "classic")
	l.await(model.NotReplicated, "single", "1 replica")
	l.await(model.AutoAck, "loop", "1 consumer")
	l.await(model.NoConfirms, "work", "no publisher")
	l.await(model.UnlimitedPrefetch, "single", "1 consumer")
	l.await(model.NoDeadLetterPath, "limited", "exchange missing")
	l.await(model.DLQCanDrop, "old.dlq", "after 1s")
	l.await(model.DeliveryLimitDrops, "limited", "more than 2 times")
	l.await(model.RetryCycle, "loop", "straight back")
	l.await(model.Unowned, "old.dlq", "no contract")
	l.await(model.ContractTie, "loop", "equally well")
	if l.broker.Version.AtLeast(4, 0) {
		l.await(model.DeliveryLimitDrops, "single", "default of 20")
	}
}

func TestTheCommandAddsADLQAndLeavesTheSharedPolicyAlone(t *testing.T) {
	l := newLiveVhost(t)
	const work = `-it's a/주문 $(x) *?`
	l.policy("shared", `{"pattern":".*","apply-to":"queues","priority":7,`+
		`"definition":{"max-length":500,"overflow":"reject-publish"}}`)
	l.policy("queue "+work, `{"pattern":"^other$","priority":9,"definition":{"max-length":1}}`)
	for _, name := range []string{work, work + "2", "other"} {
		l.declare(name, nil)
	}
	l.applyFix(l.await(model.NoDeadLetterPath, work, "no dead-letter exchange"))
	l.rejectReaches(work, work+".dlq")
	l.hasPolicy(work, "queue-2 "+work,
		`max-length=500 overflow=reject-publish dead-letter-exchange= `+
			`dead-letter-routing-key="-it's\u0020a/주문\u0020$(x)\u0020*?.dlq"`)
	l.hasPolicy(work+"2", "shared", "max-length=500 overflow=reject-publish")
	l.hasPolicy("other", "queue "+work, "max-length=1")
}

func TestTheCommandRewritesAQueuesOwnPolicy(t *testing.T) {
	l := newLiveVhost(t)
	l.policy("own", `{"pattern":"^work$","apply-to":"queues","priority":-2,"definition":{"delivery-limit":3}}`)
	l.declare("work", amqp.Table{"x-queue-type": "quorum"})
	l.applyFix(l.await(model.DeliveryLimitDrops, "work", "more than 3 times"))
	l.hasPolicy("work", "own", "delivery-limit=3 dead-letter-exchange= dead-letter-routing-key=work.dlq")
	p := l.Topology.Policies
	if len(p) != 1 || p[0].Priority != -2 || p[0].ApplyTo != "queues" || p[0].Pattern != "^work$" {
		t.Errorf("its priority or reach changed: %+v", p)
	}
	if got := verdict(l.read(), model.DLQCanDrop); got != ok {
		t.Errorf("the new DLQ: %s", got)
	}
	l.rejectReaches("work", "work.dlq")
}

func TestTheCommandRemovesADLQsLimits(t *testing.T) {
	l := newLiveVhost(t)
	l.policy("tidy", `{"pattern":"^a","definition":{"message-ttl":60000,"queue-leader-locator":"balanced"}}`)
	l.policy("short", `{"pattern":"^b","definition":{"max-length":10}}`)
	l.declare("a.dlq", amqp.Table{"x-queue-type": "quorum"})
	l.declare("b.dlq", nil)
	l.declare("b", nil)
	l.applyFix(l.await(model.DLQCanDrop, "a.dlq", "after 1m"))
	l.applyFix(l.await(model.DLQCanDrop, "b.dlq", "beyond 10 messages"))
	kept := "queue-leader-locator=balanced"
	if l.broker.Version.AtLeast(4, 0) {
		kept += " delivery-limit=-1"
	}
	l.hasPolicy("a.dlq", "queue a.dlq", kept)
	l.hasPolicy("b", "short", "max-length=10")
}

func TestTheCommandBindsADLQAgain(t *testing.T) {
	l := newLiveVhost(t)
	l.declare("work", amqp.Table{"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": "dead"})
	l.declare("work.dlq", nil)
	l.applyFix(l.await(model.NoDeadLetterPath, "work", "nothing is bound"))
	l.rejectReaches("work", "work.dlq")
}

func TestTheBrokerDropsAMessageThatCyclesWithoutAReject(t *testing.T) {
	l := newLiveVhost(t)
	to := func(queue string, arguments amqp.Table) amqp.Table {
		arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", queue
		return arguments
	}
	l.declare("work", to("work.retry", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}))
	l.declare("work.retry", to("work", amqp.Table{"x-message-ttl": 0}))
	l.await(model.RetryCycle, "work", "drops it as a cycle")
	next := func() (message amqp.Delivery) {
		rig.Eventually(t, "a message is in work", func() (ok bool) {
			message, ok, _ = l.ch.Get("work", false)
			return ok
		})
		return message
	}
	rig.Check(t, l.ch.Publish("", "work", false, false, amqp.Publishing{Type: "returned"}))
	rig.Check(t, next().Nack(false, true))
	rig.Check(t, next().Nack(false, true))
	// A rejected message takes the same way after it, and does come back.
	rig.Check(t, l.ch.Publish("", "work", false, false, amqp.Publishing{Type: "rejected"}))
	first := next()
	rig.Check(t, first.Reject(false))
	if second := next(); first.Type != "rejected" || second.Type != "rejected" {
		t.Errorf("the returned message came back: got %s, then %s", first.Type, second.Type)
	}
}
