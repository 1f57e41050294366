package dlq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
)

// A line is seldom larger than these allow: a multiple of the body, and so many bytes for all else.
const (
	estimatedBodyFactor = 3
	estimatedLineBytes  = 8 << 10
)

// Space limits the size of the files of discards.
type Space struct {
	Limit int64
	// Used is shared by the discards that run at the same time.
	Used *atomic.Int64
	// Fix says how to get more space.
	Fix string
}

func (s *Space) free() int64 { return max(s.Limit-s.Used.Load(), 0) }

// take reserves the bytes, or fails if they do not fit.
func (s *Space) take(bytes int64) error {
	if s.Used.Add(bytes) <= s.Limit {
		return nil
	}
	s.Used.Add(-bytes)
	return fmt.Errorf("the saved copies have reached their limit of %s. %s", formatBytes(s.Limit), s.Fix)
}

func formatBytes(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

// checkSpace refuses a discard of that many bytes if they do not fit.
func (q *Queue) checkSpace(space *Space, bytes int64) error {
	if bytes <= space.free() {
		return nil
	}
	return &Refusal{
		Kind: NoSpace, Action: fmt.Sprintf("discard from %q", q.ID.Name), Remedy: Remedy{Fix: space.Fix},
		Reason: fmt.Sprintf("a copy of the messages needs %s, and only %s of %s are free",
			formatBytes(bytes), formatBytes(space.free()), formatBytes(space.Limit)),
	}
}

// checkSpaceBeforeDiscard makes a dry run, unless a preview or the queue's statistics make that unnecessary.
// If they are wrong, or messages arrive meanwhile, the discard stops before the first batch that does not fit.
func (q *Queue) checkSpaceBeforeDiscard(ctx context.Context, options Options) error {
	if options.Confirms != nil {
		return q.checkSpace(options.Space, options.Confirms.Bytes)
	}
	conn, err := q.Dial(ctx, q.ID.Vhost, "dlq control")
	if err != nil {
		return err
	}
	defer amqp.Close(conn, stopTimeout)
	defer time.AfterFunc(stopTimeout, func() { amqp.Close(conn, 0) }).Stop()
	now, err := (&broker.Control{Conn: conn}).LiveCounts(q.ID.Name)
	if err != nil {
		return nil // the discard meets the same error, and explains it
	}
	stats, depth := q.Stats(q.ID), int64(now.Messages)
	estimate := estimatedBodyFactor*stats.ReadyBytes.Value + estimatedLineBytes*depth
	if stats.ReadyBytes.Known && stats.Ready.Value >= depth && estimate <= options.Space.free() {
		return nil
	}
	_, err = q.Discard(ctx, options, nil)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Kind == UnsafeRead {
		return nil // a full queue can be emptied although it cannot be read
	}
	return err
}

// byteCounter counts what is written to it.
type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// exportSize is the size of the messages in an export.
func exportSize(messages []*takenMessage) int64 {
	var size byteCounter
	for _, m := range messages {
		_ = writeLine(&size, m.Message) // saving the message reports the error
	}
	return int64(size)
}
