package dlq

import (
	"context"
	"fmt"
	"io"
	"os"
)

// ReplayFile replays an export of the queue, and leaves the queue's own messages
// alone. It checks every line before it publishes anything.
func (q *Queue) ReplayFile(ctx context.Context, options ReplayOptions, name string) (Replayed, error) {
	file, err := os.Open(name)
	if err != nil {
		return Replayed{}, err
	}
	defer file.Close()
	rewind := func() error {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return fmt.Errorf("%s is read twice, to check it first, so it cannot be a pipe: %w", name, err)
		}
		return nil
	}
	if err := rewind(); err != nil {
		return Replayed{}, err
	}
	total := 0
	for _, err := range ReadLines(file, name) {
		if err != nil {
			return Replayed{}, fmt.Errorf("%w. Nothing was published", err)
		}
		if total++; ctx.Err() != nil {
			return Replayed{}, ctx.Err()
		}
	}
	if err := rewind(); err != nil {
		return Replayed{}, err
	}
	return q.replay(ctx, options, func(r *replayer) error {
		now, err := r.control.Ask(q.ID.Name)
		if err != nil {
			return err
		}
		r.result.From, r.result.Depth, r.result.Remaining = name, total, now.Messages
		r.expected = func() int { return now.Messages }
		if err = r.feed(ctx, file, name); err == nil && r.wants() > 0 && r.result.Read < total {
			r.result.Incomplete = "the file was cut short after it had been checked"
		}
		return err
	})
}

func (r *replayer) feed(ctx context.Context, file io.Reader, name string) error {
	var round []*letter
	size, bytes := 1, 0
	flush := func() error {
		r.result.Read += len(round)
		err := r.read(ctx, round)
		r.progress(r.result.Read, r.result.Depth)
		round, bytes, size = nil, 0, min(size*growth, Window)
		if err != nil {
			return err
		}
		return ctx.Err()
	}
	for m, err := range ReadLines(file, name) {
		if err != nil {
			return err
		}
		round, bytes = append(round, &letter{Message: m}), bytes+len(m.Body)
		if len(round) < min(size, r.wants()) && bytes < roundBytes {
			continue
		}
		if err := flush(); err != nil || r.wants() == 0 {
			return err
		}
	}
	return flush()
}
