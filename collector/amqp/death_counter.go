package amqp

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/frameworks"
)

const (
	// minReadingGap is the least time between two readings of a tap, so that many dead letters make few readings.
	minReadingGap = 50 * time.Millisecond
	// maxSources and maxSourceBytes bound the source queues of one tap, because publishers can write x-death too.
	maxSources, maxSourceBytes = 1000, 255
	// A message ID is remembered for the next recentIDCount other IDs or for
	// recentIDAge, whichever ends first, and for at most twice as long.
	recentIDCount = 20_000
	recentIDAge   = time.Hour
)

// deathCounter counts a tap's dead letters until they are emitted. Counting never waits for emit.
type deathCounter struct {
	changed signal

	mu      sync.Mutex
	reading model.TapReading
	// started is false until the tap has been placed or refused.
	started bool
	sources map[string]bool
	recent  recentIDs
}

func newDeathCounter(queue model.QueueID) *deathCounter {
	c := &deathCounter{changed: newSignal(), sources: map[string]bool{}}
	c.reading.Queue, c.recent.seed = queue, maphash.MakeSeed()
	return c
}

func (c *deathCounter) setProblem(cause *model.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started, c.reading.Problem = true, cause
	c.changed.raise()
}

// add counts one dead letter. It never sees the body.
func (c *deathCounter) add(id string, headers amqp091.Table) {
	death := latestDeath(headers)
	c.mu.Lock()
	defer c.mu.Unlock()
	if id != "" {
		// A message that went to two queues and failed in both counts for each. So does a failure after a replay.
		if !c.recent.add(death.Source, id+"/"+frameworks.Text(headers[topology.ReplaysHeader]), time.Now()) {
			return
		}
		death.MessageIDs = []string{id}
	}
	if len(c.sources) >= maxSources && !c.sources[death.Source] {
		death.Source = ""
	}
	c.sources[death.Source] = true
	c.reading.Deaths = death.AddTo(c.reading.Deaths)
	c.changed.raise()
}

// latestDeath returns a count of one, with the source and reason of the newest entry of x-death.
func latestDeath(headers amqp091.Table) model.Deaths {
	var latest frameworks.Death
	if deaths := frameworks.Deaths(headers); len(deaths) > 0 {
		latest = deaths[0]
	}
	if len(latest.Queue) > maxSourceBytes {
		latest.Queue = ""
	}
	if !slices.Contains([]string{"rejected", "expired", "maxlen", "delivery_limit"}, latest.Reason) {
		latest.Reason = "unknown"
	}
	return model.Deaths{Source: latest.Queue, Reason: latest.Reason, Count: 1}
}

// emitReadings emits a reading at once after a change, and otherwise once a period, until ctx ends.
func (c *deathCounter) emitReadings(ctx context.Context, period time.Duration, emit func(model.Observation)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-c.changed:
		case <-time.After(period):
		}
		reading := c.takeReading()
		if reading == nil || ctx.Err() != nil && len(reading.Deaths) == 0 {
			continue
		}
		emit(model.Observation{Source: model.TapSource, At: time.Now(), Period: period + minReadingGap, Tap: reading})
		if len(reading.Deaths) > 0 {
			_ = retry.Sleep(ctx, minReadingGap)
		}
	}
}

// takeReading returns the tap's state and resets its counts. It returns nil before the tap has started.
func (c *deathCounter) takeReading() *model.TapReading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.started {
		return nil
	}
	reading := c.reading
	c.reading.Deaths = nil
	return &reading
}

// recentIDs holds hashes of message IDs in two generations, and drops the older one as a whole.
type recentIDs struct {
	seed         maphash.Seed
	newer, older map[uint64]bool
	newerSince   time.Time
}

// add records an ID, and reports whether it is new.
func (r *recentIDs) add(source, id string, now time.Time) bool {
	if age := now.Sub(r.newerSince); age > 2*recentIDAge {
		r.newer, r.older, r.newerSince = map[uint64]bool{}, nil, now
	} else if age > recentIDAge || len(r.newer) >= recentIDCount {
		r.newer, r.older, r.newerSince = map[uint64]bool{}, r.newer, now
	}
	hash := maphash.Comparable(r.seed, [2]string{source, id})
	if r.newer[hash] || r.older[hash] {
		return false
	}
	r.newer[hash] = true
	return true
}
