package collector

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// tapBatch is the least time between two readings of a tap, so that a flood makes few.
	tapBatch = 50 * time.Millisecond
	// mostMessageIDs are passed on for each source and reason.
	mostMessageIDs = 5
	// mostSources bounds the sources that a tap tells apart: publishers can write x-death too.
	mostSources = 1000
	// A message ID is remembered for the next rememberIDs others or for rememberFor, whichever ends first, and at most twice as long.
	rememberIDs = 20_000
	rememberFor = time.Hour
)

// tally counts a tap's dead letters until they are told. Adding never waits for the telling.
type tally struct {
	queue model.QueueID
	news  signal

	mu sync.Mutex
	// begun is false until the tap has been placed or refused.
	begun   bool
	problem *model.Problem
	deaths  []model.Deaths
	sources set[string]
	recent  recentIDs
}

func newTally(queue model.QueueID) *tally {
	return &tally{queue: queue, news: newSignal(), recent: recentIDs{seed: maphash.MakeSeed()}}
}

func (t *tally) setProblem(problem *model.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.begun, t.problem = true, problem
	t.news.raise()
}

// add counts one dead letter. It is given no body.
func (t *tally) add(id string, headers amqp.Table) {
	source, reason := lastDeath(headers)
	t.mu.Lock()
	defer t.mu.Unlock()
	// One message that went to two queues and failed in both is a failure for each.
	if id != "" && t.recent.repeats(source, id, time.Now()) {
		return
	}
	if len(t.sources) >= mostSources && !t.sources.has(source) {
		source = ""
	}
	t.sources.add(source)
	i := slices.IndexFunc(t.deaths, func(d model.Deaths) bool { return d.Source == source && d.Reason == reason })
	if i < 0 {
		i, t.deaths = len(t.deaths), append(t.deaths, model.Deaths{Source: source, Reason: reason})
	}
	deaths := &t.deaths[i]
	deaths.Count++
	if id != "" {
		deaths.MessageIDs = append(slices.Delete(deaths.MessageIDs, 0, len(deaths.MessageIDs)/mostMessageIDs), id)
	}
	t.news.raise()
}

// lastDeath reads the first entry of x-death, which is the latest.
func lastDeath(headers amqp.Table) (source, reason string) {
	const longestName = 255
	if history, _ := headers["x-death"].([]any); len(history) > 0 {
		death, _ := history[0].(amqp.Table)
		source, _ = death["queue"].(string)
		reason, _ = death["reason"].(string)
	}
	if len(source) > longestName {
		source = ""
	}
	switch reason {
	case "rejected", "expired", "maxlen", "delivery_limit":
		return source, reason
	}
	return source, "unknown"
}

// tell emits a reading at once when there is news, and once a period without, until ctx ends.
func (t *tally) tell(ctx context.Context, period time.Duration, emit func(model.Observation)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-t.news:
		case <-time.After(period):
		}
		reading := t.take()
		if reading == nil || ctx.Err() != nil && len(reading.Deaths) == 0 {
			continue
		}
		emit(model.Observation{Source: model.TapSource, At: time.Now(), Period: period + tapBatch, Tap: reading})
		if len(reading.Deaths) > 0 {
			_ = retry.Sleep(ctx, tapBatch)
		}
	}
}

func (t *tally) take() *model.TapReading {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.begun {
		return nil
	}
	reading := &model.TapReading{Queue: t.queue, Problem: t.problem, Deaths: t.deaths}
	t.deaths = nil
	return reading
}

// recentIDs remembers hashes of message IDs in two generations, and forgets the older as a whole.
type recentIDs struct {
	seed       maphash.Seed
	young, old set[uint64]
	born       time.Time
}

func (r *recentIDs) repeats(source, id string, now time.Time) bool {
	if age := now.Sub(r.born); age > 2*rememberFor {
		r.young, r.old, r.born = nil, nil, now
	} else if age > rememberFor || len(r.young) >= rememberIDs {
		r.young, r.old, r.born = nil, r.young, now
	}
	hash := maphash.Comparable(r.seed, [2]string{source, id})
	if r.young.has(hash) || r.old.has(hash) {
		return true
	}
	r.young.add(hash)
	return false
}
