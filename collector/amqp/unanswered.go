package amqp

import (
	"sync"
	"time"

	"github.com/thumper/thumper/model"
)

// unanswered records since when each queue's probes have had no answer from the queue. It is safe for concurrent use.
type unanswered struct {
	mu    sync.Mutex
	since map[model.QueueID]time.Time
}

// add records that a probe is sent. It keeps the time of an earlier one that had no answer.
func (u *unanswered) add(id model.QueueID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, found := u.since[id]; !found {
		u.since[id] = time.Now()
	}
}

func (u *unanswered) remove(id model.QueueID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.since, id)
}

// Unanswered says how long each queue's probes have had no answer. A probe that has just been sent is included.
func (w *Watcher) Unanswered() map[model.QueueID]time.Duration {
	w.unanswered.mu.Lock()
	defer w.unanswered.mu.Unlock()
	waited := make(map[model.QueueID]time.Duration, len(w.unanswered.since))
	for id, since := range w.unanswered.since {
		waited[id] = time.Since(since)
	}
	return waited
}
