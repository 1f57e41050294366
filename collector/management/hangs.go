package management

import (
	"sync"
	"time"
)

// minHang is how long the alarms check must wait, with no answer to any request, for that to be a hang.
const minHang = time.Second

// hangs tells a broker that hangs from one that works on a long listing. Only the second answers the alarms check.
type hangs struct {
	mu sync.Mutex
	// total is the length of all hangs that have ended.
	total      time.Duration
	lastAnswer time.Time
	// waitingSince is when an alarms check began to wait, or the last answer to another request if that is later.
	waitingSince time.Time
	// checkTimedOut is set if the last alarms check timed out. The next one then starts no
	// hang, because a proxy that blocks only this check would turn every listing into one.
	checkTimedOut bool
}

// begin records the start of a request.
func (h *hangs) begin(req request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if req.healthCheck && !h.checkTimedOut && h.waitingSince.IsZero() {
		h.waitingSince = time.Now()
	}
}

// end records the end of a request. Any end but a timeout shows that the broker does not hang.
func (h *hangs) end(req request, timedOut bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if req.healthCheck {
		h.checkTimedOut = timedOut
	}
	if timedOut {
		return
	}
	now := time.Now()
	if h.hanging(now) {
		h.total += now.Sub(h.lastAnswer)
	}
	// An answer that was on its way when a hang began must not hide the hang.
	checkWaits := !req.healthCheck && !h.checkTimedOut && !h.waitingSince.IsZero()
	if h.lastAnswer, h.waitingSince = now, (time.Time{}); checkWaits {
		h.waitingSince = now
	}
}

func (h *hangs) hanging(now time.Time) bool {
	return !h.waitingSince.IsZero() && now.Sub(h.waitingSince) >= minHang
}

// elapsed is the length of all hangs so far, including one that still lasts.
func (h *hangs) elapsed() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now := time.Now(); h.hanging(now) {
		return h.total + now.Sub(h.lastAnswer)
	}
	return h.total
}
