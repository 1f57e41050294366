package management

import (
	"context"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/thumper/thumper/model"
)

// The columns of a queue listing. queueDecoder.field reads them.
const (
	declarationColumns = "name,vhost,type,durable,auto_delete,exclusive,arguments,policy,operator_policy," +
		"state,node,members,online"
	mirrorColumns = ",slave_nodes,synchronised_slave_nodes"
	statsColumns  = ",consumers,messages_ready,messages_unacknowledged,messages_dlx,messages_delayed," +
		"message_bytes_ready,messages_persistent,message_bytes_persistent," +
		"message_stats.publish,message_stats.deliver_get," +
		"message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack,message_stats.redeliver," +
		"message_stats.get,message_stats.get_empty,reductions"
)

// A sweep allocates room for a few more queues than the last one had.
const spareQueues, queuesPerSpare = 8, 64

// Sweep reads the overview, vhosts, nodes and queues. last is the snapshot before, or an empty one.
// unanswered says how long each queue's probes have had no answer. readNumbers may replace the numbers of the listing.
//
// The overview comes first, because it is a cheap way to find an address that works.
// The queues come last, so that they are current when the rules see them.
func (c *Client) Sweep(
	ctx context.Context, last *model.Snapshot, unanswered map[model.QueueID]time.Duration, readNumbers ReadNumbers,
) (*model.Snapshot, Timing, error) {
	start, hungBefore := time.Now(), c.hangs.elapsed()
	c.queues.startSweep(len(last.Queues))
	if err := c.refreshOptional(ctx); err != nil {
		return nil, Timing{}, err
	}
	s := sweep{Client: c, last: last, next: new(model.Snapshot), started: start}
	s.useOptional()
	c.queueCount.Store(int64(max(c.optional.overview.value.Queues, len(last.Queues))))
	beforeQueues := usageOf(ctx).Totals().Work

	s.next.Queues = make([]model.Queue, 0, len(last.Queues)+len(last.Queues)/queuesPerSpare+spareQueues)
	s.numbers = readNumbers(ctx, s.next, c.optional.overview.value)
	if err := s.readQueues(ctx); err != nil {
		c.declared.listedAt = time.Time{} // The changes that this sweep saw are lost.
		return nil, Timing{}, err
	}
	s.readLogins(ctx)
	s.timers.update(s.next.Nodes, time.Now())
	if err := s.timers.checkFresh(); err != nil && s.next.NodesProblem == nil {
		c.declared.listedAt = time.Time{}
		return nil, Timing{}, err
	}
	s.next.Broker.StatsInterval = s.timers.interval()
	s.markUnresponsive(ctx, unanswered)
	s.readStreamConsumers(ctx)

	totals, took := usageOf(ctx).Totals(), max(0, time.Since(start)-(c.hangs.elapsed()-hungBefore))
	if hasLostNode(s.next) {
		totals.Work -= beforeQueues
	}
	cost := min(took, totals.Cost(max(int(c.queueCount.Load()), len(s.next.Queues))+len(s.next.Vhosts)))
	return s.next, Timing{Cost: cost, Waited: took - cost}, nil
}

// Timing divides the time of a sweep. Neither part includes time in which the whole broker hung.
type Timing struct {
	// Cost is the time that the broker worked for it. Waited is the rest, such as the delay of a proxy or a lost node.
	Cost, Waited time.Duration
}

// sweep is a sweep in progress, which builds next.
type sweep struct {
	*Client
	last, next *model.Snapshot
	started    time.Time
	// numbers is nil if the listing has the numbers.
	numbers Numbers
}

// readQueues completes the snapshot's queues and vhosts.
func (s sweep) readQueues(ctx context.Context) error {
	listedAt := s.declared.listedAt
	if s.numbers == nil || !s.reuseDeclarations(ctx) {
		listedAt = time.Now()
		if !s.scoped {
			if err := s.listQueues(ctx, request{path: "queues"}); err != nil {
				return err
			}
			s.useOptional() // Answers may have come during the listing.
		}
	}
	if err := s.checkEmptyVhosts(ctx); err != nil {
		return err
	}
	s.next.Queues = SortQueues(s.next.Queues)
	if s.numbers == nil {
		s.declared = declarations{}
		return nil
	}
	s.declared.keep(s.next.Queues, listedAt)
	s.numbers.Complete(s.next)
	return nil
}

// listQueues adds the queues of one listing to the snapshot. After an error, it has added none.
func (s sweep) listQueues(ctx context.Context, req request) error {
	start := time.Now()
	req.expensive, req.bert, req.query = true, !s.next.Broker.StatsOff, queuesQuery(s.next.Broker)
	if s.numbers != nil {
		req.bert, req.query = true, declarationsQuery+mirrorColumns
	}
	req.repeatGap = s.ListingGap()
	queues, err := get(ctx, s.Client, req, func(body io.Reader) ([]model.Queue, error) {
		return s.queues.decode(body, s.next.Queues, s.last.Queues)
	})
	if err != nil {
		return err
	}
	added := queues[len(s.next.Queues):]
	if s.next.Broker.StatsOff || s.next.Broker.RatesOff {
		for i := range added {
			added[i].Stats.Counters = model.Maybe[model.Counters]{}
		}
	}
	if s.next.Broker.StatsOff && s.numbers == nil && len(added) > 0 {
		if err := s.readTotals(ctx, req, added, time.Since(start)); err != nil {
			return err
		}
	}
	s.next.Queues = queues
	return nil
}

func queuesQuery(broker model.Broker) string {
	switch {
	case broker.StatsOff:
		return "columns=" + declarationColumns
	case broker.Version.AtLeast(4, 0):
		return "columns=" + declarationColumns + statsColumns
	}
	return "columns=" + declarationColumns + statsColumns + mirrorColumns
}

// SortQueues sorts by ID and drops duplicates. Brokers usually send queues in
// order, and a queue is large to copy, so the order is first checked by index.
func SortQueues(queues []model.Queue) []model.Queue {
	for i := 1; i < len(queues); i++ {
		if queues[i-1].ID.Compare(queues[i].ID) >= 0 {
			slices.SortFunc(queues, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
			return slices.CompactFunc(queues, func(a, b model.Queue) bool { return a.ID == b.ID })
		}
	}
	return queues
}

// FindQueue returns a queue of a sorted list, or nil.
func FindQueue(queues []model.Queue, id model.QueueID) *model.Queue {
	i, found := sort.Find(len(queues), func(i int) int { return id.Compare(queues[i].ID) })
	if !found {
		return nil
	}
	return &queues[i]
}
