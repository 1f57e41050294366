package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/thumper/thumper/internal/dlq/jsonl"
	"github.com/thumper/thumper/internal/dlq/wire"
)

// ReplayFrom replays an export of the queue, and leaves the queue's own messages
// alone. It checks every line before it publishes anything, and leaves
// out the messages that earlier runs have sent from a file of that name.
func (q *Queue) ReplayFrom(
	ctx context.Context, options ReplayOptions, file io.ReadSeeker, name string,
) (Replayed, error) {
	rewind := func() error {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return fmt.Errorf("%s is read twice, to check it first, so it cannot be a pipe: %w", name, err)
		}
		return nil
	}
	if err := rewind(); err != nil {
		return Replayed{}, err
	}
	total, lastLineCut := 0, false
	for _, err := range jsonl.ReadLines(file, name) {
		if lastLineCut = errors.Is(err, jsonl.ErrCutShort); lastLineCut {
			break
		}
		if err != nil {
			return Replayed{}, fmt.Errorf("%w. Nothing was published", err)
		}
		total++
		if ctx.Err() != nil {
			return Replayed{}, ctx.Err()
		}
	}
	if err := rewind(); err != nil {
		return Replayed{}, err
	}
	return q.replay(ctx, options, name, func(r *replayer) error {
		now, err := r.control.LiveCounts(q.ID.Name)
		if err != nil {
			return err
		}
		err = r.loadSentLog(name)
		defer r.log.close()
		if err != nil {
			return err
		}
		if lastLineCut {
			r.result.Incomplete = "the file's last line is cut short, and was left out. " +
				"If a discard ended while it wrote that line, the message is still in the queue"
		}
		r.result.Depth, r.result.Remaining = total, now.Messages
		r.expected = func() int { return now.Messages }
		if err = r.feed(ctx, file, name); err == nil && r.wants() > 0 && r.result.Read < total {
			r.result.Incomplete = "the file was cut short after it had been checked"
		}
		if r.restores() && options.Move {
			r.result.Remaining += r.picked
		}
		return err
	})
}

func (r *replayer) feed(ctx context.Context, file io.ReadSeeker, name string) error {
	var batch []*takenMessage
	size, bytes := 1, 0
	flush := func() error {
		r.result.Read += len(batch)
		err := r.handle(ctx, batch)
		r.progress(r.result.Read, r.result.Depth)
		batch, bytes, size = nil, 0, min(size*batchGrowth, MaxBatch)
		return cmp.Or(err, ctx.Err())
	}
	for m, err := range jsonl.ReadLines(file, name) {
		if errors.Is(err, jsonl.ErrCutShort) {
			break
		} else if err != nil {
			return err
		}
		batch = append(batch, &takenMessage{Message: (*Message)(m), position: r.result.Read + len(batch) + 1})
		bytes += len(m.Body) + wire.MemorySize(m.Headers)
		if len(batch) < min(size, r.wants()) && bytes < wire.MaxBuffered {
			continue
		}
		if err := flush(); err != nil || r.wants() == 0 {
			return err
		}
	}
	return flush()
}

func (r *replayer) logSent(moved []sentMessage) error {
	kind, messages := byte(sentEntry), make([]*takenMessage, len(moved))
	if r.restores() {
		kind = restoredEntry
	}
	for i, s := range moved {
		messages[i] = s.takenMessage
	}
	return r.log.add(kind, messages)
}
