package notify

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
)

const (
	// syncPeriod is how often timers are saved, and a shared store is asked for the lock and for silences.
	syncPeriod  = time.Second
	leadTimeout = 4 * time.Second
	// followPeriod is how often a follower reads the whole ledger, in case the store fails next.
	followPeriod = 5 * time.Second
	// outageTimeout is how long the shared store may fail before a follower notifies too.
	outageTimeout = 5 * time.Second
	// maxResignDelay is how long a leader that should resign waits for a moment with no post in flight.
	maxResignDelay = 10 * time.Second
	// localEpoch is the epoch of a store that is not shared.
	localEpoch = 1
)

// trigger is the reason for a sync.
type trigger int

const (
	onSchedule trigger = iota
	onChange
	atShutdown
)

// syncer keeps the planner and the store in sync. It runs beside the send loop, so no post waits long for a disk.
type syncer struct {
	n *Notifier
	// shared is nil for a store that only this process uses.
	shared store.Shared
	// sending counts the posts in flight. It grows only under the notifier's lock.
	sending atomic.Int64

	// busy holds a value during a sync, and guards the fields below.
	busy chan struct{}
	// Silences have their own writer, because any replica may write them.
	ledger, silences *store.Writer
	replicas         *store.Replicas
	// epoch is the latest in which this replica was the leader. It is 0 once another replica has been the leader.
	epoch                            int64
	polledAt, loadedAt, failingSince time.Time
	// resignDueSince is when this leader found that another replica sees more.
	resignDueSince time.Time
}

func newSyncer(n *Notifier, st store.Store) *syncer {
	shared, _ := st.(store.Shared)
	return &syncer{
		n: n, shared: shared, busy: make(chan struct{}, 1), ledger: store.NewWriter(st), silences: store.NewWriter(st),
		replicas: store.NewReplicas(st),
	}
}

// start loads the ledger. If a shared store cannot be reached, Thumper starts anyway and notifies from memory.
func (s *syncer) start(ctx context.Context) error {
	var err error
	if s.shared == nil {
		err = s.loadLedger(ctx, localEpoch)
	} else {
		s.n.planner.role = disconnected
		err = s.poll(ctx)
	}
	if err != nil && s.shared == nil || errors.Is(err, store.ErrNewerFormat) {
		return err
	}
	s.report(err)
	return nil
}

// saveOnRequest saves as soon as something changes, because an opening waits for that.
func (s *syncer) saveOnRequest(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.n.save:
			s.sync(ctx, onChange)
		}
	}
}

func (s *syncer) sync(ctx context.Context, why trigger) {
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	// A write that has begun must finish: cancelling it would close the connection, and release the lock.
	ctx = context.WithoutCancel(ctx)
	failing := !s.failingSince.IsZero()
	if why == onChange && failing {
		return // the scheduled sync retries
	}
	var err error
	if s.shared != nil && (why == onSchedule || failing) {
		err = s.poll(ctx)
	}
	resigning := err == nil && why == onSchedule && s.stopLeading()
	var batch store.Changes
	var number uint64
	s.n.locked(func(p *planner) { batch, number = p.takeChanges(time.Now(), why == atShutdown || resigning), p.batches })
	if s.epoch != 0 {
		if err := s.ledger.Queue(batch); err != nil {
			s.n.log.Error("a record was left out of the ledger", "error", err)
		}
	}
	if err == nil {
		err = s.writeSilences(ctx)
	}
	if err == nil && s.epoch != 0 {
		err = s.ledger.Flush(ctx, s.epoch)
	}
	if err == nil {
		s.n.locked(func(p *planner) { p.savedBatch = number })
	}
	if err == nil && s.epoch != 0 {
		s.n.recordSavedProgress(batch)
	}
	switch {
	case err != nil || s.shared == nil:
	case resigning:
		err = s.resign(ctx)
	case why == onSchedule && s.n.options.Visibility != nil:
		// This comes last, because only a replica whose ledger works should be made the leader.
		err = s.replicas.Exchange(ctx, time.Now(), s.n.options.Visibility())
	case why == atShutdown:
		err = s.replicas.Leave(ctx)
	}
	s.report(err)
}

// stopLeading stops the posts of a leader if another replica sees more. It reports whether it has done so.
func (s *syncer) stopLeading() (stopped bool) {
	clusters := s.replicas.SeenByAnother(time.Now())
	if s.epoch == 0 || len(clusters) == 0 {
		s.resignDueSince = time.Time{}
		return false
	}
	s.resignDueSince = cmp.Or(s.resignDueSince, time.Now())
	s.n.locked(func(p *planner) {
		// The next leader would repeat a post whose result is not in the ledger.
		if stopped = s.sending.Load() == 0 || time.Since(s.resignDueSince) >= maxResignDelay; stopped {
			s.n.processInbox(time.Now())
			p.role = following
		}
	})
	if !stopped {
		return false
	}
	s.n.log.Warn("handing over to a replica that sees more clusters", "clusters", clusters)
	for deadline := time.Now().Add(sendGrace); s.sending.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(sendGrace / 100)
	}
	return true
}

// resign releases the lock. The next poll reads the ledger again.
func (s *syncer) resign(ctx context.Context) error {
	s.epoch, s.loadedAt, s.resignDueSince = 0, time.Time{}, time.Time{}
	ctx, cancel := context.WithTimeout(ctx, leadTimeout)
	defer cancel()
	return s.shared.Resign(ctx)
}

// lead is Shared.Lead, except that a follower leaves the lock to a replica that sees more.
func (s *syncer) lead(ctx context.Context) (epoch int64, err error) {
	if s.epoch == 0 && len(s.replicas.SeenByAnother(time.Now())) > 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, leadTimeout)
	defer cancel()
	return s.shared.Lead(ctx)
}

// poll makes this replica the leader if there is none, and reads what other replicas have written.
func (s *syncer) poll(ctx context.Context) error {
	s.polledAt = time.Now()
	epoch, err := s.lead(ctx)
	if err == nil {
		err = s.writeSilences(ctx)
	}
	if err != nil {
		return err
	}
	unchanged := epoch == s.epoch && s.failingSince.IsZero()
	switch {
	case s.epoch != 0 && (unchanged || epoch == s.epoch+1):
		// No other replica has been the leader, so the ledger only lacks our queued changes.
		s.epoch = epoch
		s.n.locked(func(p *planner) { p.role = leading })
	case !unchanged || time.Since(s.loadedAt) >= followPeriod:
		if err = s.loadLedger(ctx, epoch); err != nil && epoch != 0 {
			// Another replica may be able to read it, for example one of a newer version.
			err = cmp.Or(err, s.resign(ctx))
		}
		return err
	}
	return s.loadSilences(ctx)
}

// loadLedger replaces the planner's state with the stored one. With an epoch of 0, this replica then follows.
func (s *syncer) loadLedger(ctx context.Context, epoch int64) error {
	s.epoch = 0
	// The silences come first, so that no pass sees an incident without its silence.
	silencesErr := s.loadSilences(ctx)
	records, err := s.ledger.Load(ctx, "")
	if err := cmp.Or(err, silencesErr); err != nil {
		return err
	}
	l, err := decodeLedger(records)
	if err != nil {
		return err
	}
	s.epoch, s.loadedAt = epoch, time.Now()
	s.ledger.Forget(silence.KeyPrefix)
	s.ledger.Forget(store.ReplicaPrefix)
	as := leading
	if epoch == 0 {
		as = following
	}
	s.n.locked(func(p *planner) {
		p.restore(time.Now(), l, as, s.shared != nil)
		if as == leading {
			s.n.recordTakeover(time.Now())
		} else {
			s.n.leaderIDs = p.storedIDs()
		}
	})
	return nil
}

func (s *syncer) loadSilences(ctx context.Context) error {
	records, err := s.silences.Load(ctx, silence.KeyPrefix)
	if err == nil {
		s.n.locked(func(p *planner) { err = p.silences.Restore(records) })
	}
	return err
}

func (s *syncer) writeSilences(ctx context.Context) error {
	var batch store.Changes
	s.n.locked(func(p *planner) { batch = p.silences.TakeChanges() })
	return cmp.Or(s.silences.Queue(batch), s.silences.Flush(ctx, store.Unfenced))
}

// report publishes the result of a sync, and logs when the store starts or stops failing.
func (s *syncer) report(err error) {
	n := s.n
	switch {
	case err != nil && s.failingSince.IsZero():
		s.failingSince = cmp.Or(s.polledAt, time.Now())
		n.log.Error("the ledger cannot be saved; alerts continue from memory, and may be repeated", "error", err)
	case err == nil && !s.failingSince.IsZero():
		s.failingSince = time.Time{}
		n.log.Info("the ledger is saved again")
	}
	var restored map[string]tracker.State
	n.locked(func(p *planner) {
		n.status.LedgerProblem, n.status.LedgerEntries = "", s.ledger.Len()+s.silences.Len()
		if err != nil {
			n.status.LedgerProblem = err.Error()
			if s.shared != nil && (p.role == leading || time.Since(s.failingSince) >= outageTimeout) {
				p.role = disconnected
			}
		}
		p.storeWorks, n.polledAt = err == nil && p.role == leading, s.polledAt
		restored = p.takeOver(time.Now())
	})
	if restored != nil && n.options.Restore != nil {
		n.options.Restore(restored)
	}
	signal(n.wake)
}
