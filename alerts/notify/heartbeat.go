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
	// heartbeatCheckPeriod is short, so that a heartbeat follows soon after a start, a takeover or a recovery.
	heartbeatCheckPeriod = time.Second
)

// heartbeat calls the heartbeat URL while Thumper is healthy, so that a missing call raises an alert elsewhere.
type heartbeat struct {
	n       *Notifier
	client  *http.Client
	sentAt  time.Time
	failing bool
}

func (h *heartbeat) sendIfDue(ctx context.Context) {
	url := h.n.snapshot.Load().routing.HeartbeatURL
	if url == "" || time.Since(h.sentAt) < heartbeatPeriod || !h.n.healthy() {
		return
	}
	h.sentAt = time.Now()
	err := callHeartbeat(ctx, h.client, url)
	if err != nil && !h.failing && ctx.Err() == nil {
		h.n.log.Error("the heartbeat failed", "error", err)
	}
	h.failing = err != nil
}

// healthy is false on a follower, whose heartbeat would hide a leader that cannot post.
func (n *Notifier) healthy() bool {
	s := n.snapshot.Load()
	return s.status.Leader && !s.stuck && time.Since(s.at) < stuckAfter &&
		(n.options.Watching == nil || n.options.Watching())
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
