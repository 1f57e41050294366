// Package failover chooses which of a cluster's addresses to use.
package failover

import (
	"context"
	"sync/atomic"
	"time"
)

// Timeout is how long an address gets for a connection or a cheap request while there is another address to try.
const Timeout = 3 * time.Second

// Addresses are a cluster's addresses in the order of the config. The one that worked last is tried first.
type Addresses struct {
	All []string
	// Current is an index into All.
	Current atomic.Int64
}

// Outcome is what an attempt means for its address.
type Outcome int

const (
	// Answered means that the broker replied, and that another address would give the same reply.
	Answered Outcome = iota
	// TryNext means that the fault may be with this address.
	TryNext
	// NextTime means that the next request goes to another address, but that this one is not repeated.
	NextTime
)

// Try calls attempt for each address in turn until one answers. If none does,
// it returns the error of the first in the config's order, so that the reason
// for a lasting failure does not change from one call to the next.
func (a *Addresses) Try(ctx context.Context, attempt func(address string, last bool) (Outcome, error)) error {
	n, first := int64(len(a.All)), a.Current.Load()
	var failure error
	for step := range n {
		i := (first + step) % n
		outcome, err := attempt(a.All[i], step == n-1)
		if outcome == Answered || ctx.Err() != nil {
			return err
		}
		a.Current.CompareAndSwap(i, (i+1)%n)
		if outcome == NextTime {
			return err
		}
		if failure == nil || i == 0 {
			failure = err
		}
	}
	return failure
}
