package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	heartbeatPeriod  = 30 * time.Second
	heartbeatTimeout = 10 * time.Second
)

// beat calls the heartbeat URL while all is well, so that whoever misses it learns that Thumper is not.
func (n *Notifier) beat(ctx context.Context) {
	client, _ := outbound.Client(model.TLS{}, heartbeatTimeout) // only a certificate can be wrong
	defer client.CloseIdleConnections()
	var called time.Time
	failing := false
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now := n.shown.Load()
		if now.routing.HeartbeatURL == "" || time.Since(called) < heartbeatPeriod || !n.well(now) {
			continue
		}
		called = time.Now()
		err := callHeartbeat(ctx, client, now.routing.HeartbeatURL)
		if err != nil && !failing && ctx.Err() == nil {
			n.log.Error("the heartbeat failed", "error", err)
		}
		failing = err != nil
	}
}

// well is false on a follower, whose heartbeat would hide a leader that cannot post.
func (n *Notifier) well(now *shown) bool {
	return now.status.Leader && now.flowing && time.Since(now.at) < stuckAfter && (n.options.Watching == nil || n.options.Watching())
}

func callHeartbeat(ctx context.Context, client *http.Client, url model.Secret) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url.Reveal(), nil)
	if err != nil {
		return errors.New("its address is not a URL")
	}
	response, err := client.Do(request)
	if err != nil {
		return outbound.WithoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}
