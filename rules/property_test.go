package rules_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var chaosConfigs = []string{
	withApp + `contracts: [{queues: "orders*", owner: payments, tier: critical, max_ready: 5}]`,
	withApp + `contracts: [{queues: orders, owner: checkout, max_ready: 5, tap: true, max_silence: 2m}]`,
	`contracts: [{queues: orders, vhost: /, owner: payments, max_ready: 5, for: 10s, resolve_after: 10s}]`,
	`defaults: {max_ready: 5, for: 20s, max_unroutable: 0}`,
}

// chaos changes a sim at random, and knows when all could truly have been seen to be well.
type chaos struct {
	*sim
	random  *rand.Rand
	probing bool
	seenOK  map[model.Rule]time.Time
}

// flip mends what is broken, and breaks what is not one time in three.
func (c *chaos) flip(problem **model.Problem) {
	if broken := *problem != nil; broken || c.random.IntN(3) > 0 {
		*problem = nil
	} else {
		*problem = refused
	}
}

func (c *chaos) toggle(q *simQueue) {
	if c.queues[q.ID.Name] == nil {
		c.queues[q.ID.Name], q.Counters = q, model.Counters{}
	} else if c.random.IntN(3) == 0 {
		delete(c.queues, q.ID.Name)
	}
}

func (c *chaos) actions() []func() {
	emails := c.declare("emails", deadLetterTo("dlx", "orders"))
	delete(c.queues, "emails")
	n := func() int64 { return c.random.Int64N(20) }
	return []func(){
		func() { c.orders.publish(n()) },
		func() { c.orders.work(c.orders.ready) },
		func() { c.orders.deliver(n()) },
		func() { c.orders.ack(c.orders.unacked) },
		func() { c.orders.consumers = n() % 3 },
		func() { c.dlq.ready++ },
		func() { c.dlq.ready = 0 },
		func() { c.dlq.work(c.dlq.ready) },
		func() { c.orders.Counters, c.dlq.Counters = model.Counters{}, model.Counters{} },
		func() { c.toggle(c.orders) },
		func() { c.toggle(c.dlq) },
		func() { c.toggle(emails) },
		func() { c.flip(&c.sweepProblem) },
		func() { c.flip(&c.topologyProblem) },
		func() { c.flip(&c.vhost.Problem) },
		func() { c.flip(&c.nodesProblem) },
		func() { c.flip(&c.appProblem) },
		func() { c.flip(&c.alarmsProblem) },
		func() { c.topologyLate = n() < 5 },
		func() { c.probing = !c.probing },
		func() {
			c.orders.spoil = nil
			if n() < 5 {
				c.orders.spoil = noCounts
			}
			c.dlq.spoil = c.orders.spoil
		},
		func() { c.nodes[2].Running = model.Some(n() > 5) },
		func() { c.alarms = []model.Alarm{{Node: "rabbit@b", Rule: model.MemoryAlarm}}[:n()/15] },
		func() { c.consuming(model.Consuming{Handled: float64(n()), Failed: float64(n() / 4)}) },
		func() { c.publishing(model.Publishing{Published: float64(n()), Returned: float64(n() / 15)}) },
		func() { c.vhost.Dropped.Value += n() },
		func() {
			if c.queues["emails"] != nil {
				c.dlq.ready++
				c.tapped(model.Deaths{Source: "emails", Reason: "rejected", Count: 1, MessageIDs: []string{"m"}})
			}
		},
		func() { c.reload(chaosConfigs[c.random.IntN(len(chaosConfigs))]) },
		func() { c.wait(time.Duration(n()) * time.Minute) },
		c.restart,
	}
}

func (c *chaos) second() {
	exists := func(q *simQueue) bool { return c.queues[q.ID.Name] != nil && c.vhost.Problem == nil }
	swept := c.sweepProblem == nil && c.orders.spoil == nil
	if exists(c.orders) && c.orders.ready <= 5 && (swept || c.probing) {
		c.seenOK[model.Backlog] = c.now
	}
	// With a tap, what is left in a shared DLQ may be another subject's.
	if exists(c.dlq) && swept && (c.dlq.ready == 0 || c.queues["emails"] != nil && len(c.loop.Report().Taps) > 0) {
		c.seenOK[model.DeadLetters] = c.now
	}
	if c.probing && exists(c.orders) {
		c.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{{Queue: id("orders"), Ready: c.orders.ready}}})
	}
	now := c.now
	c.run(time.Second)
	for _, incident := range c.loop.Update().Incidents {
		if incident.Ending == model.Recovered && incident.Closed.Equal(now) {
			c.checkRecovery(incident)
		}
	}
}

func (c *chaos) checkRecovery(incident model.Incident) {
	f := incident.Findings[0]
	// One source's share of a DLQ, and a finding that goes with others, can end for other reasons.
	alone := len(incident.Findings) == 1 && f.Subject.Name != "emails"
	if (f.Rule == model.Backlog && f.Queue == "orders" || f.Rule == model.DeadLetters && alone) && c.now.Sub(c.seenOK[f.Rule]) > sweepPeriod {
		c.Fatalf("at %v, %q recovered; it was last seen ok at %v", c.now, f.Summary, c.seenOK[f.Rule])
	}
}

// published is all that has left the loop, and that other goroutines may go on reading.
type published struct {
	Report   *model.Report
	Update   notify.Update
	Progress []model.Progress
}

func (p *published) text(t *testing.T) string {
	report := p.Report
	// JSON has no form for the keys of Live.
	return fmt.Sprint(report.Probed, string(rig.Must(json.Marshal([]any{
		p.Update, p.Progress, report.Sources, report.Unseen, report.Queues, report.Nodes, report.Taps, report.Findings, report.Audit, report.Incidents,
	}))(t)))
}

func TestRandomFaultsReloadsAndRestartsRecoverNothingUnseenAndChangeNoReport(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &chaos{sim: newSimWith(t, chaosConfigs[seed%4]), random: rand.New(rand.NewPCG(seed, 2)), seenOK: map[model.Rule]time.Time{}}
			actions, texts := c.actions(), map[*published]string{}
			for step := range 200 {
				if step%10 == 0 {
					p := &published{c.loop.Report(), c.loop.Update(), c.loop.Progress()}
					texts[p] = p.text(t)
				}
				actions[c.random.IntN(len(actions))]()
				for range c.random.IntN(40) {
					c.second()
				}
			}
			for p, text := range texts {
				if p.text(t) != text {
					t.Errorf("what was published at %v has changed", p.Report.At)
				}
			}
			if !c.endings[model.Recovered] {
				t.Error("nothing ever recovered, so little was checked")
			}
		})
	}
}
