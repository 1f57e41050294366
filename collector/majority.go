package collector

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// scoutTimeout allows for the 5 s that a node spends trying to reach those it has lost.
	scoutTimeout = 10 * time.Second
	// scoutWait is how long a sweep waits for the scout, whose findings otherwise serve the next.
	scoutWait = 250 * time.Millisecond
)

// scout looks for the majority of a split cluster. A node that is cut off
// answers as if all the others had died, while they go on working unwatched.
type scout struct{ out atomic.Bool }

// findMajority asks the other addresses for their nodes, and moves the API to
// one that sees a majority. It reports whether it has done so within scoutWait.
func (s *scout) findMajority(ctx context.Context, a *api) bool {
	if len(a.urls.All) < 2 || !s.out.CompareAndSwap(false, true) {
		return false
	}
	from, found := a.urls.Current.Load(), make(chan struct{}, len(a.urls.All))
	var asking sync.WaitGroup
	for i, base := range a.urls.All {
		if int64(i) != from {
			asking.Go(func() {
				if a.seesMajority(ctx, base) && a.urls.Current.CompareAndSwap(from, int64(i)) {
					found <- struct{}{}
				}
			})
		}
	}
	go func() {
		asking.Wait()
		s.out.Store(false)
	}()
	select {
	case <-found:
		return true
	case <-time.After(scoutWait):
		return false
	}
}

func (a *api) seesMajority(ctx context.Context, base string) bool {
	var nodes []model.Node
	failed := a.getFrom(ctx, base, request{path: "nodes", query: nodeColumns}, scoutTimeout, func(body io.Reader) (err error) {
		nodes, err = decodeList(body, nodeEntry.node)
		return err
	})
	return failed == nil && len(nodes) > 0 && !inMinority(nodes)
}

// inMinority reports whether more than half of the nodes are known not to run.
func inMinority(nodes []model.Node) bool {
	down := 0
	for _, node := range nodes {
		if node.Running.Is(false) {
			down++
		}
	}
	return 2*down > len(nodes)
}

// missesANode reports whether some node is down, or did not give its statistics.
func missesANode(snapshot *model.Snapshot) bool {
	return len(snapshot.Nodes) > 1 && slices.ContainsFunc(snapshot.Nodes, func(node model.Node) bool {
		return node.Running.Is(false) || !snapshot.Broker.StatsOff && !node.MemoryUsed.Known
	})
}
