package collector

import (
	"context"
	"sync/atomic"
	"time"
)

// patience is how long an address gets for a cheap exchange while there is another to try.
const patience = 3 * time.Second

// ring is a cluster's addresses. It stays with the one that worked last.
type ring struct {
	addresses []string
	current   atomic.Int64
}

// outcome is what an attempt means for its address.
type outcome int

const (
	// answered: the broker spoke, and another address would say the same.
	answered outcome = iota
	// tryNext: the fault may lie with this address.
	tryNext
	// leave: use another address next time, but do not repeat the request now.
	leave
)

// try calls attempt for each address in turn until one answers. If none does,
// it returns the error of the first in the config's order, so that the reason
// for a lasting failure does not change from one try to the next.
func (r *ring) try(ctx context.Context, attempt func(address string, last bool) (outcome, error)) error {
	n, first := int64(len(r.addresses)), r.current.Load()
	var failure error
	for step := range n {
		i := (first + step) % n
		result, err := attempt(r.addresses[i], step == n-1)
		if result == answered || ctx.Err() != nil {
			return err
		}
		r.current.CompareAndSwap(i, (i+1)%n)
		if result == leave {
			return err
		}
		if failure == nil || i == 0 {
			failure = err
		}
	}
	return failure
}
