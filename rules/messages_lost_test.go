package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// onlyLosses turns off the rules that a waiting message would break.
const onlyLosses = "on_demand: true, max_wait: off, max_processing: off, max_dead_letters: off, disable: queue-full, "

func ordersContract(keys string) string {
	return `contracts: [{queues: "orders*", owner: payments, ` + onlyLosses + keys + `}]`
}

// lossCase is one way for 100 messages to leave "orders", and a look-alike that loses none.
type lossCase struct {
	queueType      model.QueueType
	arguments      model.Settings
	lose, keep     func(*sim.Cluster)
	summary, cause string
}

var lossCases = map[model.LossCause]lossCase{
	model.LostByReject: {
		lose:    func(s *sim.Cluster) { s.Orders.Publish(100); s.Orders.Reject(100) },
		keep:    func(s *sim.Cluster) { s.Orders.Publish(100); s.Orders.Requeue(100) },
		summary: "by rejects", cause: "Consumers rejected them, and it has no dead-letter exchange.",
	},
	model.LostByDeliveryLimit: {
		queueType: model.Quorum, arguments: model.Settings{DeliveryLimit: model.Some[int64](3)},
		lose:    func(s *sim.Cluster) { redeliverThreeTimes(s); s.Orders.Reject(100) },
		keep:    func(s *sim.Cluster) { redeliverThreeTimes(s); s.Orders.Work(100) },
		summary: "by the delivery limit", cause: "They were returned more than 3 times",
	},
	model.LostByExpiry: {
		arguments: model.Settings{MessageTTL: model.Some[int64](120_000)},
		lose:      func(s *sim.Cluster) { holdFor(s, 2*time.Minute); s.Orders.Ready = 0 },
		keep:      func(s *sim.Cluster) { holdFor(s, 119*time.Second); s.Orders.Work(100) },
		summary:   "by expiry", cause: "within the TTL of 2m",
	},
	model.LostByOverflow: {
		arguments: model.Settings{MaxLength: model.Some[int64](500)},
		lose:      func(s *sim.Cluster) { s.Orders.Publish(600); s.Orders.Ready = 500 },
		keep:      func(s *sim.Cluster) { s.Orders.Publish(600); s.Orders.Work(100) },
		summary:   "by overflow", cause: "at its length limit",
	},
	model.LostByPurge: {
		lose:    func(s *sim.Cluster) { purge(s, 100) },
		keep:    func(s *sim.Cluster) { holdFor(s, time.Minute); s.Orders.AutoAck(100) },
		summary: "probably by a purge", cause: "That is usually a purge",
	},
	model.LostByDeletion: {
		lose: func(s *sim.Cluster) { holdFor(s, time.Minute); delete(s.Queues, "orders") },
		keep: func(s *sim.Cluster) {
			holdFor(s, time.Minute)
			s.Orders.Work(100)
			s.RunFor(20 * time.Second)
			delete(s.Queues, "orders")
		},
		summary: "by the deletion of the queue", cause: "Somebody deleted the queue",
	},
	model.LostByRestart: {
		lose:    func(s *sim.Cluster) { restartWith(s, 0) },
		keep:    func(s *sim.Cluster) { restartWith(s, 100) },
		summary: "by a restart", cause: "They were transient",
	},
	// Each of 100 messages can have been redelivered up to the limit, or some more often than others.
	model.LostByUnknown: {
		queueType: model.Quorum, arguments: model.Settings{DeliveryLimit: model.Some[int64](2)},
		lose:    func(s *sim.Cluster) { redeliverThreeTimes(s); s.Orders.Reject(100) },
		keep:    func(s *sim.Cluster) { redeliverThreeTimes(s); s.Orders.Work(100) },
		summary: "for an unknown reason", cause: "more than one cause",
	},
}

func redeliverThreeTimes(s *sim.Cluster) {
	s.Orders.Publish(100)
	for range 3 {
		s.Orders.Requeue(100)
		s.Orders.Redelivered += 100
	}
}

func holdFor(s *sim.Cluster, d time.Duration) {
	s.Orders.Publish(100)
	s.RunFor(d)
}

func purge(s *sim.Cluster, n int64) {
	s.Orders.Consumers = 0
	s.Orders.Publish(n)
	s.RunFor(time.Minute)
	s.Orders.Ready = 0
}

// restartWith restarts the node of "orders" while that holds 100 messages, of which some are persistent.
func restartWith(s *sim.Cluster, persistent int64) {
	s.Orders.Override = func(stats *model.QueueStats) { stats.Persistent = model.Some(persistent) }
	holdFor(s, time.Minute)
	s.RestartNode(0)
	s.Orders.Ready, s.Orders.Counters = persistent, model.Counters{}
}

// start gives "orders" the case's settings, and no dead-letter path.
func (c lossCase) start(t *testing.T, config string) *sim.Cluster {
	t.Helper()
	s := sim.NewWith(t, config).WithNodeStats()
	if c.queueType != "" {
		s.Orders.Type = c.queueType
	}
	s.Orders.Arguments = &c.arguments
	delete(s.Queues, "orders.dlq")
	s.RunFor(time.Minute)
	return s
}

// afterLoss runs the case of a cause until the loss is proven.
func afterLoss(t *testing.T, cause model.LossCause, config string) *sim.Cluster {
	t.Helper()
	s := lossCases[cause].start(t, config)
	lossCases[cause].lose(s)
	s.RunFor(40 * time.Second)
	return s
}

func expectLossAlert(s *sim.Cluster, words ...string) model.TrackedFinding {
	s.Helper()
	f := s.ExpectFiring(model.MessagesLost, words...)
	if f.Audit || len(s.Loop.Report().Incidents) == 0 {
		s.Errorf("the loss has opened no incident: %+v", f)
	}
	return f
}

// expectNoLoss expects that the account of no queue has a loss, and that the rule is ok.
func expectNoLoss(s *sim.Cluster) {
	s.Helper()
	s.ExpectNoFinding(model.MessagesLost)
	rig.Want(s, "unknown verdicts", s.Loop.Report().Unknown[model.MessagesLost], 0)
	for name := range s.Queues {
		rig.Want(s, "messages lost by "+name, s.Account(name).Lost(), 0)
	}
}

func TestALossGivesItsCountAndCause(t *testing.T) {
	for _, cause := range model.LossCauses {
		c := lossCases[cause]
		t.Run(string(cause), func(t *testing.T) {
			f := expectLossAlert(afterLoss(t, cause, ordersContract("")), "lost 100 messages", " UTC, "+c.summary)
			rig.Want(t, "finding", fmt.Sprint(f.Subject.Name, " ", f.Owner, " ", f.Part, " ", f.Value),
				"orders payments "+string(cause)+" 100")
			rig.WantText(t, f.Cause, c.cause)
			rig.Want(t, "the fix names may_lose", strings.Contains(f.Fix, "add "+string(cause)+" to may_lose"),
				cause != model.LostByUnknown)
		})
		t.Run("no "+string(cause), func(t *testing.T) {
			s := c.start(t, ordersContract(""))
			c.keep(s)
			s.RunFor(5*time.Minute, func() { s.ExpectNoFinding(model.MessagesLost) })
			expectNoLoss(s)
		})
	}
}

func TestALossGivesItsTime(t *testing.T) {
	s := afterLoss(t, model.LostByPurge, ordersContract(""))
	expectLossAlert(s, "lost 100 messages at 12:02 UTC")

	s = lossCases[model.LostByReject].start(t, ordersContract(""))
	s.RunFor(30 * time.Second)
	s.RunFor(5*time.Minute, func() { s.Orders.Publish(2); s.Orders.Work(1); s.Orders.Reject(1) })
	s.RunFor(20 * time.Second)
	expectLossAlert(s, "lost 300 messages from 12:01 to 12:06 UTC", "50% of the deliveries of orders fail")
}

func TestALossDoesNotWaitForFor(t *testing.T) {
	s := afterLoss(t, model.LostByPurge, ordersContract("for: 1h, max_ready: 10"))
	expectLossAlert(s)
	s.Orders.Publish(11)
	s.RunFor(time.Minute)
	rig.Want(t, "a backlog", s.Findings(model.Backlog)[0].State, model.Pending)
}

func TestEachTierHasItsDefaultMaxLost(t *testing.T) {
	for keys, want := range map[string]model.Severity{
		"tier: critical": model.Critical, "tier: standard": model.Warning, "tier: best-effort": "",
		"tier: best-effort, max_lost: 0": model.Warning, "tier: critical, max_lost: off": "",
	} {
		t.Run(keys, func(t *testing.T) {
			s := lossCases[model.LostByPurge].start(t, ordersContract(keys))
			purge(s, 1)
			s.RunFor(30 * time.Second)
			rig.Want(t, "the counter", s.Account("orders").Lost(), 1)
			if want == "" {
				s.ExpectQuiet(model.MessagesLost)
			} else {
				rig.Want(t, "severity", expectLossAlert(s, "lost 1 message ").Severity, want)
			}
		})
	}
}

func TestMaxLostLimitsTheLossesOfOneHour(t *testing.T) {
	for pause, fires := range map[time.Duration]bool{50 * time.Minute: true, 61 * time.Minute: false} {
		s := afterLoss(t, model.LostByPurge, ordersContract("max_lost: 100"))
		s.RunFor(pause)
		s.ExpectQuiet(model.MessagesLost)
		purge(s, 1)
		s.RunFor(30 * time.Second)
		if fires {
			rig.Want(t, "limit", expectLossAlert(s, "lost 101 messages").Limit, model.Some(100.0))
		} else {
			s.ExpectQuiet(model.MessagesLost)
		}
	}
}

func TestMaxLostAddsUpTheCausesThatAreNotIntended(t *testing.T) {
	for keys, want := range map[string]int{"max_lost: 150": 2, "max_lost: 150, may_lose: rejected": 0} {
		s := afterLoss(t, model.LostByReject, ordersContract(keys))
		purge(s, 100)
		s.RunFor(30 * time.Second)
		rig.Want(t, "findings with "+keys, len(s.Findings(model.MessagesLost)), want)
	}
}

func TestOnlyAnIntendedCauseIsAccepted(t *testing.T) {
	accepts := map[string]string{
		"may_lose: [expired, overflow]": "expired overflow",
		"failures: discard":             "rejected delivery-limit unknown", // that case is one of these two
		"survives: nothing":             "restart",
	}
	for _, cause := range model.LossCauses {
		accepts["may_lose: "+string(cause)] = string(cause)
	}
	for keys, accepted := range accepts {
		for _, cause := range model.LossCauses {
			t.Run(keys+", "+string(cause), func(t *testing.T) {
				s := afterLoss(t, cause, ordersContract(keys))
				if !strings.Contains(accepted, string(cause)) {
					expectLossAlert(s)
					return
				}
				s.ExpectNoFinding(model.MessagesLost)
				if s.Queues["orders"] != nil {
					rig.Want(t, "the counter", s.Account("orders").Lost(), 100)
				}
			})
		}
	}
}

func TestWithoutAContractExpiryAndOverflowGoToTheAudit(t *testing.T) {
	for _, cause := range model.LossCauses {
		t.Run(string(cause), func(t *testing.T) {
			s := afterLoss(t, cause, "defaults: {"+onlyLosses+"}")
			if cause != model.LostByExpiry && cause != model.LostByOverflow {
				rig.Want(t, "owner", expectLossAlert(s).Owner, "platform")
				return
			}
			s.RunFor(time.Hour)
			rig.Want(t, "audit", s.ExpectFiring(model.MessagesLost, "lost 100 messages").Audit, true)
			rig.Want(t, "incidents", len(s.Opened), 0)
		})
	}
}

func TestARefusedPublishIsNoLoss(t *testing.T) {
	for _, overflow := range []string{"reject-publish", "reject-publish-dlx", "drop-head"} {
		t.Run(overflow, func(t *testing.T) {
			c := lossCases[model.LostByOverflow]
			c.arguments.Overflow = overflow
			s := c.start(t, ordersContract(""))
			c.lose(s)
			s.RunFor(40 * time.Second)
			if overflow == "drop-head" {
				expectLossAlert(s, "by overflow")
			} else {
				expectNoLoss(s)
			}
		})
	}
}

func TestAPurgeOfADLQIsNoLoss(t *testing.T) {
	for _, name := range []string{"orders.dlq", "orders"} {
		s := sim.NewWith(t, ordersContract("")).WithNodeStats()
		s.RunFor(time.Minute)
		s.Orders.Publish(200)
		s.Orders.RejectInto(s.DLQ, 100)
		s.Orders.Consumers = 0
		s.RunFor(time.Minute)
		s.Queues[name].Ready = 0
		s.RunFor(40 * time.Second)
		if name == "orders" {
			expectLossAlert(s, "lost 100 messages", "by a purge")
		} else {
			expectNoLoss(s)
			rig.Want(t, "discarded", s.Account(name).Losses.Discarded, 100)
		}
	}
}

func TestWhatReachesTheDLQIsNoLoss(t *testing.T) {
	for _, cause := range []model.LossCause{
		model.LostByReject, model.LostByDeliveryLimit, model.LostByExpiry, model.LostByOverflow,
	} {
		for _, bound := range []bool{true, false} {
			t.Run(fmt.Sprint(cause, ", bound ", bound), func(t *testing.T) {
				c := lossCases[cause]
				c.arguments.DeadLetterExchange, c.arguments.DeadLetterRoutingKey = model.Some("dlx"), model.Some("orders")
				s := c.start(t, ordersContract(""))
				s.Queues["orders.dlq"] = s.DLQ
				if !bound {
					s.Unbind("orders.dlq")
				}
				s.RunFor(2 * time.Minute)
				c.lose(s)
				if bound {
					s.DLQ.Ready += 100
				}
				s.RunFor(2 * time.Minute)
				if bound {
					expectNoLoss(s)
					rig.Want(t, "dead-lettered", s.Account("orders").DeadLettered, 100)
				} else {
					f := expectLossAlert(s, "lost 100 messages", c.summary)
					rig.WantText(t, f.Cause, "its dead-letter exchange dlx has no route for them")
				}
			})
		}
	}
}

func TestDeadLettersThatAFullDLQDropsAreLost(t *testing.T) {
	for limit, lost := range map[int64]bool{60: true, 100: false} {
		s := sim.NewWith(t, ordersContract("")).WithNodeStats()
		s.DLQ.Arguments = &model.Settings{MaxLength: model.Some(limit)}
		s.RunFor(time.Minute)
		s.Orders.Publish(100)
		s.Orders.RejectInto(s.DLQ, 100)
		s.DLQ.Ready = limit
		s.RunFor(40 * time.Second)
		if lost {
			f := expectLossAlert(s, "lost 40 messages", "by overflow")
			rig.WantText(t, f.Cause, "orders.dlq is at its length limit")
		} else {
			expectNoLoss(s)
		}
	}
}

func TestALossIsUnknownWithoutCounters(t *testing.T) {
	s := lossCases[model.LostByPurge].start(t, ordersContract(""))
	s.Orders.Override = withoutCounters
	purge(s, 100)
	s.RunFor(time.Minute)
	s.ExpectUnknown(model.MessagesLost)
}

func TestASharedDLQIsDividedAmongItsSourcesWithoutATap(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments}, {queues: emails, owner: checkout},
  {queues: invoices, owner: checkout}, {queues: orders.dlq, owner: platform}]`).WithNodeStats()
	emails := s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	invoices := s.Declare("invoices", sim.DeadLetterTo("dlx", "orders"))
	emails.Consumers, invoices.Consumers = 1, 1
	s.RunFor(time.Minute)
	for q, failed := range map[*sim.Queue]int64{s.Orders: 30, emails: 4, invoices: 0} {
		q.Publish(100)
		q.RejectInto(s.DLQ, failed)
		q.Work(100)
	}
	rejected := s.Now
	s.RunFor(time.Minute)

	summaries := map[string]string{}
	for _, f := range s.Findings(model.DeadLetters) {
		summaries[f.Subject.Name+" for "+f.Owner] = f.Summary
		if off := f.Began.Sub(rejected).Abs(); off > 10*time.Second {
			t.Errorf("the first evidence for %s is %v off", f.Subject.Name, off)
		}
	}
	rig.Want(t, fmt.Sprint("findings in ", summaries), len(summaries), 3)
	rig.WantText(t, summaries["orders for payments"],
		"30 dead letters reached orders.dlq", "rejected", "30% of the deliveries of orders fail")
	rig.WantText(t, summaries["emails for checkout"],
		"4 dead letters reached orders.dlq", "4% of the deliveries of emails fail")
	rig.WantText(t, summaries["orders.dlq for platform"], "34 dead letters in orders.dlq")
	expectNoLoss(s)
}

func TestEachLossIsInExactlyOneIncident(t *testing.T) {
	seen := map[int]bool{}
	for pause := 4*time.Minute + 30*time.Second; pause <= 5*time.Minute+30*time.Second; pause += sim.SweepPeriod {
		s := afterLoss(t, model.LostByPurge, ordersContract("resolve_after: 1m"))
		incidents := map[string]model.Incident{}
		collect := func() {
			for _, in := range s.Loop.Update().Incidents {
				incidents[in.ID] = in
			}
		}
		s.Orders.Publish(7)
		s.RunFor(pause, collect)
		s.Orders.Ready = 0
		purged := s.Now
		s.RunFor(7*time.Minute, collect)
		var lost int64
		for _, in := range incidents {
			lost += in.MessageCount
			if early := purged.Sub(in.FirstEvidence()); in.Opened.After(purged) && early > 20*time.Second {
				t.Errorf("after %s, the first evidence of the second incident is %s early", pause, early)
			}
		}
		rig.Want(t, fmt.Sprint("lost, after ", pause), lost, 107)
		seen[len(incidents)] = true
	}
	rig.Want(t, "there are cases with one incident and with two", seen[1] && seen[2], true)
}
