package dlq

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/retry"
)

const (
	// A replay reads the vhost's settings again every minRefresh, or less often
	// where that would take more than one part in refreshShare of the time.
	minRefresh   = 2 * time.Second
	refreshShare = 20
	// maxRefreshFailure is how long a replay goes on while the settings cannot be read.
	maxRefreshFailure = time.Minute
)

// refreshedView follows a vhost during a replay, since a policy or a binding can change meanwhile.
type refreshedView struct {
	latest atomic.Pointer[broker.View]
	err    atomic.Pointer[error]
}

// follow runs until ctx ends.
func (r *refreshedView) follow(ctx context.Context, vhost string) {
	pause, succeeded := minRefresh, time.Now()
	for retry.Sleep(ctx, pause) == nil {
		start := time.Now()
		view, err := r.latest.Load().ReadVhost(ctx, vhost)
		if err == nil {
			r.latest.Store(view)
			pause, succeeded = max(minRefresh, refreshShare*time.Since(start)), time.Now()
		} else if time.Since(succeeded) > pause+maxRefreshFailure {
			since := display.Duration(time.Since(succeeded))
			r.err.Store(new(fmt.Errorf("the queues' limits could not be checked for %s: %w", since, err)))
			return
		}
	}
}

func (r *refreshedView) get() (*broker.View, error) {
	if err := r.err.Load(); err != nil {
		return nil, *err
	}
	return r.latest.Load(), nil
}
