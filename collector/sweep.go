package collector

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

const (
	declarationColumns = "name,vhost,type,durable,auto_delete,exclusive,arguments,policy,operator_policy,state,node,members,online"
	mirrorColumns      = ",slave_nodes,synchronised_slave_nodes"
	statsColumns       = ",consumers,messages_ready,messages_unacknowledged,messages_dlx,message_bytes_ready,messages_persistent,message_bytes_persistent" +
		",message_stats.publish,message_stats.deliver_get,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack,message_stats.redeliver"
	// totalsQuery asks each queue for its depth, which works with statistics off.
	totalsQuery = "disable_stats=true&enable_queue_totals=true&columns=name,vhost,messages_ready,messages_unacknowledged"
)

// sweeper is the sweep lane: the overview, vhosts, nodes and queues.
type sweeper struct {
	api    *api
	budget *budget
	scout  scout

	mu     sync.Mutex
	pace   pace
	reader *queueReader
	last   *model.Snapshot
	// quiet is what was found in each vhost that the listing showed no queue of.
	quiet map[string]quietVhost
}

func newSweeper(api *api, budget *budget) *sweeper {
	return &sweeper{api: api, budget: budget, reader: newQueueReader(api.watches), last: new(model.Snapshot)}
}

func (s *sweeper) sweep(ctx context.Context) model.Observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	snapshot, waited, err := s.read(ctx)
	seen := observe(model.SweepSource, start, err)
	if err != nil {
		seen.Period = s.pace.failed(seen.Took, s.api.cluster.Interval, failureOf(err).struggled)
	} else {
		seen.Snapshot, s.last = snapshot, snapshot
		seen.Period = waited + s.pace.succeeded(seen.Took-waited, s.api.cluster.Interval, sweepShare)
	}
	s.reader.forgetUnused(len(s.last.Queues))
	s.budget.sweepsFill((seen.Took - waited).Seconds() / seen.Period.Seconds())
	return seen
}

// read goes from cheap to dear: the overview finds an address that works, and
// the queues come last, so that they are fresh when the sweep is judged.
// waited is the time that the broker spent waiting for a lost node, which is no load and earns it no rest.
func (s *sweeper) read(ctx context.Context) (_ *model.Snapshot, waited time.Duration, _ error) {
	start := time.Now()
	broker, counted, err := s.api.overview(ctx)
	if err != nil {
		return nil, 0, err
	}
	snapshot := &model.Snapshot{Broker: broker}
	if snapshot.Vhosts, err = s.api.vhosts(ctx, counted); err != nil {
		return nil, 0, err
	}
	snapshot.Nodes, err = s.api.nodes(ctx)
	if inMinority(snapshot.Nodes) && s.scout.findMajority(ctx, s.api) {
		snapshot.Nodes, err = s.api.nodes(ctx)
	}
	snapshot.NodesProblem = prob.From(err)
	if missesANode(snapshot) {
		waited = time.Since(start)
	}

	snapshot.Queues = make([]model.Queue, 0, len(s.last.Queues)+len(s.last.Queues)/64+8)
	_, scoped := s.api.namedVhosts()
	if !scoped {
		if err := s.list(ctx, snapshot, request{path: "queues"}); err != nil {
			return nil, 0, err
		}
	}
	if err := s.lookInto(ctx, snapshot, scoped); err != nil {
		return nil, 0, err
	}
	snapshot.Queues = sortQueues(snapshot.Queues)
	extractReads(snapshot, s.last)
	return snapshot, waited, nil
}

// list adds the queues of one listing to the snapshot.
func (s *sweeper) list(ctx context.Context, snapshot *model.Snapshot, req request) error {
	req.heavy, req.bert, req.query = true, !snapshot.Broker.StatsOff, queuesQuery(snapshot.Broker)
	queues, err := s.getQueues(ctx, req, snapshot.Queues)
	if err != nil {
		return err
	}
	if added := queues[len(snapshot.Queues):]; snapshot.Broker.StatsOff && len(added) > 0 {
		// The totals form leaves out a queue that does not answer, which would
		// look like a deletion. So it only lends its numbers to the plain listing.
		req.query = totalsQuery
		totals, err := s.getQueues(ctx, req, nil)
		if err != nil {
			return err
		}
		addTotals(added, sortQueues(totals))
	}
	snapshot.Queues = queues
	return nil
}

func queuesQuery(broker model.Broker) string {
	if broker.StatsOff {
		return "columns=" + declarationColumns
	}
	query := "columns=" + declarationColumns + statsColumns
	if !broker.Version.AtLeast(4, 0) {
		query += mirrorColumns
	}
	return query
}

func (s *sweeper) getQueues(ctx context.Context, req request, into []model.Queue) (queues []model.Queue, err error) {
	err = s.api.get(ctx, req, func(body io.Reader) (err error) {
		queues, err = s.reader.read(body, into, func(id model.QueueID) *model.Queue { return findQueue(s.last.Queues, id) })
		return err
	})
	return queues, err
}

func addTotals(queues, totals []model.Queue) {
	for i := range queues {
		stats := &queues[i].Stats
		stats.Counters = model.Maybe[model.Counters]{}
		if total := findQueue(totals, queues[i].ID); total != nil {
			stats.Ready, stats.Unacked = total.Stats.Ready, total.Stats.Unacked
		}
	}
}

// sortQueues sorts by ID and drops repeats. Brokers mostly send them in order,
// and a queue is large, so the check goes by index and the rest is seldom needed.
func sortQueues(queues []model.Queue) []model.Queue {
	for i := 1; i < len(queues); i++ {
		if queues[i-1].ID.Compare(queues[i].ID) >= 0 {
			slices.SortFunc(queues, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
			return slices.CompactFunc(queues, func(a, b model.Queue) bool { return a.ID == b.ID })
		}
	}
	return queues
}

// findQueue returns a queue of a sorted list, or nil.
func findQueue(queues []model.Queue, id model.QueueID) *model.Queue {
	i, found := slices.BinarySearchFunc(queues, id, func(q model.Queue, id model.QueueID) int { return q.ID.Compare(id) })
	if !found {
		return nil
	}
	return &queues[i]
}
