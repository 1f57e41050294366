package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/model"
)

// DefaultMaxReplays is how often a message is replayed before it is left alone.
const DefaultMaxReplays = 3

// ReplayOptions steer a replay. The zero value is a dry run.
type ReplayOptions struct {
	Options
	// Move makes it real.
	Move bool
	// To, if set, gets every message, whatever its origin.
	To string
	// Rate is the most messages a second; 0 is no limit.
	Rate       float64
	MaxReplays int64
	// ResetHeaders are retry counters beyond the well-known ones.
	ResetHeaders []string
	// KeepGoing goes on although messages are dying again.
	KeepGoing bool
	// Record, if set, gets a line for each message that moved, before it is acknowledged.
	Record io.Writer
}

// Why is the reason that a message stayed.
type Why string

// The reasons to stay. All but Filtered are failures.
const (
	Filtered      Why = "not picked by the filters"
	UnknownOrigin Why = "unknown origin"
	TooOften      Why = "replayed too often"
	TooManyQueues Why = "too many queues for one replay"
	Missing       Why = "the queue is gone"
	Full          Why = "the queue is full"
	Rejected      Why = "the queue refused it"
	Forbidden     Why = "no write permission on the queue"
)

// Tally counts messages with one fate: moved to Queue, or left for a reason.
type Tally struct {
	Queue string `json:"queue,omitempty"`
	Why   Why    `json:"why,omitempty"`
	Count int    `json:"count"`
	// MessageIDs are the first few.
	MessageIDs []string `json:"message_ids"`
}

// Replayed is what a replay did, or in a dry run would do.
type Replayed struct {
	Outcome
	DryRun bool `json:"dry_run"`
	// From is the file that was replayed, if any.
	From     string   `json:"from,omitempty"`
	Replayed int      `json:"replayed"`
	Targets  []*Tally `json:"targets"`
	Left     []*Tally `json:"left"`
	// Stopped says why it ended early.
	Stopped string `json:"stopped,omitempty"`
	// BrokeOff means that an error ended it, so Remaining is not known.
	BrokeOff bool `json:"broke_off,omitempty"`
	// Record is where the caller kept the record.
	Record string `json:"record,omitempty"`
}

// Failed reports whether something that should have moved did not.
func (r *Replayed) Failed() bool {
	stayed := slices.ContainsFunc(r.Left, func(t *Tally) bool { return t.Why != Filtered })
	return r.Incomplete != "" || r.Stopped != "" || stayed && !r.DryRun
}

type fate struct {
	queue string
	why   Why
}

type replayer struct {
	appetite
	*session
	options ReplayOptions
	result  *Replayed
	start   time.Time
	pace    *rate.Limiter
	targets map[string]*target
	tallies map[fate]*Tally
	// expected is how many messages the queue would have ready if none had arrived.
	expected func() int
	// sent are published and not yet confirmed; lastPassed is how many of the last round were not sent.
	sent       []sending
	lastPassed int
}

type sending struct {
	*letter
	parcel
	origin Origin
	to     *target
}

// Replay sends the picked messages back to where they failed.
func (q *Queue) Replay(ctx context.Context, options ReplayOptions) (Replayed, error) {
	if q.Type == model.Stream {
		return Replayed{}, q.refuse("a stream keeps what is replayed, so each replay would send everything again",
			"Export what you want, then replay the file", q.command("export", "--file dead.jsonl")+" && "+q.command("replay", "--from dead.jsonl"))
	}
	return q.replay(ctx, options, func(r *replayer) error {
		p, err := r.begin(ctx, &r.result.Outcome)
		if err != nil {
			return err
		}
		r.expected = p.expected
		return p.serve(ctx, r)
	})
}

func (q *Queue) replay(ctx context.Context, options ReplayOptions, feed func(*replayer) error) (Replayed, error) {
	if options.To == q.ID.Name {
		return Replayed{}, errors.New("--to names the dead-letter queue itself")
	}
	s, err := q.open(ctx, options.Options)
	if err != nil {
		return Replayed{}, err
	}
	result := Replayed{Outcome: s.outcome(), DryRun: !options.Move, Targets: []*Tally{}, Left: []*Tally{}}
	options.MaxReplays = cmp.Or(options.MaxReplays, DefaultMaxReplays)
	r := &replayer{
		appetite: appetite{limit: options.Limit}, session: s, options: options, result: &result,
		start: time.Now(), targets: map[string]*target{}, tallies: map[fate]*Tally{},
	}
	if options.Rate > 0 && options.Move {
		// A burst of 20 ms makes up for sleeps that overshoot.
		r.pace = rate.NewLimiter(rate.Limit(options.Rate), int(min(max(1, options.Rate/50), Window)))
	}
	if err = r.prepare(ctx); err == nil {
		err = feed(r)
	}
	r.sum()
	result.BrokeOff = err != nil
	return result, s.close(err)
}

// prepare finds what it can that is wrong before a message is taken.
func (r *replayer) prepare(ctx context.Context) error {
	if r.options.Move {
		if err := r.connect(ctx); err != nil {
			return err
		}
	}
	if r.options.To == "" {
		return nil
	}
	to, err := r.target(r.options.To)
	if err == nil && to.closed != "" {
		return r.refuse(fmt.Sprintf("--to names %q, but %s", to.name, to.closed), "Name a queue in the same vhost that this user may write to", "")
	}
	return err
}

func (r *replayer) wants() int {
	switch {
	case r.result.Stopped != "":
		return 0
	case r.pace != nil: // hold no more than a second's worth
		return min(r.appetite.wants(), int(min(r.options.Rate, Window))+1+r.lastPassed)
	}
	return r.appetite.wants()
}

func (r *replayer) read(ctx context.Context, round []*letter) (err error) {
	before := r.picked
	for _, l := range round {
		if err != nil || r.appetite.wants() == 0 {
			break
		}
		err = r.offer(ctx, l)
	}
	r.lastPassed = len(round) - (r.picked - before)
	r.passedOver += r.lastPassed
	if err = errors.Join(err, r.collect()); err != nil || !r.options.Move || r.options.KeepGoing || r.picked == before {
		return err
	}
	return r.checkHealth(ctx)
}

// offer publishes the letter, or counts why not.
func (r *replayer) offer(ctx context.Context, l *letter) error {
	origin := r.Origin(l.Message)
	name := cmp.Or(r.options.To, origin.Queue)
	switch {
	case !r.Filter.Picks(l.Message, origin, r.start):
		r.tally(fate{why: Filtered}, l)
		return nil
	case name == "" || name == r.ID.Name || len(name) > mostShortString || len(origin.RoutingKey) > mostShortString:
		r.tally(fate{why: UnknownOrigin}, l)
		return nil
	case r.targets[name] == nil && len(r.targets) >= mostTargets:
		r.tally(fate{why: TooManyQueues}, l)
		return nil
	case l.Replays() >= r.options.MaxReplays:
		r.tally(fate{why: TooOften}, l)
		return nil
	}
	to, err := r.target(name)
	if err == nil && r.options.Move {
		err = r.makeRoom(ctx, to, len(l.Body))
	}
	switch {
	case err != nil:
		return err
	case to.closed != "":
		r.tally(fate{name, to.closed}, l)
		return nil
	case !r.options.Move:
		r.picked++
		r.tally(fate{queue: name}, l)
		return nil
	}
	if r.pace != nil {
		if err := r.pace.Wait(ctx); err != nil {
			return err
		}
	}
	r.picked++
	r.beat()
	copied := l.replayed(r.Cluster.Username, origin, r.options.ResetHeaders)
	r.sent = append(r.sent, sending{letter: l, origin: origin, to: to, parcel: to.outlet.send(origin.RoutingKey, copied)})
	return nil
}

// collect waits for the confirms of all that was sent.
func (r *replayer) collect() (failure error) {
	var moved []sending
	for _, s := range r.sent {
		switch err := s.arrived(); {
		case err == nil:
			s.moved = true
			s.to.sent++
			moved = append(moved, s)
			r.tally(fate{queue: s.to.name}, s.letter)
			r.beat()
			continue
		case errors.Is(err, errNacked):
			s.to.closed = Rejected
		case errors.Is(err, errReturned):
			s.to.closed = Missing
		default:
			failure = fmt.Errorf("publishing to %q: %w", s.to.name, err)
			continue
		}
		r.picked--
		r.tally(fate{s.to.name, s.to.closed}, s.letter)
	}
	r.sent = nil
	return errors.Join(failure, r.record(moved))
}

func (r *replayer) tally(f fate, l *letter) {
	t := r.tallies[f]
	if t == nil {
		t = &Tally{Queue: f.queue, Why: f.why, MessageIDs: []string{}}
		r.tallies[f] = t
	}
	if t.Count++; l.MessageId != "" && len(t.MessageIDs) < exampleIDs {
		t.MessageIDs = append(t.MessageIDs, l.MessageId)
	}
}

func (r *replayer) sum() {
	for _, t := range slices.SortedFunc(maps.Values(r.tallies), func(a, b *Tally) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Queue, b.Queue), cmp.Compare(a.Why, b.Why))
	}) {
		if t.Why != "" {
			r.result.Left = append(r.result.Left, t)
			continue
		}
		r.result.Targets = append(r.result.Targets, t)
		r.result.Replayed += t.Count
	}
}
