package notify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/tracker"
)

const (
	// keepPeriod is how often timers are saved, and a shared store is asked for the lead and for silences.
	keepPeriod  = time.Second
	leadTimeout = 4 * time.Second
	// mirrorPeriod is how often a follower reads what the leader has told, in case the store fails next.
	mirrorPeriod = 5 * time.Second
	// patience is how long a follower lets the shared store fail before it notifies too.
	patience = 5 * time.Second
)

// keeper keeps the planner and the store in step. It has a goroutine of its own, so no post waits long for a disk.
type keeper struct {
	n *Notifier
	// shared is nil for a store that this process has to itself.
	shared SharedStore
	// The desk has a writer of its own, because its writes are not fenced.
	ledger, desk *writer
	epoch        int64

	polled, mirrored, failingSince time.Time
}

func newKeeper(n *Notifier, store Store) *keeper {
	k := &keeper{n: n, ledger: newWriter(store), desk: newWriter(store), epoch: 1}
	if shared, ok := store.(SharedStore); ok {
		k.shared, k.epoch = shared, 0
	}
	return k
}

// start loads the ledger. A shared store that cannot be reached is no reason not to alert.
func (k *keeper) start(ctx context.Context) error {
	if k.shared == nil {
		return k.restore(ctx, leading)
	}
	k.n.planner.role = alone
	err := k.poll(ctx)
	if errors.Is(err, errNewerFormat) {
		return err
	}
	k.report(err)
	return nil
}

func (k *keeper) run(ctx context.Context) {
	tick := time.NewTicker(keepPeriod)
	defer tick.Stop()
	for {
		save := k.n.save
		if !k.failingSince.IsZero() {
			save = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-save:
		}
		// A write that has begun is finished, since cancelling it would cost the connection and with it the lead.
		k.report(k.step(context.WithoutCancel(ctx), false))
	}
}

func (k *keeper) step(ctx context.Context, final bool) error {
	var err error
	if k.shared != nil && !final && time.Since(k.polled) >= keepPeriod/2 {
		err = k.poll(ctx)
	}
	if err != nil {
		// What changed is dropped here: the next restore compares everything.
		k.epoch = 0
		k.n.locked(func(p *planner) { p.batch(time.Now(), false) })
		return err
	}
	return k.write(ctx, final)
}

func (k *keeper) write(ctx context.Context, final bool) error {
	var batch changes
	var number uint64
	k.n.locked(func(p *planner) { batch, number = p.batch(time.Now(), final), p.batches })
	deskErr := k.writeDesk(ctx)
	if k.epoch == 0 {
		return deskErr
	}
	batch[formatKey] = format
	if err := k.ledger.queue(batch); err != nil {
		k.n.log.Error("a record was left out of the ledger", "error", err)
	}
	if err := k.ledger.flush(ctx, k.epoch); err != nil {
		if k.shared != nil {
			k.epoch = 0
		}
		return err
	}
	k.n.locked(func(p *planner) { p.written = number })
	return deskErr
}

func (k *keeper) writeDesk(ctx context.Context) error {
	var batch changes
	k.n.locked(func(p *planner) { batch, p.desk.changed = p.desk.changed, changes{} })
	return cmp.Or(k.desk.queue(batch), k.desk.flush(ctx, Unfenced))
}

// poll takes the lead if it is free, and reads what other replicas have written.
func (k *keeper) poll(ctx context.Context) error {
	k.polled = time.Now()
	leadCtx, cancel := context.WithTimeout(ctx, leadTimeout)
	defer cancel()
	epoch, err := k.shared.Lead(leadCtx)
	if err != nil {
		return err
	}
	if err := k.writeDesk(ctx); err != nil {
		return err
	}
	changed := epoch != k.epoch || !k.failingSince.IsZero()
	k.epoch = epoch
	switch {
	case epoch != 0 && changed:
		return k.restore(ctx, leading)
	case epoch == 0 && (changed || time.Since(k.mirrored) >= mirrorPeriod):
		return k.restore(ctx, following)
	}
	l, err := k.desk.load(ctx, deskPrefix)
	if err == nil {
		k.n.locked(func(p *planner) { p.desk.restore(l) })
	}
	return err
}

func (k *keeper) restore(ctx context.Context, as role) error {
	l, err := k.ledger.load(ctx, "")
	if err != nil {
		return err
	}
	k.desk.seed, k.desk.stored = k.ledger.seed, maps.Clone(k.ledger.stored)
	maps.DeleteFunc(k.desk.stored, func(key string, _ uint64) bool { return !strings.HasPrefix(key, deskPrefix) })
	maps.DeleteFunc(k.ledger.stored, func(key string, _ uint64) bool { return strings.HasPrefix(key, deskPrefix) })
	k.mirrored = time.Now()
	k.n.locked(func(p *planner) {
		p.restore(time.Now(), l, as, k.shared != nil)
		p.durable = as == leading
	})
	return nil
}

// report makes the outcome of a step known, in the log when it changes.
func (k *keeper) report(err error) {
	n, problem := k.n, ""
	switch {
	case err != nil && k.failingSince.IsZero():
		k.failingSince = k.polled
		if k.shared == nil {
			k.failingSince = time.Now()
		}
		n.log.Error("the ledger cannot be saved; alerts go on from memory, and may be repeated", "error", err)
	case err == nil && !k.failingSince.IsZero():
		k.failingSince = time.Time{}
		n.log.Info("the ledger is saved again")
	}
	if err != nil {
		problem = err.Error()
	}
	var restored map[string]tracker.State
	n.locked(func(p *planner) {
		if k.shared != nil && err != nil && (p.role == leading || time.Since(k.failingSince) >= patience) {
			p.role = alone
		}
		p.durable, n.polled = err == nil && p.role == leading, k.polled
		n.ledgerProblem, n.ledgerEntries = problem, len(k.ledger.stored)+len(k.desk.stored)
		restored = p.takeOver(time.Now())
	})
	if restored != nil && n.options.Restore != nil {
		n.options.Restore(restored)
	}
	signal(n.wake)
}
