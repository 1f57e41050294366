package metrics

import (
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// queueFamily is a metric with a series for each queue that has a value for it.
type queueFamily struct {
	Family
	value func(*model.QueueReport) model.Count
}

func perQueue(name, help string, value func(*model.QueueReport) model.Count) queueFamily {
	return queueFamily{Family{name, help, []string{"cluster", "vhost", "queue"}}, value}
}

func counter(pick func(model.Counters) int64) func(*model.QueueReport) model.Count {
	return func(q *model.QueueReport) model.Count {
		return model.Count{Value: pick(q.Stats.Counters.Value), Known: q.Stats.Counters.Known}
	}
}

const queueInfo = "thumper_queue_info"

var queueFamilies = []queueFamily{
	{Family: Family{
		queueInfo, "The owner, tier, role and type of a queue; always 1.",
		[]string{"cluster", "vhost", "queue", "owner", "tier", "role", "type"},
	}},
	perQueue("thumper_queue_messages_ready", "Messages that wait for a consumer.",
		func(q *model.QueueReport) model.Count { return q.Stats.Ready }),
	perQueue("thumper_queue_messages_unacknowledged", "Messages that were delivered and are not yet acknowledged.",
		func(q *model.QueueReport) model.Count { return q.Stats.Unacked }),
	perQueue("thumper_queue_consumers", "Consumers of the queue.",
		func(q *model.QueueReport) model.Count { return q.Stats.Consumers }),
	perQueue("thumper_queue_wait_seconds", "Age of the oldest ready message; a lower bound if Thumper started later.",
		func(q *model.QueueReport) model.Count {
			return model.Count{Value: int64(q.Wait.Value.Round(time.Second).Seconds()), Known: q.Wait.Known}
		}),
	perQueue("thumper_stream_lag_messages", "Messages by which a stream's slowest stream-protocol consumer is behind.",
		func(q *model.QueueReport) model.Count { return q.Stats.Lag }),
	perQueue("thumper_queue_unjudged", "1 if its depth is unknown or a rule could not judge it; otherwise absent.",
		func(q *model.QueueReport) model.Count { return model.Count{Value: 1, Known: !q.Judged()} }),
	perQueue("thumper_queue_unaccounted", "1 if a queue that is not a stream has no account; otherwise absent.",
		func(q *model.QueueReport) model.Count {
			return model.Count{Value: 1, Known: !q.HasAccount() && q.Profile.Type != model.Stream}
		}),
	perQueue("thumper_queue_published_total", "Messages published to the queue. Dead letters that arrive do not count.",
		counter(func(c model.Counters) int64 { return c.Published })),
	perQueue("thumper_queue_delivered_total", "Deliveries and gets, redeliveries included.",
		counter(func(c model.Counters) int64 { return c.Delivered })),
	perQueue("thumper_queue_acknowledged_total", "Messages that consumers acknowledged.",
		counter(func(c model.Counters) int64 { return c.Acked })),
	perQueue("thumper_queue_auto_acknowledged_total", "Deliveries and gets with auto-ack; absent until there is one.",
		func(q *model.QueueReport) model.Count {
			counters := q.Stats.Counters
			return model.Count{Value: counters.Value.AutoAcked, Known: counters.Known && counters.Value.AutoAcked > 0}
		}),
	perQueue("thumper_queue_redelivered_total", "Deliveries of a message that had been delivered before.",
		counter(func(c model.Counters) int64 { return c.Redelivered })),
	perQueue("thumper_dlq_messages", "Messages in a dead-letter queue, ready or unacknowledged.",
		func(q *model.QueueReport) model.Count {
			depth := q.Stats.Depth()
			return model.Count{Value: depth.Value, Known: depth.Known && q.Profile.Role == model.DeadLetterRole}
		}),

	perQueue("thumper_dlq_max_messages", "The contract's max_dead_letters, if it is a count.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().DeadLetters }),
	perQueue("thumper_queue_max_lost", "The contract's max_lost.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Lost }),
	perQueue("thumper_queue_max_ready", "The contract's max_ready.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Ready }),
	perQueue("thumper_queue_max_unacknowledged", "The contract's max_unacked.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Unacked }),
	perQueue("thumper_stream_max_lag_messages", "The contract's max_lag.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Lag }),
	perQueue("thumper_queue_min_consumers", "The contract's min_consumers.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Consumers }),
	perQueue("thumper_queue_max_wait_seconds", "The contract's max_wait.",
		func(q *model.QueueReport) model.Count {
			limit := q.Profile.Limits().Wait
			return model.Count{Value: int64(math.Round(limit.Value)), Known: limit.Known}
		}),
	perQueue("thumper_queue_max_length", "The length limit that the broker enforces.",
		func(q *model.QueueReport) model.Count { return q.Profile.Effective.MaxLength }),
}

// renderedQueues has the blocks of each of queueFamilies, and the queues that they were made from.
type renderedQueues struct {
	queues   []*model.QueueReport
	families [][]block
}

// renderQueues reuses the blocks of last that have not changed. An unknown value has no series.
func renderQueues(r *model.Report, series config.Series, last renderedQueues) renderedQueues {
	var b blockBuilder
	var info []byte
	next := renderedQueues{exportedQueues(r, series), make([][]block, len(queueFamilies))}
	labels := make([][]byte, blockSize) // each queue's labels are escaped once, for all families
	for start := 0; start < len(next.queues); start += blockSize {
		queues, before := blockAt(next.queues, start), blockAt(last.queues, start)
		for n, q := range queues {
			labels[n] = appendQueueLabels(labels[n][:0], r.Cluster, q.Profile.ID)
		}
		for i, family := range queueFamilies {
			if slices.EqualFunc(queues, before, family.same) {
				next.families[i] = append(next.families[i], last.families[i][start/blockSize])
				continue
			}
			for n, q := range queues {
				if family.Name == queueInfo {
					info = appendInfoLabels(append(info[:0], labels[n]...), q.Profile)
					b.add(family.Name, info, 1)
				} else if value := family.value(q); value.Known {
					b.add(family.Name, labels[n], value.Value)
				}
			}
			next.families[i] = append(next.families[i], b.flush())
		}
	}
	return next
}

func blockAt(queues []*model.QueueReport, start int) []*model.QueueReport {
	return queues[min(start, len(queues)):min(start+blockSize, len(queues))]
}

// same reports whether two reports give the same series.
func (f queueFamily) same(a, b *model.QueueReport) bool {
	return a == b || a.Profile == b.Profile && (f.Name == queueInfo || f.value(a) == f.value(b))
}

func appendQueueLabels(labels []byte, cluster string, id model.QueueID) []byte {
	return appendLabel(appendLabel(appendLabel(labels, "cluster", cluster), "vhost", id.Vhost), "queue", id.Name)
}

func appendInfoLabels(labels []byte, p *model.Profile) []byte {
	labels = appendLabel(appendLabel(labels, "owner", p.Contract.Owner), "tier", string(p.Contract.Tier))
	return appendLabel(appendLabel(labels, "role", string(p.Role)), "type", string(p.Type))
}

// exportedQueues picks the queues that get series. One with a pending or firing finding always does.
func exportedQueues(r *model.Report, series config.Series) (picked []*model.QueueReport) {
	room := series.MaxQueues.Or(math.MaxInt64)
	if !series.ContractedOnly && int64(len(r.Queues)) <= room {
		return r.Queues
	}
	hasFinding := map[model.Subject]bool{}
	for i := range r.Findings {
		hasFinding[r.Findings[i].Subject] = true
	}
	strictestFirst := func(a, b *model.QueueReport) int { return rank(a.Profile) - rank(b.Profile) }
	for _, q := range slices.SortedStableFunc(slices.Values(r.Queues), strictestFirst) {
		wanted := room > 0 && (q.Profile.HasContract || !series.ContractedOnly)
		if wanted {
			room--
		}
		if wanted || hasFinding[q.Profile.Subject] {
			picked = append(picked, q)
		}
	}
	return picked
}

// rank is lowest for the strictest tier, and highest for a queue without a contract.
func rank(p *model.Profile) int {
	tiers := []model.Tier{model.CriticalTier, model.StandardTier, model.BestEffortTier}
	if !p.HasContract {
		return len(tiers)
	}
	return slices.Index(tiers, p.Contract.Tier)
}
