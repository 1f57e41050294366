package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/alerts/store"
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

func (s *sharedStore) Resign(context.Context) error {
	s.epoch.Store(0)
	return nil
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
		equal(t, "records", r.Status().LedgerEntries, fixedRecords+1)
		r.postsAfter(3 * time.Minute)
		equal(t, "records later", r.Status().LedgerEntries, fixedRecords)
	})
}

// election is a ledger with a lock, like the one in PostgreSQL.
type election struct {
	memoryStore
	lock   sync.Mutex
	holder *replica
	epoch  int64
}

// replica is a running notifier, and the clusters that it can see.
type replica struct {
	*running
	// sees has one letter for each of the clusters "a" and "b".
	sees atomic.Pointer[string]
	// frozen means that no sweep ends, so the count of sweeps stays as it is.
	frozen atomic.Bool
	sweeps int64
}

// connection is the store of one replica.
type connection struct {
	*election
	of *replica
}

func (c connection) Lead(context.Context) (int64, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.holder == nil {
		c.holder, c.epoch = c.of, c.epoch+1
	}
	if c.holder != c.of {
		return 0, nil
	}
	return c.epoch, nil
}

func (c connection) Resign(context.Context) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.holder == c.of {
		c.holder = nil
	}
	return nil
}

// join starts a replica. The first one is the leader.
func (e *election) join(t *testing.T, sees string) *replica {
	r := &replica{}
	r.sees.Store(&sees)
	r.running = start(t, Options{Store: connection{e, r}, Routing: routing(), Visibility: r.visibility})
	time.Sleep(syncPeriod / 7) // replicas do not sync at the same moment
	return r
}

// expect checks which replica leads, and how many have done so.
func (e *election) expect(t *testing.T, leader *replica, leaders int64) {
	t.Helper()
	synctest.Wait()
	equal(t, "the expected replica leads", leader.Status().Leader, true)
	e.lock.Lock()
	defer e.lock.Unlock()
	equal(t, "leaders so far", e.epoch, leaders)
}

func (r *replica) visibility() store.Visibility {
	if !r.frozen.Load() {
		r.sweeps++
	}
	v := store.Visibility{Sweeps: map[string]int64{}}
	for _, cluster := range []string{"a", "b"} {
		if strings.Contains(*r.sees.Load(), cluster) {
			v.Sweeps[cluster] = r.sweeps
		} else {
			v.Blind = append(v.Blind, cluster)
		}
	}
	return v
}

func TestWhichReplicaLeadsAndReportsBlind(t *testing.T) {
	for name, c := range map[string]struct {
		sees   []string
		leader int
	}{
		"all see everything":                       {[]string{"ab", "ab"}, 0},
		"all are blind":                            {[]string{"", "", ""}, 0},
		"all miss the same cluster":                {[]string{"a", "a"}, 0},
		"each sees another cluster":                {[]string{"a", "b"}, 0},
		"the follower is blind":                    {[]string{"ab", ""}, 0},
		"the leader is blind":                      {[]string{"", "ab"}, 1},
		"the leader misses one cluster":            {[]string{"a", "ab"}, 1},
		"nobody sees one of the clusters":          {[]string{"", "b"}, 1},
		"a blind follower is the first to ask":     {[]string{"", "", "ab"}, 2},
		"one follower sees more than the other":    {[]string{"", "a", "ab"}, 2},
		"the two followers see different clusters": {[]string{"", "a", "b"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := &election{}
				var replicas []*replica
				for _, sees := range c.sees {
					replicas = append(replicas, e.join(t, sees))
				}
				time.Sleep(2 * time.Minute)
				e.expect(t, replicas[c.leader], int64(1+min(c.leader, 1)))
				for i, r := range replicas {
					if c.sees[i] != "ab" {
						r.breach(breach(model.Blind, wholeCluster))
					}
				}
				for i, r := range replicas {
					want := "[]"
					if i == c.leader && c.sees[i] != "ab" {
						want = "[platform opened prod]"
					}
					equal(t, fmt.Sprint("the posts of replica ", i), r.postsAfter(poll), want)
				}
			})
		})
	}
}

func TestTheLeaderStays(t *testing.T) {
	for name, story := range map[string]func(leader, follower *replica){
		"through short gaps": func(leader, _ *replica) {
			for range 10 {
				leader.sees.Store(new(""))
				time.Sleep(8 * time.Second)
				leader.sees.Store(new("ab"))
				time.Sleep(2 * time.Second)
			}
		},
		"if the follower has not yet noticed that the broker is down": func(leader, follower *replica) {
			follower.frozen.Store(true)
			leader.sees.Store(new(""))
		},
		"if the follower stops": func(leader, follower *replica) {
			leader.sees.Store(new(""))
			time.Sleep(5 * time.Second)
			follower.stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := &election{}
				leader := e.join(t, "ab")
				story(leader, e.join(t, "ab"))
				time.Sleep(time.Minute)
				e.expect(t, leader, 1)
			})
		})
	}
}

func TestTheLeadReturnsOnlyWhenTheNewLeaderFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &election{}
		first, second := e.join(t, ""), e.join(t, "ab")
		time.Sleep(time.Minute)
		first.sees.Store(new("ab"))
		time.Sleep(time.Minute)
		e.expect(t, second, 2)

		first.sees.Store(new(""))
		time.Sleep(time.Minute)
		second.stop()
		check(t, connection{e, second}.Resign(t.Context()))
		time.Sleep(2 * syncPeriod)
		e.expect(t, first, 3)
	})
}

func TestABlindReplicaLeadsIfTheOneThatSawHasCrashed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &election{}
		leader, follower := e.join(t, "ab"), e.join(t, "")
		time.Sleep(time.Minute)
		records, err := e.Load(t.Context(), store.ReplicaPrefix)
		check(t, err)
		leader.stop()
		check(t, e.Write(t.Context(), store.Unfenced, records)) // a crash leaves its record behind
		check(t, connection{e, leader}.Resign(t.Context()))
		time.Sleep(5 * time.Second)
		e.expect(t, follower, 2)

		time.Sleep(2 * time.Minute)
		records, err = e.Load(t.Context(), store.ReplicaPrefix)
		check(t, err)
		equal(t, "records of replicas", len(records), 1)
	})
}

func TestAHandoverWaitsForAPostInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		answerAfter time.Duration
		next        string
	}{
		"and it is not repeated":               {10 * time.Second, "[]"},
		"but not for long, and it is repeated": {29 * time.Second, "[payments opened orders]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := &election{}
				leader, follower := e.join(t, "a"), e.join(t, "ab")
				leader.answering(func(context.Context, Post) error {
					time.Sleep(c.answerAfter)
					return nil
				})
				time.Sleep(8 * time.Second)
				leader.breach(breach(model.Backlog, orders))
				follower.breach(breach(model.Backlog, orders))
				equal(t, "the old leader's posts", leader.postsAfter(time.Minute), "[payments opened orders]")
				equal(t, "the new leader's posts", follower.postsAfter(0), c.next)
				e.expect(t, follower, 2)
			})
		})
	}
}
