package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/thumper/thumper/internal/dlq/jsonl"
	"github.com/thumper/thumper/model"
)

// DefaultMaxReplays is how often a message is replayed before it is left alone.
const DefaultMaxReplays = 3

// rateBurst makes up for sleeps that are too long.
const rateBurst = 20 * time.Millisecond

// ReplayOptions control a replay. The zero value is a dry run.
type ReplayOptions struct {
	Options
	// Move is false in a dry run.
	Move bool
	// To, if set, gets every message, whatever its origin. For a file, it can be the dead-letter queue itself.
	To string
	// Rate is the most messages a second; 0 is no limit.
	Rate       float64
	MaxReplays int64
	// ResetHeaders are retry counters beyond the well-known ones.
	ResetHeaders []string
	// KeepGoing goes on although messages are failing again.
	KeepGoing bool
	// RiskDrop also replays into queues that can destroy messages.
	RiskDrop bool
	// Again also sends the messages of a file that an earlier run has sent.
	Again bool
	// Record, if set, gets a line for each message that moved, before it is acknowledged.
	Record io.Writer
}

type replayer struct {
	pickLimit
	*session
	options     ReplayOptions
	result      *Replayed
	limiter     *rate.Limiter
	targets     map[string]*target
	counts      map[disposition]*MessageCount
	refreshed   refreshedView
	cachedRisks int
	removed     removed
	// log is nil unless a file is replayed.
	log *sentLog
	// expected is how many messages the queue would have ready if none had arrived.
	expected func() int
	// sent are published and not yet confirmed; lastSkipped is how many of the last batch were not sent.
	sent        []sentMessage
	lastSkipped int
}

type sentMessage struct {
	*takenMessage
	*publish
	origin Origin
	to     *target
}

// Replay sends the picked messages back to where they failed.
func (q *Queue) Replay(ctx context.Context, options ReplayOptions) (Replayed, error) {
	if q.Type == model.Stream {
		return Replayed{}, q.refuse("a stream keeps what is replayed, so each replay would send everything again",
			"Export what you want, then replay the file",
			q.command("export", "--file dead.jsonl")+" && "+q.command("replay", "--from dead.jsonl"))
	}
	return q.replay(ctx, options, "", func(r *replayer) error {
		intent := keepsMessages
		if options.Move {
			intent = r.intentToRemove()
		}
		p, err := r.begin(ctx, &r.result.Outcome, intent)
		if err != nil {
			return err
		}
		r.expected = p.expected
		defer r.declareRemovalMarkers(r.removed, false)
		return p.run(ctx, r)
	})
}

// replay runs feed, which gives the replayer the messages of the queue, or of the file named from.
func (q *Queue) replay(
	ctx context.Context, options ReplayOptions, from string, feed func(*replayer) error,
) (Replayed, error) {
	if options.To == q.ID.Name && from == "" {
		return Replayed{}, errors.New("--to names the dead-letter queue itself, which works only with --from")
	}
	options.action = replayAction(options.To)
	s, err := q.open(ctx, options.Options)
	if err != nil {
		return Replayed{}, err
	}
	result := Replayed{Outcome: s.outcome(), DryRun: !options.Move, From: from}
	result.Targets, result.Left = []*MessageCount{}, []*MessageCount{}
	options.MaxReplays = cmp.Or(options.MaxReplays, DefaultMaxReplays)
	r := &replayer{
		pickLimit: pickLimit{limit: s.Limit}, session: s, options: options, result: &result,
		targets: map[string]*target{}, counts: map[disposition]*MessageCount{}, removed: removed{},
	}
	if options.Rate > 0 && options.Move {
		burst := min(max(1, options.Rate*rateBurst.Seconds()), MaxBatch)
		r.limiter = rate.NewLimiter(rate.Limit(options.Rate), int(burst))
	}
	r.refreshed.latest.Store(q.View)
	following, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	go r.refreshed.follow(following, q.ID.Vhost)
	err = r.prepare(ctx)
	if err == nil {
		err = feed(r)
	}
	r.sum()
	result.BrokeOff, result.Preview = err != nil, s.preview()
	return result, s.close(err)
}

// prepare finds what it can that is wrong before a message is taken.
func (r *replayer) prepare(ctx context.Context) error {
	if r.options.Move {
		if err := r.connectPublishing(ctx); err != nil {
			return err
		}
	}
	if r.options.To != "" && !r.mayUse(r.options.To) {
		return r.refuse(fmt.Sprintf("--to names %q, which is no queue of %s", r.options.To, r.Owner),
			"Name one of your own queues in the same vhost", "")
	}
	if r.options.To != "" {
		to, err := r.openTarget(r.options.To)
		if err != nil {
			return err
		}
		if to.closed != "" {
			return r.refuse(fmt.Sprintf("--to names %q, but %s", to.name, to.closed),
				"Name a queue in the same vhost that this user may write to", "")
		}
	}
	return r.refuseUnsafeTargets()
}

// restores reports whether the run puts the messages of a file back into the dead-letter queue, unchanged.
func (r *replayer) restores() bool { return r.options.To == r.ID.Name }

func (r *replayer) wants() int {
	switch {
	case r.result.Stopped != "":
		return 0
	case r.limiter != nil: // hold no more than a second's worth
		return min(r.pickLimit.wants(), int(min(r.options.Rate, MaxBatch))+1+r.lastSkipped)
	}
	return r.pickLimit.wants()
}

func (r *replayer) handle(ctx context.Context, part []*takenMessage) (err error) {
	before := r.picked
	for _, m := range part {
		if err != nil || r.pickLimit.wants() == 0 || r.result.Stopped != "" {
			break
		}
		err = r.offer(ctx, m)
	}
	r.lastSkipped = len(part) - (r.picked - before)
	r.skipped += r.lastSkipped
	err = errors.Join(err, r.collect())
	if err != nil || !r.options.Move || r.options.KeepGoing || r.restores() || r.picked == before {
		return err
	}
	return r.checkNewDeadLetters(ctx)
}

// offer publishes the message, or counts why not.
func (r *replayer) offer(ctx context.Context, m *takenMessage) error {
	origin := r.Origin(m.Message)
	name := cmp.Or(r.options.To, origin.Queue)
	why := r.checkMessage(m, origin, name)
	if why != "" {
		r.count(disposition{why: why}, m)
		return nil
	}
	to, err := r.openTarget(name)
	if err != nil {
		return err
	}
	var replayed amqp.Publishing
	if r.restores() {
		replayed, origin.RoutingKey = m.tailCopy(r.Cluster.Username), m.RoutingKey
	} else {
		replayed = m.replayed(r.Cluster.Username, origin, r.options.ResetHeaders)
	}
	why, err = r.admit(ctx, to, origin.RoutingKey, int64(len(m.Body)))
	switch {
	case err != nil:
		return err
	case why != "":
		r.count(disposition{to.name, why}, m)
	case r.options.Move:
		r.picked++
		r.resetTimeout()
		sent := to.publisher.send(origin.RoutingKey, replayed)
		r.sent = append(r.sent, sentMessage{takenMessage: m, publish: sent, origin: origin, to: to})
	default:
		r.predict(m, origin, to, fitsFrame(r.control.Conn, &replayed))
	}
	return nil
}

// predict counts a message in a dry run.
func (r *replayer) predict(m *takenMessage, origin Origin, to *target, err error) {
	if err != nil {
		r.reportUnpublishable(m, to, err)
		return
	}
	r.picked++
	r.count(disposition{queue: to.name}, m)
	r.addToPreview(m.Message, origin, replayAction(to.name))
}

// replayAction is a replay's part of a message's hash in a preview.
func replayAction(target string) string { return "replay to " + target }

func (r *replayer) reportUnpublishable(m *takenMessage, to *target, err error) {
	r.count(disposition{to.name, Unpublishable}, m)
	r.result.reportBad(m, "cannot be published: "+err.Error())
}

// checkMessage returns why a message stays whatever its queue says, or "".
func (r *replayer) checkMessage(m *takenMessage, origin Origin, queue string) LeftReason {
	switch {
	case !r.owns(m.Message, origin):
		return OtherOwner
	case !r.Filter.Picks(m.Message, origin, r.start):
		return Filtered
	case r.log.takeSent(m.Message):
		return AlreadySent
	case !r.takeFromPreview(m.Message, origin, replayAction(queue)):
		return NotPreviewed
	case r.restores():
		return ""
	case queue == r.ID.Name:
		return FailedHere
	case queue == "" || len(queue) > jsonl.MaxShortString || len(origin.RoutingKey) > jsonl.MaxShortString:
		return UnknownOrigin
	case !r.mayUse(queue):
		return NotOwned
	case r.targets[queue] == nil && len(r.targets) >= maxTargets:
		return TooManyQueues
	case m.Replays() >= r.options.MaxReplays:
		return TooOften
	}
	return ""
}

// admit waits until the target can take a message, and returns why it cannot, or "".
func (r *replayer) admit(ctx context.Context, to *target, key string, size int64) (LeftReason, error) {
	if to.closed != "" {
		return to.closed, nil
	}
	why, err := r.checkSafe(to, key)
	if why == "" && err == nil && r.limiter != nil {
		if err := r.limiter.Wait(ctx); err != nil {
			return "", err
		}
		why, err = r.checkSafe(to, key) // the wait can be long
	}
	if why != "" || err != nil {
		return why, err
	}
	return r.awaitRoom(ctx, to, size)
}

// collect waits for the confirms of all that was sent.
func (r *replayer) collect() (failure error) {
	var moved []sentMessage
	for _, s := range r.sent {
		err := s.wait()
		_, bad := errors.AsType[*badMessage](err)
		switch {
		case err == nil:
			s.copied = true
			s.to.sent++
			r.removed.add(s.Message)
			moved = append(moved, s)
			r.count(disposition{queue: s.to.name}, s.takenMessage)
			r.resetTimeout()
			continue
		case bad:
			r.reportUnpublishable(s.takenMessage, s.to, err)
		case errors.Is(err, errNacked):
			s.to.closed = Rejected
			if s.to.profile != nil && s.to.profile.Effective.Overflow == "reject-publish-dlx" {
				s.to.closed = RejectedToDLX
			}
			r.count(disposition{s.to.name, s.to.closed}, s.takenMessage)
		case errors.Is(err, errReturned):
			s.to.closed = Missing
			r.count(disposition{s.to.name, Missing}, s.takenMessage)
		default:
			failure = fmt.Errorf("publishing to %q: %w", s.to.name, err)
		}
		r.picked--
	}
	r.sent = nil
	return errors.Join(failure, r.logSent(moved), r.record(moved))
}
