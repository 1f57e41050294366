package notify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/model"
)

// unreachable is the epoch at which a sharedStore fails.
const unreachable = -1

// sharedStore is one replica's connection to a shared ledger. The test sets its epoch.
type sharedStore struct {
	*memoryStore
	epoch atomic.Int64
}

func newSharedStore(records *memoryStore, epoch int64) *sharedStore {
	s := &sharedStore{memoryStore: records}
	s.epoch.Store(epoch)
	return s
}

func (s *sharedStore) Lead(context.Context) (int64, error) {
	if epoch := s.epoch.Load(); epoch != unreachable {
		return epoch, nil
	}
	return 0, errors.New("connection refused")
}

func TestWhatALeaderSentDuringAnOutage(t *testing.T) {
	const once = "payments opened orders"
	for name, c := range map[string]struct {
		epochAfter int64
		want       string
	}{
		"is saved if no other replica has been the leader": {2, once},
		"is repeated if another has, as the ledger wins":   {3, once + " " + once},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shared := newSharedStore(&memoryStore{}, 1)
				options := Options{Store: shared, Routing: routing()}
				r := start(t, options)
				shared.epoch.Store(unreachable)
				r.postsAfter(poll)
				r.breach(breach(model.Backlog, orders))
				equal(t, "during the outage", r.postsAfter(poll), "["+once+"]")
				shared.epoch.Store(c.epochAfter)
				equal(t, "after it", r.postsAfter(time.Minute), "["+c.want+"]")
				r.stop()

				r = start(t, options)
				r.end(orders)
				equal(t, "after a restart", r.postsAfter(poll), "[payments resolved orders]")
			})
		})
	}
}

func TestAReplicaThatTakesOverRestoresTheLeadersStateOnce(t *testing.T) {
	for name, epoch := range map[string]int64{"as the leader": 2, "without the ledger": unreachable} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				records := &memoryStore{}
				leader := start(t, Options{Store: newSharedStore(records, 1), Routing: routing()})
				shared := newSharedStore(records, 0)
				follower := start(t, Options{Store: shared, Routing: routing()})
				follower.publish()
				leader.breach(breach(model.Backlog, orders))
				follower.postsAfter(2 * unclaimedTimeout)
				equal(t, "restores while it follows", len(follower.restores), 0)
				leader.stop()
				shared.epoch.Store(epoch)
				equal(t, "posts", follower.postsAfter(time.Minute), "[]")
				equal(t, "subjects in each restore", fmt.Sprint(follower.restores), "[1]")
			})
		})
	}
}

func TestAnEndedSilenceLeavesTheLedger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, Options{Store: &memoryStore{}, Routing: routing()})
		_, err := r.Silence(model.Silence{Selector: allOrders, Reason: "migration", Ends: time.Now().Add(time.Minute)})
		check(t, err)
		r.postsAfter(time.Hour)
		equal(t, "records, with the format and the starts", r.Status().LedgerEntries, 3)
		r.postsAfter(3 * time.Minute)
		equal(t, "records later", r.Status().LedgerEntries, 2)
	})
}
