package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	heartbeatPeriod  = 30 * time.Second
	heartbeatTimeout = 10 * time.Second
	// heartbeatWarmUp is how long a process must have judged before its first heartbeat.
	// A single restart leaves a gap of a minute plus the downtime.
	heartbeatWarmUp = 30 * time.Second
	// Thumper keeps restarting if it has started restartLoopStarts times within restartLoopSpan.
	// The process must then run for stableAfter before its first heartbeat.
	restartLoopStarts = 3
	restartLoopSpan   = 10 * time.Minute
	stableAfter       = 5 * time.Minute
	// heartbeatCheckPeriod is short, so that a heartbeat follows soon after a takeover or a recovery.
	heartbeatCheckPeriod = time.Second
)

// heartbeat calls the heartbeat URL while judging and notifying work, so that a missing call raises an alert elsewhere.
type heartbeat struct {
	n      *Notifier
	client *http.Client
	// watchingSince is when this process first saw every cluster, as the leader or as a follower.
	watchingSince time.Time
	sentAt        time.Time
	failing       bool
}

func (h *heartbeat) sendIfDue(ctx context.Context) {
	if h.n.options.Watching != nil && !h.n.options.Watching() {
		return
	}
	if h.watchingSince.IsZero() {
		h.watchingSince = time.Now()
	}
	url := h.n.snapshot.Load().routing.HeartbeatURL
	due := time.Since(h.watchingSince) >= heartbeatWarmUp && time.Since(h.sentAt) >= heartbeatPeriod
	if url == "" || !due || !h.n.healthy() {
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
	return s.status.Leader && !s.stuck && !s.blindUnreported && !s.restarting && time.Since(s.at) < stuckAfter
}

// recordProcessStart adds this process's start to the recent ones in the ledger. Only a leader does so, and
// it records when it started and not when it took over. A rolling update of many replicas is thus one start.
func (p *planner) recordProcessStart(l ledger) {
	var starts []time.Time
	if stored := l.processStarts[processStartsKey]; stored != nil {
		starts = slices.DeleteFunc(*stored, func(start time.Time) bool {
			return start.Equal(p.processStart) || p.processStart.Sub(start).Abs() > restartLoopSpan
		})
	}
	starts = append(starts[max(0, len(starts)+1-restartLoopStarts):], p.processStart)
	p.restarting = len(starts) == restartLoopStarts
	if p.role == leading {
		p.changed[processStartsKey] = starts
	}
}

// blindUnreported reports whether a cluster has a firing blind finding for the default owner that none of that owner's
// receivers accepts. A missing heartbeat is then the only way to say that judging does not work.
func (p *planner) blindUnreported() bool {
	owner := p.routing.DefaultOwner
	unreported := func(f model.TrackedFinding) bool {
		return f.Rule == model.Blind && f.Ended.IsZero() && p.ownerOrDefault(f.Owner) == owner &&
			!p.canNotify(owner, f.Severity)
	}
	for name, c := range p.clusters {
		incident := c.open[model.Subject{Kind: model.ClusterSubject, Cluster: name, Name: name}]
		if incident != nil && slices.ContainsFunc(incident.Findings, unreported) {
			return true
		}
	}
	return false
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
