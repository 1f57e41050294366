package management

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	// relistPerQueue makes the time between two listings of the declarations: a minute for 10,000 queues.
	relistPerQueue = 6 * time.Millisecond
	// After a node has stopped or started, the declarations are listed in every sweep for settleTime.
	settleTime = time.Minute
	// The request for one queue costs about as much as queuesPerRequest entries of a listing.
	queuesPerRequest = 40

	declarationsQuery = "disable_stats=true&columns=" + declarationColumns
)

// Numbers are the queues' numbers from another source than the listing.
type Numbers interface {
	// Changed returns the queues whose declaration or state may have changed since the
	// last sweep, sorted. anyDeleted says whether the broker has deleted some queue.
	Changed() (queues []model.QueueID, anyDeleted bool)
	// Lacks reports whether no node has numbers for the queue.
	Lacks(model.QueueID) bool
	// Complete adds the numbers to the snapshot.
	Complete(*model.Snapshot)
}

// ReadNumbers returns nil if the listing must supply the numbers. The snapshot has no queues yet.
type ReadNumbers func(context.Context, *model.Snapshot, Overview) Numbers

// declarations says when the queues were listed. While their numbers come from
// elsewhere, a large broker's are listed only now and then, and corrected one by one.
type declarations struct {
	// toolQueues are the locks and markers of thumper dlq commands, which the last snapshot no longer has.
	toolQueues []model.Queue
	// listedAt is zero if the last snapshot's queues cannot be used.
	listedAt time.Time
	// nodes are those of the last sweep, and nodesChanged is when one of them last stopped or started.
	nodes        []model.Node
	nodesChanged time.Time
}

// due reports whether all must be listed now.
func (d *declarations) due(nodes []model.Node, queues int) bool {
	same := func(a, b model.Node) bool {
		return a.Name == b.Name && a.Running == b.Running && a.Draining == b.Draining
	}
	if d.nodes != nil && !slices.EqualFunc(d.nodes, nodes, same) {
		d.nodesChanged = time.Now()
	}
	d.nodes = nodes
	return d.outdated(d.listedAt, queues)
}

// outdated reports whether something that was read at that time must be read again.
func (d *declarations) outdated(readAt time.Time, queues int) bool {
	return time.Since(d.nodesChanged) < settleTime || time.Since(readAt) >= time.Duration(queues)*relistPerQueue
}

// reuseDeclarations puts the declarations of the last sweep into the snapshot, and reads
// those that have changed. It reports false, and has added none, if all must be listed.
func (s sweep) reuseDeclarations(ctx context.Context) bool {
	d, last := &s.declared, s.last.Queues
	changed, anyDeleted := s.numbers.Changed()
	changed = slices.DeleteFunc(changed, func(id model.QueueID) bool { return s.emptyVhosts[id.Vhost].problem != nil })
	if d.due(s.next.Nodes, len(last)) || len(changed)*queuesPerRequest > len(last) {
		return false
	}
	isChanged := func(q model.Queue) bool {
		_, found := slices.BinarySearchFunc(changed, q.ID, model.QueueID.Compare)
		return found
	}
	current := slices.DeleteFunc(d.toolQueues, isChanged)
	for _, id := range changed {
		if hasDotSegment([]string{id.Vhost, id.Name}) {
			return false
		}
		req := request{path: joinPath("queues", id.Vhost, id.Name), query: declarationsQuery, optional: true}
		found, err := get(ctx, s.Client, req, func(body io.Reader) ([]model.Queue, error) {
			list := io.MultiReader(strings.NewReader("["), body, strings.NewReader("]"))
			return s.queues.decode(list, nil, s.last.Queues)
		})
		// A proxy that decodes %2F gives a 404 too, so the numbers must agree that the queue is gone.
		deleted := isNotFound(err) && anyDeleted && s.numbers.Lacks(id)
		if !deleted && (err != nil || len(found) != 1 || found[0].ID != id) {
			return false
		}
		current = append(current, found...)
	}
	queues, current := s.next.Queues, SortQueues(current)
	for i := range last {
		q := &last[i]
		for len(current) > 0 && current[0].ID.Compare(q.ID) <= 0 {
			queues = append(queues, current[0])
			current = current[1:]
		}
		if len(changed) == 0 || !isChanged(*q) {
			queues = append(queues, *q)
		}
	}
	queues = append(queues, current...)
	s.next.Queues = queues
	return true
}

// keep removes all numbers from the queues, because those of a listing or of the last sweep are out of date.
func (d *declarations) keep(queues []model.Queue, listedAt time.Time) {
	d.toolQueues, d.listedAt = nil, listedAt
	for i := range queues {
		s := &queues[i].Stats
		queues[i].Reductions = 0
		*s = model.QueueStats{State: s.State, Node: s.Node, Members: s.Members, Online: s.Online, MemberNodes: s.MemberNodes}
		if s.State == model.Unresponsive { // The detector decides that in each sweep.
			s.State = "running"
		}
		if _, _, isTool := topology.ParseDLQToolQueue(queues[i].ID.Name); isTool {
			d.toolQueues = append(d.toolQueues, queues[i])
		}
	}
}
