package metrics

import (
	"io"
	"math"
	"slices"
	"strconv"
	"sync"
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

func counted(pick func(model.Counters) int64) func(*model.QueueReport) model.Count {
	return func(q *model.QueueReport) model.Count {
		return model.Count{Value: pick(q.Stats.Counters.Value), Known: q.Stats.Counters.Known}
	}
}

const queueInfo = "thumper_queue_info"

var queueFamilies = []queueFamily{
	{
		Family{queueInfo, "The owner, tier, role and type of a queue; always 1.", []string{"cluster", "vhost", "queue", "owner", "tier", "role", "type"}},
		func(*model.QueueReport) model.Count { return model.Some[int64](1) },
	},
	perQueue("thumper_queue_messages_ready", "Messages that wait for a consumer.",
		func(q *model.QueueReport) model.Count { return q.Stats.Ready }),
	perQueue("thumper_queue_messages_unacknowledged", "Messages that consumers hold.",
		func(q *model.QueueReport) model.Count { return q.Stats.Unacked }),
	perQueue("thumper_queue_consumers", "Consumers attached.",
		func(q *model.QueueReport) model.Count { return q.Stats.Consumers }),
	perQueue("thumper_queue_wait_seconds", "Age of the oldest ready message; a lower bound if it is older than Thumper.",
		func(q *model.QueueReport) model.Count {
			return model.Count{Value: int64(q.Wait.Value.Round(time.Second).Seconds()), Known: q.Wait.Known}
		}),
	perQueue("thumper_queue_published_total", "Messages published to the queue. Dead letters that arrive do not count.",
		counted(func(c model.Counters) int64 { return c.Published })),
	perQueue("thumper_queue_delivered_total", "Deliveries and gets, redeliveries included.",
		counted(func(c model.Counters) int64 { return c.Delivered })),
	perQueue("thumper_queue_acknowledged_total", "Messages that consumers acknowledged.",
		counted(func(c model.Counters) int64 { return c.Acked })),
	perQueue("thumper_queue_redelivered_total", "Deliveries of a message that had been delivered before.",
		counted(func(c model.Counters) int64 { return c.Redelivered })),
	perQueue("thumper_dlq_messages", "Messages in a dead-letter queue, ready or unacknowledged.",
		func(q *model.QueueReport) model.Count {
			depth := q.Stats.Depth()
			return model.Count{Value: depth.Value, Known: depth.Known && q.Profile.Role == model.DeadLetterRole}
		}),

	perQueue("thumper_dlq_max_messages", "The contract's max_dead_letters.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().DeadLetters }),
	perQueue("thumper_queue_max_ready", "The contract's max_ready.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Ready }),
	perQueue("thumper_queue_max_unacknowledged", "The contract's max_unacked.",
		func(q *model.QueueReport) model.Count { return q.Profile.Limits().Unacked }),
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

var queueHeaders = sync.OnceValue(func() (headers []*chunk) {
	for _, f := range queueFamilies {
		headers = append(headers, f.header())
	}
	return headers
})

// renderQueues makes a chunk for each of queueFamilies. An unknown value has no series.
func renderQueues(r *model.Report, series config.Series) []*chunk {
	// Each family is a pass over the queues, so they go in blocks that fit the CPU's cache.
	const block = 1024
	parts := make([][]*chunk, len(queueFamilies))
	for queues := range slices.Chunk(exported(r, series), block) {
		for family, part := range renderBlock(r, queues) {
			parts[family] = append(parts[family], part)
		}
	}
	chunks := make([]*chunk, len(parts))
	for family := range parts {
		chunks[family] = join(parts[family])
	}
	return chunks
}

func renderBlock(r *model.Report, queues []*model.QueueReport) []*chunk {
	// Each queue's labels are escaped once, for all the families.
	size := 0
	for _, q := range queues {
		size += len(`cluster="",vhost="",queue="",`) + len(r.Cluster) + len(q.Profile.ID.Vhost) + len(q.Profile.ID.Name)
	}
	labels, ends := make([]byte, 0, size), make([]int, len(queues)+1)
	for i, q := range queues {
		labels = appendLabel(appendLabel(appendLabel(labels, "cluster", r.Cluster), "vhost", q.Profile.ID.Vhost), "queue", q.Profile.ID.Name)
		ends[i+1] = len(labels)
	}
	chunks := make([]*chunk, len(queueFamilies))
	var line []byte
	for i, family := range queueFamilies {
		chunks[i] = compress(func(w io.Writer) {
			for n, q := range queues {
				value := family.value(q)
				if !value.Known {
					continue
				}
				line = append(append(append(line[:0], family.Name...), '{'), labels[ends[n]:ends[n+1]]...)
				if p := q.Profile; family.Name == queueInfo {
					line = appendLabel(appendLabel(line, "owner", p.Contract.Owner), "tier", string(p.Contract.Tier))
					line = appendLabel(appendLabel(line, "role", string(p.Role)), "type", string(p.Type))
				}
				line = append(strconv.AppendInt(endLabels(line), value.Value, 10), '\n')
				_, _ = w.Write(line)
			}
		})
	}
	return chunks
}

// exported picks the queues that get series. One with a pending or firing finding always does.
func exported(r *model.Report, series config.Series) []*model.QueueReport {
	if !series.ContractedOnly && int64(len(r.Queues)) <= series.MaxQueues.Or(int64(len(r.Queues))) {
		return r.Queues
	}
	troubled := map[model.Subject]bool{}
	for i := range r.Findings {
		troubled[r.Findings[i].Subject] = true
	}
	rank := func(q *model.QueueReport) int {
		if !q.Profile.HasContract {
			return 3
		}
		return slices.Index([]model.Tier{model.CriticalTier, model.StandardTier, model.BestEffortTier}, q.Profile.Contract.Tier)
	}
	var picked []*model.QueueReport
	room := series.MaxQueues.Or(int64(len(r.Queues)))
	for _, q := range slices.SortedStableFunc(slices.Values(r.Queues), func(a, b *model.QueueReport) int { return rank(a) - rank(b) }) {
		wanted := room > 0 && (q.Profile.HasContract || !series.ContractedOnly)
		if wanted {
			room--
		}
		if wanted || troubled[q.Profile.Subject] {
			picked = append(picked, q)
		}
	}
	return picked
}
