package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
)

// How long List watches: live counts need little, but the management API's are up to 5 s apart.
const (
	liveTrend  = 2 * time.Second
	sweptTrend = 6 * time.Second
)

const probeTimeout = time.Minute

// Listing is a cluster's dead-letter queues, deepest first.
type Listing struct {
	Queues []Listed `json:"queues"`
	// More counts those past the limit.
	More int `json:"more"`
	// Unseen says which vhosts are missing from the list, and why.
	Unseen []*model.Problem `json:"unseen"`
}

// Listed is one dead-letter queue.
type Listed struct {
	Cluster string          `json:"cluster"`
	Vhost   string          `json:"vhost"`
	Name    string          `json:"name"`
	Type    model.QueueType `json:"type"`
	Depth   model.Count     `json:"depth"`
	// Change is how far the depth moved in Seconds.
	Change    model.Count `json:"change"`
	Seconds   float64     `json:"change_seconds"`
	Consumers model.Count `json:"consumers"`
	Sources   []string    `json:"sources"`
	Owner     string      `json:"owner"`
	// Owners also has those of its sources.
	Owners []string `json:"owners"`
}

// NewListed returns a row without its numbers.
func NewListed(cluster string, inventory *model.Inventory, p *model.Profile) Listed {
	row := Listed{
		Cluster: cluster, Vhost: p.ID.Vhost, Name: p.ID.Name, Type: p.Type, Sources: []string{},
		Owner: p.Contract.Owner, Owners: Owners(inventory, p),
	}
	for _, source := range sourceQueues(p) {
		row.Sources = append(row.Sources, source.Name)
	}
	return row
}

// List reads each dead-letter queue's depth twice, over apart, and touches no
// message. An over of 0 is the shortest time that can show a change. It fails
// only if no cluster answers.
func List(
	ctx context.Context, clusters []model.Cluster, contracts model.Contracts, over time.Duration,
) (Listing, error) {
	parts, errs := make([]Listing, len(clusters)), make([]error, len(clusters))
	var reads sync.WaitGroup
	for i, cluster := range clusters {
		reads.Go(func() {
			s := lister{readAt: time.Now()}
			s.View, errs[i] = broker.Read(ctx, cluster, contracts)
			if errs[i] == nil {
				parts[i], errs[i] = s.list(ctx, over)
			}
		})
	}
	reads.Wait()
	if !slices.Contains(errs, nil) {
		return Listing{}, errors.Join(errs...)
	}
	all := Listing{Queues: []Listed{}, Unseen: []*model.Problem{}}
	for i, part := range parts {
		all.Queues, all.Unseen = append(all.Queues, part.Queues...), append(all.Unseen, part.Unseen...)
		if errs[i] != nil {
			all.Unseen = append(all.Unseen, &model.Problem{Reason: errs[i].Error()})
		}
	}
	return all, nil
}

// lister lists one cluster's dead-letter queues.
type lister struct {
	*broker.View
	// readAt is when the reading of the view began.
	readAt time.Time
}

func (s lister) list(ctx context.Context, over time.Duration) (Listing, error) {
	listing := Listing{Unseen: s.Hidden()}
	if len(s.Snapshot.Vhosts) == 0 {
		return listing, fmt.Errorf("cluster %s has no such vhost", s.Cluster.Name)
	}
	var queues []*model.Profile
	for _, p := range s.Inventory.Profiles {
		if HoldsDeadLetters(p) {
			queues = append(queues, p)
		}
	}
	if len(queues) == 0 {
		return listing, nil
	}
	began := s.readAt
	if len(s.Cluster.AMQP) > 0 {
		began = time.Now()
	}
	first, err := s.depths(ctx, queues)
	if err != nil {
		return listing, err
	}
	later, live := s, len(s.Cluster.AMQP) > 0 &&
		!slices.ContainsFunc(queues, func(p *model.Profile) bool { return !topology.CanProbe(p) })
	over = cmp.Or(over, liveTrend)
	if !live {
		over = max(over, sweptTrend)
	}
	// On a large broker, the first reading has used much of that time, or all of it.
	took := time.Since(began)
	if err := retry.Sleep(ctx, max(over-took, 0)); err != nil {
		return listing, err
	}
	seconds := max(over, took.Round(time.Second)).Seconds()
	if over >= sweptTrend {
		if later.View, err = s.ReadAgain(ctx); err != nil {
			return listing, err
		}
	}
	second, err := later.depths(ctx, queues)
	if err != nil {
		return listing, err
	}
	for i, p := range queues {
		was, is := first[i].Depth(), second[i].Depth()
		row := NewListed(s.Cluster.Name, s.Inventory, p)
		row.Depth, row.Change = is, model.Count{Value: is.Value - was.Value, Known: was.Known && is.Known}
		row.Seconds, row.Consumers = seconds, later.userConsumers(p.ID, second[i].Consumers)
		listing.Queues = append(listing.Queues, row)
	}
	return listing, nil
}

// userConsumers removes the consumers of another thumper dlq command from the broker's count.
func (s lister) userConsumers(id model.QueueID, counted model.Count) model.Count {
	read, wasRead := s.Snapshot.Reads[id]
	switch {
	case wasRead && s.Topology.Clients != nil && s.Topology.Clients.AllConsumers:
		counted.Value = min(counted.Value, s.Topology.Clients.ConsumersOf(id))
	case read.Running && counted.Value > 0:
		return model.Count{} // without the whole list of consumers, ours cannot be told apart
	}
	return counted
}

// depths returns the view's numbers, with live ones where AMQP can give them.
func (s lister) depths(ctx context.Context, queues []*model.Profile) ([]model.QueueStats, error) {
	stats := make([]model.QueueStats, len(queues))
	for from, to := 0, 0; from < len(queues); from = to {
		for to < len(queues) && queues[to].ID.Vhost == queues[from].ID.Vhost {
			stats[to] = s.Stats(queues[to].ID)
			to++
		}
		if len(s.Cluster.AMQP) > 0 {
			if err := s.probe(ctx, queues[from:to], stats[from:to]); err != nil {
				return nil, err
			}
		}
	}
	return stats, nil
}

func (s lister) probe(ctx context.Context, queues []*model.Profile, stats []model.QueueStats) error {
	conn, err := s.Dial(ctx, queues[0].ID.Vhost, "dlq list")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { amqp.Close(conn, time.Second) })
	control := broker.Control{Conn: conn}
	for i, p := range queues {
		if !topology.CanProbe(p) {
			continue
		}
		if now, err := control.LiveCounts(p.ID.Name); err == nil {
			applyLiveCounts(&stats[i], int64(now.Messages), int64(now.Consumers))
		}
	}
	return nil
}

// applyLiveCounts updates the statistics, which can be seconds old, with a probe's counts.
func applyLiveCounts(stats *model.QueueStats, ready, consumers int64) {
	switch {
	case !stats.Unacked.Known && consumers == 0: // a queue too new for statistics
		stats.Unacked = model.Some[int64](0)
	case consumers < stats.Consumers.Value: // what a consumer held is ready again, and must not count twice
		stats.Unacked.Value = max(stats.Unacked.Value-max(ready-stats.Ready.Value, 0), 0)
	}
	stats.Ready, stats.Consumers = model.Some(ready), model.Some(consumers)
}

// Trim sorts the listing, and keeps the deepest; 0 keeps all.
func (l *Listing) Trim(limit int) {
	slices.SortStableFunc(l.Queues, func(a, b Listed) int { return cmp.Compare(b.Depth.Or(-1), a.Depth.Or(-1)) })
	if limit > 0 && len(l.Queues) > limit {
		l.Queues, l.More = l.Queues[:limit], len(l.Queues)-limit
	}
}
