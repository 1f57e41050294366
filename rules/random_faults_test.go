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
	"github.com/thumper/thumper/test/sim"
)

var randomConfigs = []string{
	sim.AppConfig + `contracts: [{queues: "orders*", owner: payments, tier: critical, max_ready: 5}]`,
	sim.AppConfig + `contracts: [{queues: orders, owner: checkout, max_ready: 5, tap: true, max_silence: 2m}]`,
	`contracts: [{queues: orders, vhost: /, owner: payments, max_ready: 5, for: 10s, resolve_after: 10s}]`,
	`defaults: {max_ready: 5, for: 20s, max_unroutable: 0}`,
}

// randomRun changes a cluster at random, and records when a rule could last have seen a healthy state.
type randomRun struct {
	*sim.Cluster
	random  *rand.Rand
	probing bool
	seenOK  map[model.Rule]time.Time
}

// flip fixes a failing source, and makes a working one fail one time in three.
func (c *randomRun) flip(problem **model.Problem) {
	if *problem != nil || c.random.IntN(3) > 0 {
		*problem = nil
	} else {
		*problem = sim.Refused
	}
}

func (c *randomRun) toggle(q *sim.Queue) {
	if c.Queues[q.ID.Name] == nil {
		c.Queues[q.ID.Name], q.Counters = q, model.Counters{}
	} else if c.random.IntN(3) == 0 {
		delete(c.Queues, q.ID.Name)
	}
}

func (c *randomRun) actions() []func() {
	emails := c.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	delete(c.Queues, "emails")
	n := func() int64 { return c.random.Int64N(20) }
	return []func(){
		func() { c.Orders.Publish(n()) },
		func() { c.Orders.Work(c.Orders.Ready) },
		func() { c.Orders.Deliver(n()) },
		func() { c.Orders.Ack(c.Orders.Unacked) },
		func() { c.Orders.Consumers = n() % 3 },
		func() { c.DLQ.Ready++ },
		func() { c.DLQ.Ready = 0 },
		func() { c.DLQ.Work(c.DLQ.Ready) },
		func() { c.Orders.Counters, c.DLQ.Counters = model.Counters{}, model.Counters{} },
		func() { c.toggle(c.Orders) },
		func() { c.toggle(c.DLQ) },
		func() { c.toggle(emails) },
		func() { c.flip(&c.SweepProblem) },
		func() { c.flip(&c.TopologyProblem) },
		func() { c.flip(&c.Vhost.Problem) },
		func() { c.flip(&c.NodesProblem) },
		func() { c.flip(&c.AppProblem) },
		func() { c.flip(&c.AlarmsProblem) },
		func() { c.TopologyLate = n() < 5 },
		func() { c.probing = !c.probing },
		func() {
			c.Orders.Override = nil
			if n() < 5 {
				c.Orders.Override = sim.NoCounts
			}
			c.DLQ.Override = c.Orders.Override
		},
		func() { c.Nodes[2].Running = model.Some(n() > 5) },
		func() { c.Alarms = []model.Alarm{{Node: "rabbit@b", Rule: model.MemoryAlarm}}[:n()/15] },
		func() { c.AppConsumes(model.Consuming{Handled: float64(n()), Failed: float64(n() / 4)}) },
		func() { c.AppPublishes(model.Publishing{Published: float64(n()), Returned: float64(n() / 15)}) },
		func() { c.Vhost.Dropped.Value += n() },
		func() {
			if c.Queues["emails"] != nil {
				c.DLQ.Ready++
				c.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 1, MessageIDs: []string{"m"}})
			}
		},
		func() { c.Reload(randomConfigs[c.random.IntN(len(randomConfigs))]) },
		func() { c.Idle(time.Duration(n()) * time.Minute) },
		c.Restart,
	}
}

func (c *randomRun) second() {
	exists := func(q *sim.Queue) bool { return c.Queues[q.ID.Name] != nil && c.Vhost.Problem == nil }
	swept := c.SweepProblem == nil && c.Orders.Override == nil
	if exists(c.Orders) && c.Orders.Ready <= 5 && (swept || c.probing) {
		c.seenOK[model.Backlog] = c.Now
	}
	// With a tap, what is left in a shared DLQ may be another subject's.
	if exists(c.DLQ) && swept && (c.DLQ.Ready == 0 || c.Queues["emails"] != nil && len(c.Loop.Report().Taps) > 0) {
		c.seenOK[model.DeadLetters] = c.Now
	}
	if c.probing && exists(c.Orders) {
		c.Probe("orders", c.Orders.Ready)
	}
	now := c.Now
	c.RunFor(time.Second)
	for _, incident := range c.Loop.Update().Incidents {
		if incident.Ending == model.Recovered && incident.Closed.Equal(now) {
			c.checkRecovery(incident)
		}
	}
}

func (c *randomRun) checkRecovery(incident model.Incident) {
	f := incident.Findings[0]
	// One source's share of a DLQ, and a finding that shares its incident, can end for other reasons.
	alone := len(incident.Findings) == 1 && f.Subject.Name != "emails"
	checked := f.Rule == model.Backlog && f.Queue == "orders" || f.Rule == model.DeadLetters && alone
	if checked && c.Now.Sub(c.seenOK[f.Rule]) > sim.SweepPeriod {
		c.Fatalf("at %v, %q recovered; it was last seen ok at %v", c.Now, f.Summary, c.seenOK[f.Rule])
	}
}

// published is what the loop has handed out, which other goroutines may still read.
type published struct {
	Report   *model.Report
	Update   notify.Update
	Progress []model.Progress
}

func (p *published) text(t *testing.T) string {
	report := p.Report
	// JSON has no form for the keys of Probed.
	return fmt.Sprint(report.Probed, string(rig.Must(json.Marshal([]any{
		p.Update, p.Progress, report.Sources, report.Unseen, report.Queues,
		report.Nodes, report.Taps, report.Findings, report.Audit, report.Incidents,
	}))(t)))
}

func TestRandomFaultsCauseNoFalseRecoveryAndChangeNoPublishedReport(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &randomRun{Cluster: sim.NewWith(t, randomConfigs[seed%4]), seenOK: map[model.Rule]time.Time{}}
			c.random = rand.New(rand.NewPCG(seed, 2))
			actions, texts := c.actions(), map[*published]string{}
			for step := range 200 {
				if step%10 == 0 {
					p := &published{c.Loop.Report(), c.Loop.Update(), c.Loop.Progress()}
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
			if !c.Endings[model.Recovered] {
				t.Error("nothing ever recovered, so little was checked")
			}
		})
	}
}
